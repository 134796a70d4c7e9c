"""The lowest conformer of an isolated molecule, and its mapping onto other atom numberings."""

from contextlib import suppress
from itertools import combinations
from random import Random
from typing import NamedTuple

import numpy as np
from rdkit.Chem import rdDetermineBonds, rdDistGeom, rdForceFieldHelpers

from .bonding import (
    build_skeleton,
    copy_with_positions,
    find_metals,
    list_rings,
    perceive_bonds,
    remove_metal_bonds,
)
from .errors import SearchError
from .geometry import (
    BondMatrix,
    FloatArray,
    IntArray,
    compute_distances,
    compute_length_ratios,
    compute_torsions,
    count_molecules,
    list_bonds,
    list_neighbors,
    list_torsions,
)
from .keys import compute_stereo_key
from .optimizer import minimize
from .potential import Point, System, XtbPotential
from .rotamers import MIN_SINGLE_BOND_RATIO, sample_rotamers
from .verification import recompute_point

# Candidates that are ranked cheaply, and the best of them that are minimized with xTB.
ROTAMER_COUNT = 20
MINIMIZED_ROTAMER_COUNT = 2
RING_EMBEDDING_COUNT = 10
MINIMIZED_EMBEDDING_COUNT = 2
MAX_BOND_ORDER_ITERATIONS = 1000
MAX_ISOMORPHISM_COUNT = 200


class Molecule(NamedTuple):
    system: System
    graph: BondMatrix
    xyz: FloatArray

    def compute_key(self) -> str:
        """Equal for the same compound or its mirror image."""
        stereo_key = compute_stereo_key(self.system.symbols, [(self.graph, self.xyz)])
        return f"{stereo_key}/{self.system.charge}"


def minimize_molecule(molecule: Molecule, xyz: FloatArray) -> Point:
    """The minimum near `xyz`, which must be the same compound as `molecule`."""
    point = recompute_point(molecule.system, minimize(molecule.system, xyz))
    minimum = molecule._replace(
        graph=perceive_bonds(molecule.system.symbols, point.xyz), xyz=point.xyz
    )
    if (minimum.graph ^ molecule.graph).any() or minimum.compute_key() != molecule.compute_key():
        raise SearchError("unstable-end")
    return point


def _relax_complex(molecule: Molecule) -> Molecule:
    """Lets the coordination sphere rearrange, as it does when a weakly bound molecule leaves."""
    symbols, xyz = molecule.system.symbols, minimize(molecule.system, molecule.xyz).xyz
    graph = perceive_bonds(symbols, xyz)
    if remove_metal_bonds(symbols, graph ^ molecule.graph).any() or count_molecules(graph) > 1:
        raise SearchError("unstable-end")
    return molecule._replace(graph=graph, xyz=xyz)


def _embed_ring_conformers(molecule: Molecule, random: Random) -> list[FloatArray]:
    """The lowest ETKDG conformers by MMFF94; none unless a closed-shell ring can pucker."""
    system, degrees = molecule.system, molecule.graph.sum(axis=0)
    has_ring = any(len(r) > 4 and degrees[list(r)].max() > 3 for r in list_rings(molecule.graph))
    if not has_ring or system.multiplicity > 1 or find_metals(system.symbols).any():
        return []
    structure = copy_with_positions(build_skeleton(system.symbols, molecule.graph), molecule.xyz)
    try:
        rdDetermineBonds.DetermineBondOrders(
            structure, system.charge, maxIterations=MAX_BOND_ORDER_ITERATIONS
        )
    except (ValueError, RuntimeError, IndexError):
        return []
    rdDistGeom.EmbedMultipleConfs(structure, RING_EMBEDDING_COUNT, 5, random.getrandbits(28))
    if not structure.GetNumConformers():
        return []
    results = rdForceFieldHelpers.MMFFOptimizeMoleculeConfs(structure)
    # Rounding the energy merges duplicates.
    by_energy = {
        round(energy, 1): conformer.GetPositions()
        for (_, energy), conformer in zip(results, structure.GetConformers(), strict=True)
    }
    return [by_energy[energy] for energy in sorted(by_energy)[:MINIMIZED_EMBEDDING_COUNT]]


