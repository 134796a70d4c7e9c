"""Endpoints as users have them: each molecule optimized alone, in its lowest conformer."""

import numpy as np

from .bonding import find_metals, perceive_bonds
from .errors import SearchError
from .geometry import FloatArray, list_molecules
from .molecule_conformers import (
    Molecule,
    find_lowest_conformer,
    minimize_molecule,
    transfer_conformer,
)
from .potential import Point, System, XtbPotential, compute_lowest_multiplicity
from .verification import Pathway
from .xyz import DECIMAL_PLACES

# Å between the bounding spheres of two molecules.
MOLECULE_SEPARATION = 10.0


def _split_endpoint(system: System, xyz: FloatArray) -> list[tuple[list[int], Molecule]]:
    """The atom indices of each molecule, and the molecule with its rounded partial charge."""
    graph = perceive_bonds(system.symbols, xyz)
    if len(atom_lists := list_molecules(graph)) == 1:
        return [(atom_lists[0], Molecule(system, graph, xyz))]
    potential = XtbPotential(system, xyz)
    potential(xyz)
    molecules = []
    for atoms in atom_lists:
        symbols = tuple(system.symbols[atom] for atom in atoms)
        charge = round(float(potential.get_charges()[atoms].sum()))
        part = System(symbols, charge, compute_lowest_multiplicity(symbols, charge), system.solvent)
        molecules.append(Molecule(part, graph[np.ix_(atoms, atoms)], xyz[atoms]))
    total_charge = sum(molecule.system.charge for molecule in molecules)
    unpaired_count = sum(molecule.system.multiplicity - 1 for molecule in molecules)
    if (total_charge, unpaired_count + 1) != (system.charge, system.multiplicity):
        raise SearchError("ambiguous-state")
    return list(zip(atom_lists, molecules, strict=True))


class _ConformerCache:
    """Searches each compound once for all the saddles of a reaction."""

    def __init__(self) -> None:
        self._lowest: dict[str, tuple[Molecule, float]] = {}

    def get_lowest_conformer(self, molecule: Molecule) -> tuple[FloatArray, float]:
        """The geometry in the atom order of `molecule`, and its energy."""
        if find_metals(molecule.system.symbols).any():
            # Not cached, since a graph isomorphism could exchange the metal's coordination sites.
            return find_lowest_conformer(molecule)
        if (key := molecule.compute_key()) not in self._lowest:
            point = find_lowest_conformer(molecule)
            self._lowest[key] = molecule._replace(xyz=point.xyz), point.energy
        lowest, energy = self._lowest[key]
        if (xyz := transfer_conformer(lowest, molecule)) is None:
            xyz, energy = minimize_molecule(molecule, molecule.xyz)
        return xyz, energy


def _separate_endpoint(system: System, endpoint: Point, cache: _ConformerCache) -> Point:
    """The molecules along the x axis. The energy is the sum for the isolated molecules."""
    xyz, total_energy, offset = np.zeros_like(endpoint.xyz), 0.0, 0.0
    for index, (atoms, molecule) in enumerate(_split_endpoint(system, endpoint.xyz)):
        positions, energy = cache.get_lowest_conformer(molecule)
        radius = float(np.linalg.norm(positions, axis=1).max())
        offset += np.ceil(radius) if index else 0.0
        xyz[atoms] = positions + [offset, 0, 0]
        offset += np.ceil(radius + MOLECULE_SEPARATION)
        total_energy += energy
    return Point(np.round(xyz, DECIMAL_PLACES), total_energy)


def separate_endpoints(pathways: list[Pathway]) -> list[Pathway]:
    """The pathways with their endpoints replaced. Raises if a molecule is unstable alone."""
    cache = _ConformerCache()
    return [
        pathway._replace(
            reactant=_separate_endpoint(pathway.step.system, pathway.reactant, cache),
            product=_separate_endpoint(pathway.step.system, pathway.product, cache),
        )
        for pathway in pathways
    ]
