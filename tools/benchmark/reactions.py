"""The reactions that are timed, built here so that they can have any size."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from ase import Atoms
from ase.build import molecule
from ase.io import read
from numpy.typing import NDArray
from oard_generate.bonding import perceive_bonds
from oard_generate.geometry import label_molecules
from scipy.spatial.transform import Rotation

Site = tuple[int, ...]
# The offsets from an even site of the diamond lattice to its neighbors; negated for an odd site.
LATTICE_STEPS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
# Å
CC_LENGTH, CH_LENGTH = 1.53, 1.09


class Reaction(NamedTuple):
    name: str
    reactant: Atoms
    product: Atoms
    """In the reactant's atom order, if the two are related by one step."""

    def scramble(self) -> "Reaction":
        """The product's atoms shuffled, and each of its molecules rotated and moved."""
        rng, moved = np.random.default_rng(0), self.product.copy()
        labels = label_molecules(perceive_bonds(moved.get_chemical_symbols(), moved.positions))
        if labels.max() < 3:
            for label in set(labels):
                part = moved.positions[labels == label]
                rotated = Rotation.random(rng=rng).apply(part - part.mean(axis=0))
                moved.positions[labels == label] = rotated + 500.0 * label
        return self._replace(product=moved[rng.permutation(len(moved))])


def _list_neighbor_sites(site: Site) -> list[Site]:
    return [tuple(row) for row in site + LATTICE_STEPS * (-1 if site[0] % 2 else 1)]


def _build_alkane(sites: list[Site]) -> Atoms:
    """The carbon atoms, followed by the hydrogens of each in the same order."""
    scale, occupied = CC_LENGTH / np.sqrt(3), set(sites)
    hydrogens = [
        scale * (np.array(site) + (np.array(free) - site) * CH_LENGTH / CC_LENGTH)
        for site in sites
        for free in _list_neighbor_sites(site)
        if free not in occupied
    ]
    return Atoms(f"C{len(sites)}H{len(hydrogens)}", [*(scale * np.array(sites)), *hydrogens])


def _list_chain_sites(carbon_count: int) -> list[Site]:
    return [(k % 2, k, k) for k in range(carbon_count)]


def _grow_tree(carbon_count: int, choose_index: Callable[[int], int]) -> list[Site]:
    """A tree in which no two carbons share a free site, where their hydrogens would collide."""
    sites: list[Site] = [(0, 0, 0)]
    blocked = set(_list_neighbor_sites(sites[0]))
    while len(sites) < carbon_count:
        free = [n for site in sites for n in _list_neighbor_sites(site) if n not in sites]
        free = [n for n in free if not blocked.intersection(_list_neighbor_sites(n)) - set(sites)]
        sites.append(free[choose_index(len(free))])
        blocked.update(_list_neighbor_sites(sites[-1]))
    return sites


def _attach_chain(atoms: Atoms, carbon: int, hydrogen: int, carbon_count: int) -> Atoms:
    """The hydrogen replaced by a straight alkyl chain, which points away from the other atoms."""
    chain = _build_alkane(_list_chain_sites(carbon_count + 1))
    replaced_atoms = [0, *np.flatnonzero(chain.get_distances(0, range(len(chain))) < 1.2)]
    bond = atoms.positions[hydrogen] - atoms.positions[carbon]
    oxygen = min(np.flatnonzero(atoms.numbers == 8), key=lambda k: atoms.get_distance(carbon, k))
    away = atoms.positions[carbon] - atoms.positions[oxygen]
    rotation = Rotation.align_vectors(
        [bond, away], [LATTICE_STEPS[0], LATTICE_STEPS[1]], [np.inf, 1]
    )[0]
    chain.positions = rotation.apply(chain.positions) + atoms.positions[carbon]
    del chain[replaced_atoms]
    combined = atoms + chain
    del combined[hydrogen]
    return combined


