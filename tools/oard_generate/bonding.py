"""Bond perception from a geometry, and conversion of bond matrices to RDKit molecules."""

from collections.abc import Sequence

import numpy as np
from rdkit import Chem

from .elements import TRANSITION_METALS
from .geometry import (
    BondMatrix,
    BoolArray,
    FloatArray,
    compute_distances,
    compute_radius_sums,
    list_bonds,
)

# The library's rule: the longest bond, as a multiple of the summed covalent radii.
BOND_RADIUS_FACTOR = 1.25
# Å added to that limit for H–H and F–F, whose bonds are long for their radii.
DIATOMIC_TOLERANCE = 0.12


def find_metals(symbols: Sequence[str]) -> BoolArray:
    """A mask of the transition-metal atoms."""
    return np.array([symbol in TRANSITION_METALS for symbol in symbols])


def remove_metal_bonds(symbols: Sequence[str], graph: BondMatrix) -> BondMatrix:
    is_ligand_atom = ~find_metals(symbols)
    return graph & np.outer(is_ligand_atom, is_ligand_atom)


def perceive_bonds(symbols: Sequence[str], xyz: FloatArray) -> BondMatrix:
    """Bonds by distance. Saturated atoms near a metal, as in an agostic C–H, are not its donors."""
    elements = np.array(symbols)
    limits = BOND_RADIUS_FACTOR * compute_radius_sums(symbols)
    for element in ("H", "F"):
        limits += DIATOMIC_TOLERANCE * np.outer(elements == element, elements == element)
    graph: BondMatrix = compute_distances(xyz) < limits
    np.fill_diagonal(graph, False)
    if (is_metal := find_metals(symbols)).any():
        ligand_graph = remove_metal_bonds(symbols, graph)
        is_saturated = (elements == "H") & ligand_graph[:, elements != "H"].any(axis=1)
        is_saturated |= np.isin(elements, ["B", "C", "N", "Si", "P"]) & (ligand_graph.sum(0) >= 4)
        contacts = np.outer(is_metal, is_saturated)
        graph &= ~(contacts | contacts.T)
    return graph


def build_skeleton(symbols: Sequence[str], graph: BondMatrix) -> Chem.RWMol:
    """A molecule with single bonds only, explicit hydrogens and no valence checks."""
    molecule = Chem.RWMol()
    for symbol in symbols:
        atom = Chem.Atom(symbol)
        atom.SetNoImplicit(True)
        molecule.AddAtom(atom)
    for i, j in list_bonds(graph):
        molecule.AddBond(i, j, Chem.BondType.SINGLE)
    molecule.UpdatePropertyCache(strict=False)
    return molecule


def list_rings(graph: BondMatrix) -> list[set[int]]:
    """The symmetrized smallest set of smallest rings."""
    return [set(ring) for ring in Chem.GetSymmSSSR(build_skeleton(["C"] * len(graph), graph))]


def copy_with_positions(molecule: Chem.Mol, xyz: FloatArray) -> Chem.Mol:
    """A copy whose only conformer is `xyz`, with its stereochemistry assigned from it."""
    copy, conformer = Chem.Mol(molecule, quickCopy=True), Chem.Conformer(len(xyz))
    conformer.SetPositions(np.ascontiguousarray(xyz))
    copy.AddConformer(conformer)
    Chem.AssignStereochemistryFrom3D(copy)
    return copy
