"""Saddle searches from the seeds of one step, with duplicates removed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from .errors import SearchError
from .geometry import Coordinate, FloatArray, compute_distances
from .optimizer import find_saddle, relax
from .potential import KCAL_PER_HARTREE, Point
from .proposal import Step
from .verification import Pathway, verify_saddle

# kcal/mol above the lowest saddle of a reaction, within which its conformers are kept.
CONFORMER_WINDOW = 10.0
# kcal/mol above the lowest relaxed seed, within which a seed is searched from.
SEED_WINDOW = 13.0
# The same while the proposed reaction has no verified saddle. A wider window would record a
# high conformer as the reaction's TS when the search from the lowest one fails.
FIRST_SADDLE_WINDOW = 2.0
# Two geometries are duplicates if their energies agree within the first value, in kcal/mol; or
# within the second, and their sorted distances agree within the third, as an RMS in Å.
IDENTICAL_ENERGY_TOLERANCE = 0.02
SIMILAR_ENERGY_TOLERANCE = 0.5
DISTANCE_TOLERANCE = 0.03


def is_duplicate(point: Point, others: Iterable[Point]) -> bool:
    """Independent of atom order and of mirroring."""
    distances = np.sort(compute_distances(point.xyz), axis=None)
    for other in others:
        energy_difference = abs(point.energy - other.energy) * KCAL_PER_HARTREE
        if energy_difference < IDENTICAL_ENERGY_TOLERANCE:
            return True
        if energy_difference < SIMILAR_ENERGY_TOLERANCE:
            differences = distances - np.sort(compute_distances(other.xyz), axis=None)
            if np.sqrt(np.mean(differences**2)) < DISTANCE_TOLERANCE:
                return True
    return False


class SaddleSearch:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.pathways: dict[str, list[Pathway]] = {}
        """By reaction key, each list in order of saddle energy."""
        self.failures: list[str] = []
        self._seeds: list[Point] = []
        self._saddles: list[Point] = []

    @contextmanager
    def record_failure(self) -> Iterator[None]:
        try:
            yield
        except SearchError as error:
            self.failures.append(str(error))

    @property
    def is_found(self) -> bool:
        return self.step.key in self.pathways

    def add_pathway(self, pathway: Pathway) -> None:
        conformers = self.pathways.setdefault(pathway.step.key, [])
        if not is_duplicate(pathway.saddle, (other.saddle for other in conformers)):
            conformers.append(pathway)
            conformers.sort(key=lambda other: other.saddle.energy)
            limit = conformers[0].saddle.energy + CONFORMER_WINDOW / KCAL_PER_HARTREE
            conformers[:] = [other for other in conformers if other.saddle.energy < limit]
        self._saddles.append(pathway.saddle)

    def relax_seeds(
        self, seeds: Iterable[FloatArray], constraints: Mapping[Coordinate, float]
    ) -> list[Point]:
        """The relaxed seeds that differ from all earlier ones, in order of energy."""
        relaxed: list[Point] = []
        for xyz in seeds:
            with self.record_failure():
                point = relax(self.step.system, xyz, constraints)
                if not is_duplicate(point, self._seeds):
                    self._seeds.append(point)
                    relaxed.append(point)
        return sorted(relaxed, key=lambda point: point.energy)

    def search_from(self, xyz: FloatArray) -> None:
        with self.record_failure():
            saddle = find_saddle(self.step, xyz)
            if is_duplicate(saddle.point, self._saddles):
                return
            self._saddles.append(saddle.point)
            if self.is_found:
                lowest = self.pathways[self.step.key][0].saddle
                if (saddle.point.energy - lowest.energy) * KCAL_PER_HARTREE > CONFORMER_WINDOW:
                    return
            self.add_pathway(verify_saddle(self.step, saddle))

    def search_from_seeds(self, seeds: list[Point]) -> None:
        """`seeds` are relaxed with the same constraints, and in order of energy."""
        for seed in seeds:
            window = SEED_WINDOW if self.is_found else FIRST_SADDLE_WINDOW
            if (seed.energy - seeds[0].energy) * KCAL_PER_HARTREE > window:
                break
            self.search_from(seed.xyz)
