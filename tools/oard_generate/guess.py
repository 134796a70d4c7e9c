"""oard's own guess at the TS of a proposal."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .bonding import perceive_bonds
from .errors import SearchError
from .geometry import BondMatrix, Coordinate, FloatArray, compute_radius_sums
from .optimizer import relax
from .proposal import Proposal
from .xyz import Frame, read_frames

# Å by which a partial bond is lengthened to break it.
BOND_BREAKING_DISPLACEMENT = 0.5


def _build_endpoint(proposal: Proposal, seed: FloatArray, graph: BondMatrix) -> FloatArray:
    """The endpoint with the bonds of `graph`, relaxed from `seed` so that it has its numbering."""
    system, radius_sums = proposal.step.system, compute_radius_sums(proposal.symbols)
    lengths: dict[Coordinate, float] = {
        pair: float(radius_sums[pair]) if graph[pair] else length + BOND_BREAKING_DISPLACEMENT
        for pair, length in proposal.lengths.items()
    }
    xyz = relax(system, relax(system, seed, lengths).xyz, {}).xyz
    if not np.array_equal(perceive_bonds(proposal.symbols, xyz), graph):
        raise SearchError("unstable-end")
    return xyz


def request_guess(oard: Path, proposal: Proposal, seed: FloatArray) -> FloatArray:
    """Runs `oard batch` on the two endpoints that are built from `seed`."""
    step = proposal.step
    _, charge, multiplicity, _ = step.system
    info = {"id": "0", "charge": str(charge), "multiplicity": str(multiplicity)}
    endpoints = [
        Frame(info | {"role": role}, proposal.symbols, _build_endpoint(proposal, seed, graph))
        for role, graph in (("reactant", step.reactant_graph), ("product", step.product_graph))
    ]
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "endpoints.xyz"), Path(directory, "guess.xyz")
        input_path.write_text("".join(frame.to_text() for frame in endpoints))
        options = ["--mapping", "given", "--guesses", "1", "--threads", "1"]
        command = [str(oard), "batch", str(input_path), "-o", str(output_path), *options]
        if subprocess.run(command, capture_output=True).returncode:
            raise SearchError("no-guess")
        return next(read_frames(output_path)).xyz