def find_lowest_conformer(molecule: Molecule) -> Point:
    """The lowest minimum from the given geometry, from ring embeddings, and from rotamers."""
    system, random = molecule.system, Random(molecule.compute_key())
    if find_metals(system.symbols).any():
        molecule = _relax_complex(molecule)
    minima = [minimize_molecule(molecule, molecule.xyz)]

    def add_minima(candidates: list[FloatArray]) -> None:
        for xyz in candidates:
            with suppress(SearchError):
                minima.append(minimize_molecule(molecule, xyz))
        minima.sort(key=lambda point: point.energy)

    add_minima(_embed_ring_conformers(molecule, random))
    potential = XtbPotential(system, minima[0].xyz)
    rotamers = sample_rotamers(system.symbols, minima[0].xyz, molecule.graph, ROTAMER_COUNT, random)
    add_minima(sorted(rotamers, key=potential.compute_energy)[:MINIMIZED_ROTAMER_COUNT])
    return minima[0]


class _Configuration:
    """The chirality of every tetrahedral atom and the geometry of every double bond.

    Equivalent substituents count as distinct, so it also tells the hydrogens of a CH₂ apart.
    """

    def __init__(self, molecule: Molecule) -> None:
        symbols, graph = molecule.system.symbols, molecule.graph
        degrees = graph.sum(axis=0)
        is_center = (degrees == 4) | ((degrees == 3) & np.isin(symbols, ["P", "S"]))
        self.centers = [
            (*list_neighbors(graph, atom)[:3], atom) for atom in np.flatnonzero(is_center).tolist()
        ]
        is_double = compute_length_ratios(symbols, molecule.xyz) < MIN_SINGLE_BOND_RATIO
        is_planar = np.isin(symbols, ["C", "N"]) & (
            degrees == np.where(np.equal(symbols, "C"), 3, 2)
        )
        axes = list_bonds(graph & is_double & np.outer(is_planar, is_planar))
        self.torsions = list_torsions(graph, axes)
        self.signs = self._compute_signs(molecule.xyz)

    def _compute_signs(self, xyz: FloatArray) -> FloatArray:
        chiralities = np.sin(np.radians(compute_torsions(xyz, self.centers)))
        return np.sign([*chiralities, *np.cos(np.radians(compute_torsions(xyz, self.torsions)))])

    def count_mismatches(self, xyz: FloatArray) -> int:
        return int((self._compute_signs(xyz) != self.signs).sum())


def _list_isomorphisms(source: Molecule, target: Molecule) -> list[IntArray]:
    """For each heavy-atom isomorphism, the source atom of every target atom."""
    skeletons, heavy_atoms, hydrogens = [], [], []
    for molecule in (source, target):
        symbols = np.array(molecule.system.symbols)
        # The atoms of H₂ are treated as heavy atoms.
        is_terminal = (symbols == "H") & molecule.graph[:, symbols != "H"].any(axis=1)
        heavy = np.flatnonzero(~is_terminal)
        skeleton = build_skeleton(symbols[heavy].tolist(), molecule.graph[np.ix_(heavy, heavy)])
        attached = [np.flatnonzero(molecule.graph[atom] & is_terminal) for atom in heavy]
        for atom, indices in zip(skeleton.GetAtoms(), attached, strict=True):
            atom.SetIsotope(1 + len(indices))
        skeletons.append(skeleton)
        heavy_atoms.append(heavy)
        hydrogens.append(attached)
    matches = skeletons[0].GetSubstructMatches(
        skeletons[1], uniquify=False, maxMatches=MAX_ISOMORPHISM_COUNT
    )
    permutations = np.zeros((len(matches), len(target.graph)), dtype=np.intp)
    for permutation, match in zip(permutations, matches, strict=True):
        permutation[heavy_atoms[1]] = heavy_atoms[0][list(match)]
        for target_index, source_index in enumerate(match):
            permutation[hydrogens[1][target_index]] = hydrogens[0][source_index]
    return list(permutations)


def transfer_conformer(source: Molecule, target: Molecule) -> FloatArray | None:
    """The source's geometry, mirrored if necessary, with the target's numbering and configuration.

    None if no isomorphism gives that configuration.
    """
    configuration, is_hydrogen = _Configuration(target), np.equal(target.system.symbols, "H")
    geminal_pairs = [
        list(pair)
        for row in target.graph & is_hydrogen
        for pair in list(combinations(np.flatnonzero(row), 2))[:1]
    ]
    target_distances = compute_distances(target.xyz)
    candidates = [source.xyz[permutation] for permutation in _list_isomorphisms(source, target)]
    candidates.sort(key=lambda xyz: np.abs(compute_distances(xyz) - target_distances).sum())
    for xyz in (sign * candidate for candidate in candidates for sign in (1, -1)):
        mismatch_count = configuration.count_mismatches(xyz)
        for pair in geminal_pairs:
            swapped = xyz.copy()
            swapped[pair] = xyz[pair[::-1]]
            if (swapped_count := configuration.count_mismatches(swapped)) < mismatch_count:
                xyz, mismatch_count = swapped, swapped_count
        if not mismatch_count:
            return xyz
    return None
