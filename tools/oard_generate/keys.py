"""Hashes that identify a reaction, independent of its atom order and direction.

They are stored in the shards, so their definitions must not change.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from rdkit import Chem

from .bonding import build_skeleton, copy_with_positions, find_metals, remove_metal_bonds
from .geometry import (
    BondMatrix,
    FloatArray,
    compute_distances,
    list_bonds,
    list_neighbors,
    measure_coordinate,
)

Constitution = tuple[Sequence[str], BondMatrix]
"""The element symbols and bonds of one endpoint."""

# One in this many core keys belongs to the validation split.
HELD_OUT_MODULUS = 10
# Å. A shorter bond between two trigonal atoms is treated as a double bond.
MAX_DOUBLE_BOND_LENGTH = 1.36
# Degrees. Two donors at a wider angle about a metal are trans.
MIN_TRANS_ANGLE = 150.0


def compute_digest(*parts: object) -> str:
    return hashlib.blake2b(" ".join(map(str, parts)).encode(), digest_size=6).hexdigest()


def _write_condensed_graph(
    symbols: Sequence[str], reactant: BondMatrix, product: BondMatrix, centers: Sequence[int]
) -> str:
    """Canonical SMILES of the union graph: `=` and `#` mark changing bonds, isotope 1 `centers`."""
    molecule = build_skeleton(symbols, reactant | product)
    for atom in centers:
        molecule.GetAtomWithIdx(atom).SetIsotope(1)
    directions = []
    for start in (reactant, product):
        for i, j in list_bonds(reactant ^ product):
            marker = Chem.BondType.DOUBLE if start[i, j] else Chem.BondType.TRIPLE
            molecule.GetBondBetweenAtoms(i, j).SetBondType(marker)
        directions.append(str(Chem.MolToSmiles(Chem.Mol(molecule))))
    return min(directions)


def compute_reaction_key(
    symbols: Sequence[str],
    reactant: BondMatrix,
    product: BondMatrix,
    charge: int,
    centers: Sequence[int] = (),
) -> str:
    """Shared by the conformers and stereoisomers of a TS.

    For a step that changes no bond, `centers` are the atoms that rotate or invert.
    """
    return compute_digest(_write_condensed_graph(symbols, reactant, product, centers), charge)


def compute_core_key(
    symbols: Sequence[str], reactant: BondMatrix, product: BondMatrix, centers: Sequence[int] = ()
) -> str:
    """Identifies the reacting atoms together with the first atom of each substituent."""
    is_reacting = (reactant ^ product).any(axis=0) | np.isin(range(len(symbols)), centers)
    core = np.flatnonzero(is_reacting | reactant[is_reacting].any(axis=0)).tolist()
    block, core_centers = np.ix_(core, core), [core.index(atom) for atom in centers]
    core_symbols = [symbols[atom] for atom in core]
    return compute_digest(
        _write_condensed_graph(core_symbols, reactant[block], product[block], core_centers)
    )


def is_held_out(core_key: str) -> bool:
    return int(core_key, 16) % HELD_OUT_MODULUS == 0


def compute_endpoints_key(symbols: Sequence[str], reactant: BondMatrix, product: BondMatrix) -> str:
    """Identifies the constitutions of the two endpoints, independent of the atom mapping."""
    smiles = (Chem.MolToSmiles(build_skeleton(symbols, graph)) for graph in (reactant, product))
    return compute_digest(*sorted(smiles))


def compute_compounds_key(reactant: Constitution, product: Constitution) -> str:
    """Identifies the molecules consumed and produced, without catalysts and spectators.

    The endpoints may differ in atom order. A complex is identified by its metal and ligands alone,
    since the perception of metal–ligand bonds depends on the level of theory.
    """
    has_metal, molecules = find_metals(reactant[0]).any(), []
    for symbols, graph in (reactant, product):
        skeleton = build_skeleton(symbols, remove_metal_bonds(symbols, graph))
        molecules.append(Counter(Chem.MolToSmiles(skeleton).split(".")))
    first, second = molecules
    if first != second and not has_metal:
        first, second = first - second, second - first
    return compute_digest(*sorted(".".join(sorted(side.elements())) for side in (first, second)))


def compute_stereo_key(
    symbols: Sequence[str], endpoints: Sequence[tuple[BondMatrix, FloatArray]]
) -> str:
    """Identifies the diastereomers of `endpoints`. A mirror image has the same key."""
    return min(
        compute_digest(*sorted(_describe_isomer(symbols, g, sign * xyz) for g, xyz in endpoints))
        for sign in (1, -1)
    )


def _describe_isomer(symbols: Sequence[str], graph: BondMatrix, xyz: FloatArray) -> str:
    """Isomeric SMILES of the ligands, followed by the pairs of trans donors of each metal."""
    ligand_graph = remove_metal_bonds(symbols, graph)
    molecule, degrees = build_skeleton(symbols, ligand_graph), ligand_graph.sum(axis=0)
    is_trigonal = degrees == [{"C": 3, "N": 2}.get(symbol, -1) for symbol in symbols]
    is_short = compute_distances(xyz) < MAX_DOUBLE_BOND_LENGTH
    for i, j in list_bonds(ligand_graph & np.outer(is_trigonal, is_trigonal) & is_short):
        if not molecule.GetBondBetweenAtoms(i, j).IsInRing():
            molecule.GetBondBetweenAtoms(i, j).SetBondType(Chem.BondType.DOUBLE)
    molecule.UpdatePropertyCache(strict=False)
    trans_pairs = sorted(
        "/".join(sorted(f"{symbols[donor]}{degrees[donor]}" for donor in (a, b)))
        for metal in np.flatnonzero(find_metals(symbols)).tolist()
        for a, b in combinations(list_neighbors(graph, metal), 2)
        if measure_coordinate(xyz, (a, metal, b)) > MIN_TRANS_ANGLE
    )
    return " ".join([Chem.MolToSmiles(copy_with_positions(molecule, xyz)), *trans_pairs])
