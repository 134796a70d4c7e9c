"""Bond changes sampled by shifting electron pairs along a random path, without a template."""

from random import Random

import numpy as np
from rdkit import Chem

from .geometry import FloatArray, IntArray, count_molecules, list_bonds
from .proposal import Proposal

# The mechanism names for reactants from SMILES patterns, and from random graphs.
ENUMERATED = "enumerated"
ENUMERATED_RANDOM = "enumerated_random"
MAX_HEAVY_ATOM_COUNT = 17
MAX_PATH_SAMPLES = 200
MAX_CHANGED_BOND_COUNT = 5
# Typical TS lengths over the summed covalent radii, for bonds with 0, 1 and 2 heavy atoms.
TYPICAL_LENGTH_RATIOS = (1.55, 1.28, 1.36)
# The most bonds between two atoms of one molecule that may form a bond.
MAX_RING_CLOSURE_PATH = 6
# The weight of raising the order of an existing bond, relative to forming a new bond.
EXISTING_BOND_WEIGHT = 8
ELECTRONEGATIVE_ELEMENTS = {"N", "O", "F", "Cl", "Br", "I"}


def get_typical_length_ratio(first_symbol: str, second_symbol: str) -> float:
    return TYPICAL_LENGTH_RATIOS[(first_symbol != "H") + (second_symbol != "H")]


def _sample_order_changes(
    orders: IntArray, start: int, shift_count: int, is_cyclic: bool, random: Random
) -> IntArray | None:
    """Bond order changes that alternate between -1 and +1 along a random path from `start`.

    A cyclic path conserves every valence. An open path starts with +1 at a radical or charged
    atom, and moves the radical or the charge to its last atom.
    """
    changes, path = np.zeros_like(orders), [start]
    for step in range(2 * shift_count - is_cyclic):
        atom, is_decrement = path[-1], (step % 2 == 0) == is_cyclic
        if is_decrement:
            # Multiple bonds are more reactive than single bonds.
            weights = orders[atom] ** 3
        else:
            weights = np.where(orders[atom] > 0, EXISTING_BOND_WEIGHT, 1)
        weights[path] = 0
        if not weights.any():
            return None
        (next_atom,) = random.choices(range(len(orders)), weights.tolist())
        changes[atom, next_atom] = -1 if is_decrement else 1
        path.append(next_atom)
    if is_cyclic:
        changes[path[-1], start] = 1
    return changes + changes.T


def _is_plausible(proposal: Proposal, path_lengths: FloatArray) -> bool:
    reactant, product = proposal.step.reactant_graph, proposal.step.product_graph
    for i, j in list_bonds(product & ~reactant):
        if {proposal.symbols[i], proposal.symbols[j]} <= ELECTRONEGATIVE_ELEMENTS:
            return False
        if MAX_RING_CLOSURE_PATH < path_lengths[i, j] < len(path_lengths):
            return False
    is_connected = count_molecules(reactant | product) == 1
    return is_connected and 1 <= len(proposal.length_ratios) <= MAX_CHANGED_BOND_COUNT


def sample_bond_changes(mechanism: str, reactants: Chem.Mol, random: Random) -> Proposal | None:
    if reactants.GetNumHeavyAtoms() > MAX_HEAVY_ATOM_COUNT:
        return None
    kekulized = Chem.Mol(reactants)
    Chem.Kekulize(kekulized, clearAromaticFlags=True)
    orders = Chem.GetAdjacencyMatrix(kekulized, useBO=True).astype(np.intp)
    path_lengths = Chem.GetDistanceMatrix(reactants)
    atoms = list(reactants.GetAtoms())
    symbols = [atom.GetSymbol() for atom in atoms]
    is_ion = Chem.GetFormalCharge(reactants) != 0
    open_valence_atoms = [
        atom.GetIdx()
        for atom in atoms
        if atom.GetNumRadicalElectrons()
        or (is_ion and atom.GetFormalCharge() and atom.GetDegree() < 4)
    ]
    starts = open_valence_atoms or [atom.GetIdx() for atom in atoms if atom.GetAtomicNum() > 1]
    is_cyclic = not open_valence_atoms
    shift_count = random.choice((2, 3, 3) if is_cyclic else (1, 1, 2))
    for _ in range(MAX_PATH_SAMPLES):
        changes = _sample_order_changes(
            orders, random.choice(starts), shift_count, is_cyclic, random
        )
        if changes is None or (orders + changes).max() > 3:
            continue
        length_ratios = {
            (i, j): get_typical_length_ratio(symbols[i], symbols[j])
            for i, j in list_bonds((orders > 0) ^ (orders + changes > 0))
        }
        proposal = Proposal(mechanism, reactants, length_ratios)
        if _is_plausible(proposal, path_lengths):
            return proposal
    return None
