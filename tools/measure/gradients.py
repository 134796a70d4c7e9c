"""Counts the gradients of saddle searches that start from oard's first guess."""

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir, redirect_stderr, suppress
from importlib import import_module
from io import StringIO
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import oard
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.units import Bohr, Hartree
from oard_generate.errors import InputError
from oard_generate.geometry import FloatArray
from pyscf import dft, gto

from .program import Program
from .reactions import Json, Reaction, compute_median, get_state
from .scrambling import scramble_reaction

# Bounds on the largest Cartesian gradient component, in Hartree/Bohr.
XTB_TOLERANCE = 4.5e-4
DFT_TOLERANCE = 1e-3
# An xTB search fails after this many gradients, plus the 6N of one central-difference Hessian.
MAX_XTB_GRADIENTS = 150
MAX_DFT_GRADIENTS = 12
# In Hartree (0.1 kcal/mol): searches that end this close in energy found the same saddle.
SAME_SADDLE_ENERGY = 1.6e-4
# In Å: a search stayed at the reference saddle if every changing bond is this near to its length.
SAME_SADDLE_BOND_LENGTH = 0.15
PEER_REQUIREMENTS = "sella==2.6.0 geometric==1.1.1"


class Start(NamedTuple):
    """oard's first guess, in Å."""

    structure: oard.Structure
    mode: FloatArray
    changing_bonds: list[list[int]]

    def create_optimizer(self, tolerance: float, max_gradients: int) -> oard.Optimizer:
        """`tolerance` is in Hartree/Bohr."""
        return oard.Optimizer(
            self.structure,
            mode=self.mode,
            changing_bonds=self.changing_bonds,
            gradient_tolerance=tolerance / Bohr,
            max_gradients=max_gradients,
        )


def generate_start(program: Program, reaction: Reaction, *arguments: str) -> Start:
    guess = program.generate_guess(reaction, *arguments)
    charge, multiplicity = get_state(reaction["reactant"])
    numbers = Atoms(reaction["reactant"].symbols).numbers
    return Start(
        oard.Structure(numbers, guess["coordinates"], charge=charge, multiplicity=multiplicity),
        np.array(guess["mode"]),
        [[atom - 1 for atom in bond["atoms"]] for bond in guess["broken"] + guess["formed"]],
    )


class SearchEnded(BaseException):
    """Ends a search from inside its potential. No optimizer's `except Exception` catches it."""


class CountingXtb(Calculator):  # type: ignore[misc]
    """GFN2-xTB that applies one convergence test and one gradient limit to every optimizer."""

    implemented_properties = ["energy", "forces"]  # noqa: RUF012

    def __init__(self, structure: oard.Structure) -> None:
        super().__init__()
        self.xtb = oard.Xtb(structure)
        self.max_gradient_count = MAX_XTB_GRADIENTS + 6 * len(structure.numbers)
        self.gradient_count = 0
        self.converged_energy: float | None = None

    def compute_gradient(self, coordinates: FloatArray) -> tuple[float, FloatArray]:
        """In Hartree and Å."""
        if self.gradient_count == self.max_gradient_count:
            raise SearchEnded
        self.gradient_count += 1
        energy, gradient = self.xtb(coordinates)
        if np.abs(gradient).max() * Bohr < XTB_TOLERANCE:
            self.converged_energy = energy
            raise SearchEnded
        return energy, gradient

    def calculate(self, atoms: Any = None, *arguments: Any, **options: Any) -> None:
        super().calculate(atoms, *arguments, **options)
        energy, gradient = self.compute_gradient(atoms.positions)
        self.results = {"energy": energy * Hartree, "forces": -gradient * Hartree}


def import_peer(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"{name} is missing: run pip install {PEER_REQUIREMENTS}") from None


def run_oard(start: Start, xtb: CountingXtb) -> None:
    start.create_optimizer(XTB_TOLERANCE / 2, xtb.max_gradient_count).run(xtb.compute_gradient)


def run_sella(start: Start, xtb: CountingXtb, is_internal: bool) -> None:
    atoms = Atoms(start.structure.numbers, start.structure.coordinates, calculator=xtb)
    search = import_peer("sella").Sella(atoms, order=1, internal=is_internal, logfile=None)
    search.run(fmax=0.0, steps=xtb.max_gradient_count)


def run_geometric(start: Start, xtb: CountingXtb) -> None:
    """With its default for saddles: a central-difference Hessian at the start."""
    molecule = import_peer("geometric.molecule").Molecule()
    molecule.elem = Atoms(start.structure.numbers).get_chemical_symbols()
    molecule.xyzs = [start.structure.coordinates.copy()]
    engine = import_peer("geometric.ase_engine").EngineASE(molecule, xtb)
    with tempfile.TemporaryDirectory() as directory, chdir(directory), redirect_stderr(StringIO()):
        import_peer("geometric.optimize").run_optimizer(
            customengine=engine, input="search", transition=True, converge=["gmax", "1e-9"]
        )