def build_ester_pyrolysis(atoms: int) -> Reaction:
    """An ethyl ester of 11 + 3n atoms loses ethylene."""
    reactant, product = read("benches/ethyl-formate-ends.xyz", ":")
    graph = perceive_bonds(reactant.get_chemical_symbols(), reactant.positions)
    carbon = int(np.argmax(graph[:, reactant.numbers == 8].sum(axis=1)))
    hydrogen = int(np.argmax(graph[carbon] & (reactant.numbers == 1)))
    endpoints = (
        _attach_chain(endpoint, carbon, hydrogen, (atoms - 11) // 3)
        for endpoint in (reactant, product)
    )
    return Reaction("ester", *endpoints)


def _build_fluorine_shift(name: str, alkane: Atoms, first: int, second: int) -> Reaction:
    """Fluorine replaces hydrogen `first` in the reactant and hydrogen `second` in the product."""
    endpoints = []
    for hydrogen in (first, second):
        endpoint = alkane.copy()
        carbon = int(np.argsort(endpoint.get_distances(hydrogen, range(len(endpoint))))[1])
        endpoint.set_distance(carbon, hydrogen, 1.38, fix=0)
        endpoint[hydrogen].symbol = "F"
        endpoints.append(endpoint)
    permutation = np.arange(len(alkane))
    permutation[[first, second]] = second, first
    return Reaction(name, endpoints[0], endpoints[1][permutation])


def _build_cage_reaction(copies: int) -> Reaction:
    """H₂ adds to one bond of a C₆₀, with `copies - 1` spectator cages."""
    cage = molecule("C60")
    pair = [0, int(np.argsort(cage.get_distances(0, range(60)))[1])]
    outward: NDArray[np.float64] = cage.positions[pair] / np.linalg.norm(cage.positions[0])
    before = cage + Atoms("H2", 8 * outward[0] + np.array([[0, 0, 0], [0.74, 0, 0]]))
    after = cage + Atoms("H2", cage.positions[pair] + 1.35 * outward)
    after.positions[pair] += 0.25 * outward
    for copy in range(1, copies):
        other = Atoms(cage.numbers, cage.positions - 11 * copy * outward[0])
        before, after = before + other, after + other
    return Reaction("C60 cages", before, after)


def _build_solvated_reaction(water_count: int) -> Reaction:
    rng, ester, solvent = np.random.default_rng(0), build_ester_pyrolysis(14), Atoms()
    solute = np.vstack([ester.reactant.positions, ester.product.positions])
    for position in sorted(
        3.3 * np.array(list(product(range(-6, 7), repeat=3))), key=np.linalg.norm
    ):
        if len(solvent) < 3 * water_count and np.linalg.norm(solute - position, axis=1).min() > 3.0:
            water = molecule("H2O")
            solvent += Atoms(
                water.numbers, Rotation.random(rng=rng).apply(water.positions) + position
            )
    return Reaction("in water", ester.reactant + solvent, ester.product + solvent)


def _build_unrelated_isomers(carbon_count: int) -> Reaction:
    rng = np.random.default_rng(carbon_count)
    endpoints = (
        _build_alkane(_grow_tree(carbon_count, lambda count: int(rng.integers(count))))
        for _ in range(2)
    )
    return Reaction("unrelated isomers", *endpoints)


def build_mapping_stress_tests() -> list[Reaction]:
    chain, dendrimer = (
        _build_alkane(_list_chain_sites(166)),
        _build_alkane(_grow_tree(100, lambda _: 0)),
    )
    return [
        _build_fluorine_shift("long alkane", chain, 166 + 121, 166 + 123),
        _build_fluorine_shift("long alkane, far shift", chain, 166 + 41, 166 + 201),
        _build_fluorine_shift(
            "many equivalent groups", dendrimer, len(dendrimer) - 1, len(dendrimer) - 40
        ),
        _build_cage_reaction(1),
        _build_cage_reaction(8),
        _build_solvated_reaction(162),
        *map(_build_unrelated_isomers, (16, 46, 166)),
    ]
