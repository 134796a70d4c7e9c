"""Distances, angles and operations on bond matrices. Lengths are in Å and angles in degrees."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial.distance import cdist

from .elements import COVALENT_RADII

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]
BondMatrix = NDArray[np.bool_]
"""A symmetric adjacency matrix, shaped (atom, atom)."""
AtomPair = tuple[int, int]
Coordinate = tuple[int, ...]
"""The atom indices of a distance (two), a bond angle (three) or a torsion (four)."""


def compute_radius_sums(symbols: Sequence[str]) -> FloatArray:
    """The sum of the covalent radii of each pair of atoms."""
    radii: FloatArray = np.array([COVALENT_RADII[symbol] for symbol in symbols])
    return radii[:, None] + radii


def compute_distances(xyz: FloatArray) -> FloatArray:
    return np.asarray(cdist(xyz, xyz))


def compute_length_ratios(symbols: Sequence[str], xyz: FloatArray) -> FloatArray:
    """Each distance divided by the sum of the two covalent radii."""
    return compute_distances(xyz) / compute_radius_sums(symbols)


def compute_torsions(xyz: FloatArray, quadruples: Sequence[Coordinate]) -> FloatArray:
    """Signed dihedral angles from -180 to 180, in the IUPAC convention."""
    first, axis, last = np.diff(xyz[np.array(quadruples, np.intp).reshape(-1, 4).T], axis=0)
    first_normal, last_normal = np.cross(first, axis), np.cross(axis, last)
    sine = np.linalg.norm(axis, axis=1) * (first * last_normal).sum(axis=1)
    return np.asarray(np.degrees(np.arctan2(sine, (first_normal * last_normal).sum(axis=1))))


def measure_coordinate(xyz: FloatArray, atoms: Coordinate) -> float:
    if len(atoms) == 4:
        return float(compute_torsions(xyz, [atoms])[0])
    first = xyz[atoms[0]] - xyz[atoms[1]]
    if len(atoms) == 2:
        return float(np.linalg.norm(first))
    last = xyz[atoms[2]] - xyz[atoms[1]]
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(first, last)), first @ last)))


def wrap_angles(angles: ArrayLike) -> FloatArray:
    """The equivalent angles from -180 to 180."""
    return np.asarray(np.add(angles, 180) % 360 - 180)


def set_bonds(graph: BondMatrix, pairs: Iterable[AtomPair], is_bonded: bool = True) -> BondMatrix:
    """A copy of `graph` with `pairs` added or, if `is_bonded` is false, removed."""
    edited = graph.copy()
    for i, j in pairs:
        edited[i, j] = edited[j, i] = is_bonded
    return edited


def list_bonds(graph: BondMatrix) -> list[AtomPair]:
    """Each bond once, with the lower index first."""
    return [(i, j) for i, j in np.argwhere(np.triu(graph, 1)).tolist()]


def list_neighbors(graph: BondMatrix, atom: int) -> list[int]:
    return [int(neighbor) for neighbor in np.flatnonzero(graph[atom])]


def list_torsions(graph: BondMatrix, axes: Iterable[AtomPair]) -> list[Coordinate]:
    """Every chain of four distinct bonded atoms whose central bond is in `axes`."""
    return [
        (a, b, c, d)
        for b, c in axes
        for a in list_neighbors(graph, b)
        for d in list_neighbors(graph, c)
        if len({a, b, c, d}) == 4
    ]


def compute_path_lengths(graph: BondMatrix) -> FloatArray:
    """The number of bonds between each pair of atoms; infinite between molecules."""
    return np.asarray(shortest_path(graph, unweighted=True))


def label_molecules(graph: BondMatrix) -> IntArray:
    """The index of each atom's molecule."""
    return np.asarray(connected_components(graph, directed=False)[1])


def count_molecules(graph: BondMatrix) -> int:
    return int(label_molecules(graph).max()) + 1


def list_molecules(graph: BondMatrix) -> list[list[int]]:
    """The atom indices of each molecule."""
    labels = label_molecules(graph)
    return [np.flatnonzero(labels == label).tolist() for label in range(labels.max() + 1)]