OPTIMIZERS: dict[str, Callable[[Start, CountingXtb], None]] = {
    "oard": run_oard,
    "sella_internal": lambda start, xtb: run_sella(start, xtb, is_internal=True),
    "sella_cartesian": lambda start, xtb: run_sella(start, xtb, is_internal=False),
    "geometric": run_geometric,
}


def search_xtb_saddles(program: Program, reaction: Reaction) -> Json:
    """For each optimizer its gradient count, and its energy or None if it did not converge."""
    start, results = generate_start(program, scramble_reaction(reaction)), {}
    for name, run in OPTIMIZERS.items():
        xtb = CountingXtb(start.structure)
        try:
            with suppress(SearchEnded):
                run(start, xtb)
        except InputError:
            raise
        except Exception as error:
            print(f"{reaction.id}: {name} failed: {error!r}", file=sys.stderr)
        count = xtb.max_gradient_count if xtb.converged_energy is None else xtb.gradient_count
        results[name] = {"gradients": count, "energy": xtb.converged_energy}
    print(reaction.id, json.dumps(results), file=sys.stderr)
    return results


def summarize_xtb_searches(searches: Sequence[Json]) -> Json:
    def is_unanimous(search: Json) -> bool:
        energies = [result["energy"] for result in search.values()]
        return None not in energies and np.ptp(energies) < SAME_SADDLE_ENERGY

    unanimous = list(filter(is_unanimous, searches))
    return {"reactions": len(searches), "same_saddle": len(unanimous)} | {
        name: {
            "converged": sum(search[name]["energy"] is not None for search in searches),
            "median": compute_median([search[name]["gradients"] for search in searches]),
            "mean": round(float(np.mean([search[name]["gradients"] for search in searches])), 1),
            "median_same_saddle": compute_median([s[name]["gradients"] for s in unanimous]),
        }
        for name in OPTIMIZERS
    }


def measure_xtb_gradients(program: Program, reactions: Sequence[Reaction]) -> Json:
    """xTB gradients from the same guess for oard, Sella and geomeTRIC, Hessians counted."""
    return summarize_xtb_searches([search_xtb_saddles(program, r) for r in reactions])


class DensityFittedDft:
    """ωB97X/6-31G(d) in PySCF, in Hartree and Å. Each SCF restarts from the last density."""

    def __init__(self, structure: oard.Structure) -> None:
        charge, multiplicity = structure.resolve_state()
        atoms = list(zip(structure.numbers.tolist(), structure.coordinates, strict=True))
        self.molecule = gto.M(
            atom=atoms, basis="6-31g*", charge=charge, spin=multiplicity - 1, verbose=0
        )
        method = dft.KS(self.molecule, xc="wb97x").density_fit()
        method.set(conv_tol=1e-7, conv_check=False).grids.level = 2
        self.scanner = method.nuc_grad_method().as_scanner()

    def __call__(self, coordinates: FloatArray) -> tuple[float, FloatArray]:
        energy, gradient = self.scanner(self.molecule.set_geom_(coordinates, inplace=False))
        if not self.scanner.converged:
            raise oard.PotentialFailure
        return energy, gradient / Bohr


def search_dft_saddle(program: Program, reaction: Reaction) -> Json:
    """The reaction keeps its atom order, so that the result can be compared with its TS."""
    start = generate_start(program, reaction, "--mapping", "given")
    optimizer = start.create_optimizer(DFT_TOLERANCE, MAX_DFT_GRADIENTS)
    optimizer.run(DensityFittedDft(start.structure), surrogate=oard.Xtb(start.structure))
    first, second = np.array(start.changing_bonds, dtype=int).reshape(-1, 2).T
    found, reference = (
        np.linalg.norm(xyz[first] - xyz[second], axis=1)
        for xyz in (optimizer.coordinates, reaction["ts"].xyz)
    )
    result = {
        "converged": optimizer.is_converged,
        "gradients": optimizer.gradient_count,
        "max_gradient": optimizer.max_gradient * Bohr,
        "bond_error": float(np.abs(found - reference).max(initial=0.0)),
    }
    print(reaction.id, json.dumps(result), file=sys.stderr)
    return result


def summarize_dft_searches(searches: Sequence[Json]) -> Json:
    converged = [search for search in searches if search["converged"]]
    return {
        "reactions": len(searches),
        "converged": len(converged),
        "at_reference_saddle": sum(s["bond_error"] < SAME_SADDLE_BOND_LENGTH for s in converged),
        "median": compute_median([search["gradients"] for search in searches]),
        "gradients": sorted(search["gradients"] for search in converged),
    }


def measure_dft_gradients(program: Program, reactions: Sequence[Reaction]) -> Json:
    """ωB97X/6-31G(d) gradients from the guess to the saddle, with xTB as the surrogate."""
    return summarize_dft_searches([search_dft_saddle(program, r) for r in reactions])
