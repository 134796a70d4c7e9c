"""Conformers made by rigid rotations about single bonds. They need no bond orders."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from rdkit import Chem
from scipy.spatial.transform import Rotation

from .bonding import build_skeleton
from .geometry import (
    BondMatrix,
    BoolArray,
    FloatArray,
    compute_distances,
    compute_length_ratios,
    compute_path_lengths,
    compute_radius_sums,
    list_bonds,
    list_neighbors,
)

# A bond shorter than this multiple of the summed covalent radii is a multiple bond.
MIN_SINGLE_BOND_RATIO = 0.9
# Å from the axis, within which an atom does not move in a rotation.
AXIS_TOLERANCE = 0.4
# Degrees, by whether both atoms of the bond have three neighbors or fewer.
TETRAHEDRAL_ROTATIONS = (120, 240)
TRIGONAL_ROTATIONS = (180,)
# Å beyond the summed covalent radii, within which two atoms over three bonds apart clash.
CLASH_MARGIN = 0.75
SAMPLES_PER_ROTAMER = 8
MAX_ROTATED_BOND_COUNT = 3


class Rotor(NamedTuple):
    fixed_atom: int
    moving_atom: int
    is_moving: BoolArray
    angles: tuple[int, ...]


def find_rotors(symbols: Sequence[str], xyz: FloatArray, graph: BondMatrix) -> list[Rotor]:
    """The acyclic single bonds whose rotation gives another conformer, unlike a methyl's."""
    skeleton = build_skeleton(symbols, graph)
    symmetry_classes = list(Chem.CanonicalRankAtoms(skeleton, breakTies=False))
    ratios, path_lengths = compute_length_ratios(symbols, xyz), compute_path_lengths(graph)
    degrees, rotors = graph.sum(axis=0), []

    def is_symmetric_top(atom: int, axis_atom: int) -> bool:
        substituents = [n for n in list_neighbors(graph, atom) if n != axis_atom]
        return len(substituents) == 3 and len({symmetry_classes[n] for n in substituents}) == 1

    for i, j in list_bonds(graph & (ratios > MIN_SINGLE_BOND_RATIO)):
        if skeleton.GetBondBetweenAtoms(i, j).IsInRing():
            continue
        is_moving = path_lengths[j] < path_lengths[i]
        offsets = np.cross(xyz - xyz[i], (xyz[j] - xyz[i]) / np.linalg.norm(xyz[j] - xyz[i]))
        is_off_axis = np.linalg.norm(offsets, axis=1) > AXIS_TOLERANCE
        has_effect = (is_off_axis & is_moving).any() and (is_off_axis & ~is_moving).any()
        if has_effect and not is_symmetric_top(i, j) and not is_symmetric_top(j, i):
            angles = TRIGONAL_ROTATIONS if max(degrees[[i, j]]) < 4 else TETRAHEDRAL_ROTATIONS
            rotors.append(Rotor(i, j, is_moving, angles))
    return rotors


def sample_rotamers(
    symbols: Sequence[str], xyz: FloatArray, graph: BondMatrix, count: int, random: Random
) -> list[FloatArray]:
    """Up to `count` distinct rotamers without clashes, none of them `xyz` itself."""
    if not (rotors := find_rotors(symbols, xyz, graph)):
        return []
    limits = np.minimum(compute_radius_sums(symbols) + CLASH_MARGIN, 0.95 * compute_distances(xyz))
    limits[compute_path_lengths(graph) <= 3] = 0
    rotamers, sampled = [], set()
    for _ in range(SAMPLES_PER_ROTAMER * count):
        rotor_count = random.randint(1, min(len(rotors), MAX_ROTATED_BOND_COUNT))
        indices = sorted(random.sample(range(len(rotors)), rotor_count))
        rotations = tuple((index, random.choice(rotors[index].angles)) for index in indices)
        if rotations in sampled:
            continue
        sampled.add(rotations)
        rotamer = xyz.copy()
        for index, angle in rotations:
            fixed_atom, moving_atom, is_moving, _ = rotors[index]
            origin = rotamer[moving_atom].copy()
            axis = origin - rotamer[fixed_atom]
            rotation = Rotation.from_rotvec(angle * axis / np.linalg.norm(axis), degrees=True)
            rotamer[is_moving] = origin + rotation.apply(rotamer[is_moving] - origin)
        if (compute_distances(rotamer) >= limits).all():
            rotamers.append(rotamer)
        if len(rotamers) == count:
            break
    return rotamers
