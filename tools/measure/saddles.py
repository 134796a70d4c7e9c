"""`oard saddle`, beside a search from geodesic interpolation with the same optimizer."""

import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import oard
from oard_generate.bonding import perceive_bonds
from oard_generate.errors import InputError
from oard_generate.geometry import FloatArray
from oard_generate.keys import compute_compounds_key
from oard_generate.potential import KCAL_PER_HARTREE
from oard_generate.xyz import Frame

from .peers import interpolate_geodesic
from .program import Program
from .reactions import Json, Reaction, compute_median, convert_to_atoms
from .scrambling import scramble_reaction

# kcal/mol: a confirmed saddle at most this far above the reference is a success.
MAX_EXCESS_ENERGY = 1.0


class Trial(NamedTuple):
    excess_energy: float | None
    """kcal/mol above the reference, or `None` if no saddle was confirmed."""
    gradient_count: int = 0
    seconds: float = 0.0

    @property
    def is_success(self) -> bool:
        return self.excess_energy is not None and self.excess_energy <= MAX_EXCESS_ENERGY


def _compute_energy(xtb: oard.Xtb, xyz: FloatArray) -> float:
    """In Hartree, or NaN if the SCF fails."""
    with suppress(oard.Error):
        return xtb(xyz)[0]
    return np.nan


def _get_child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _has_constitutions(reaction: Reaction, saddle: Json) -> bool:
    """Checks the saddle's endpoints by canonical SMILES, independently of oard's comparison."""

    def compute_key(frames: list[Frame]) -> str:
        return compute_compounds_key(
            *((f.symbols, perceive_bonds(f.symbols, f.xyz)) for f in frames)
        )

    minima = [reaction.create_frame(saddle[role]) for role in ("reactant", "product")]
    return compute_key(minima) == compute_key(reaction.endpoints)


def _search_from_geodesic(program: Program, reaction: Reaction) -> Json | None:
    """From the highest inner image. The energy of each counts as a gradient."""
    images = interpolate_geodesic(*map(convert_to_atoms, reaction.endpoints))[1:-1]
    xtb = oard.Xtb(convert_to_atoms(reaction["ts"]))
    energies = np.nan_to_num([_compute_energy(xtb, image) for image in images], nan=-np.inf)
    found = program.search_from(reaction, reaction.create_frame(images[int(energies.argmax())]))
    return found and found | {"gradients": found["gradients"] + len(images)}


def _run_trials(program: Program, reaction: Reaction, reference_energy: float) -> dict[str, Trial]:
    def create_trial(energy: float, gradient_count: int, seconds: float = 0.0) -> Trial:
        return Trial((energy - reference_energy) * KCAL_PER_HARTREE, gradient_count, seconds)

    def run_search(
        search: Callable[[Program, Reaction], Json | None], case: Reaction
    ) -> Json | None:
        try:
            found = search(program, case)
        except InputError as error:
            print(f"{reaction.id} counts as a failure: {error}", file=sys.stderr)
            return None
        if found and not _has_constitutions(case, found["saddles"][0]):
            print(f"{reaction.id} counts as a failure: its endpoints differ", file=sys.stderr)
            return None
        return found

    trials = dict.fromkeys(("oard_saddle", "first_guess", "geodesic"), Trial(None))
    start_seconds = _get_child_seconds()
    if found := run_search(Program.search_saddle, scramble_reaction(reaction)):
        seconds = _get_child_seconds() - start_seconds
        trials["oard_saddle"] = create_trial(
            found["saddles"][0]["energy"], found["gradients"], seconds
        )
        first = [attempt for attempt in found["attempts"] if attempt["source"] == "guess 1"]
        if first[-1]["outcome"] == "confirmed":
            gradient_count = sum(attempt["gradients"] for attempt in first)
            trials["first_guess"] = create_trial(first[-1]["energy"], gradient_count)
    if found := run_search(_search_from_geodesic, reaction):
        trials["geodesic"] = create_trial(found["saddles"][0]["energy"], found["gradients"])
    return trials


def _summarize_trials(trials: list[Trial]) -> Json:
    confirmed = [trial for trial in trials if trial.excess_energy is not None]
    is_lower = [(trial.excess_energy or 0.0) < -MAX_EXCESS_ENERGY for trial in confirmed]
    return {
        "successes": sum(trial.is_success for trial in trials),
        "lower_than_reference": sum(is_lower),
        "confirmed": len(confirmed),
        "median_gradients": compute_median([trial.gradient_count for trial in confirmed]),
    }


def measure_searches(program: Program, reactions: list[Reaction]) -> Json:
    """how often searches confirm a saddle as low as the one that the true TS leads to"""
    trials: dict[str, list[Trial]] = {"oard_saddle": [], "first_guess": [], "geodesic": []}
    atom_counts = []
    for reaction in reactions:
        try:
            reference = program.search_from(reaction, reaction["ts"])
        except InputError as error:
            print(f"{reaction.id} has no reference: {error}", file=sys.stderr)
            continue
        if reference and _has_constitutions(reaction, reference["saddles"][0]):
            results = _run_trials(program, reaction, reference["saddles"][0]["energy"])
            atom_counts.append(len(reaction["ts"].symbols))
            print(reaction.id, atom_counts[-1], "atoms", results, file=sys.stderr, flush=True)
            for name, trial in results.items():
                trials[name].append(trial)
    timed = [
        (n, t.seconds) for n, t in zip(atom_counts, trials["oard_saddle"], strict=True) if t.seconds
    ]
    return {
        "reactions": len(reactions),
        "with_a_reference": len(atom_counts),
        **{name: _summarize_trials(results) for name, results in trials.items()},
        "median_atoms": compute_median([atom_count for atom_count, _ in timed]),
        "median_cpu_seconds": compute_median([seconds for _, seconds in timed]),
    }


def measure_relaxation(program: Program, reactions: list[Reaction]) -> Json:
    """the xTB energy of each guess above the saddle that it leads to, in kcal/mol; needs no TS"""
    drops: dict[str, float | None] = {}
    for reaction in reactions:
        guess = reaction.create_frame(program.generate_guess(reaction)["coordinates"])
        drops[reaction.id] = None
        if found := program.search_saddle(reaction, "--start", [guess]):
            drop = oard.Xtb(convert_to_atoms(guess))(guess.xyz)[0] - found["saddles"][0]["energy"]
            drops[reaction.id] = round(drop * KCAL_PER_HARTREE, 1)
    median = compute_median([drop for drop in drops.values() if drop is not None])
    return {"median": median, "each": drops}
