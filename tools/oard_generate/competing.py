"""Other mechanisms between the same compounds: other atom mappings, and proton relays."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, islice, permutations
from random import Random

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDistGeom

from .enumeration import get_typical_length_ratio
from .errors import InputError
from .geometry import (
    AtomPair,
    BondMatrix,
    compute_path_lengths,
    count_molecules,
    list_bonds,
    list_molecules,
    set_bonds,
)
from .molecule_conformers import Molecule, find_lowest_conformer
from .potential import System
from .proposal import FollowUp, Proposal, build_bond_matrix, index_map_numbers, parse_smiles

ALTERNATIVE_MAPPING = "alternative_mapping"
CATALYZED = "catalyzed"
# Bond changes of an alternative mapping: beyond those of the first mechanism, and in all.
MAX_EXTRA_CHANGES = 2
MAX_CHANGED_BOND_COUNT = 6
# Heavy atoms up to this many bonds from a reacting atom may be exchanged in the product.
MAX_EXCHANGE_DISTANCE = 2
MAX_DOUBLE_EXCHANGE_COUNT = 150
MAX_HYDROGEN_ASSIGNMENTS = 6
ALTERNATIVE_MAPPING_COUNT = 3
CATALYST_COUNT = 2
# Seeds for each mechanism, so that the energies are not of arbitrary conformers.
SEED_COUNT = 2
RELAY_LENGTH_RATIO = 1.25
PROTIC_ELEMENTS = {"N", "O", "S", "F", "Cl", "Br", "I"}


def parse_catalyst(smiles: str) -> tuple[Chem.Mol, list[AtomPair]]:
    """The molecules, with one conformer; and the (acceptor, proton) atoms of each relay step."""
    molecule = parse_smiles(smiles)
    indices = index_map_numbers(molecule) if molecule else {}
    atoms = [indices.get(number, -1) for number in range(1, len(indices) + 1)]
    if molecule is None or not atoms or len(atoms) % 2 or -1 in atoms:
        raise InputError(f"catalyst {smiles} must be SMILES with map numbers 1 to 2, 4, ...")
    if any(molecule.GetAtomWithIdx(atom).GetSymbol() != "H" for atom in atoms[1::2]):
        raise InputError(f"catalyst {smiles} has an even map number that is not on a hydrogen")
    if Chem.GetFormalCharge(molecule):
        raise InputError(f"catalyst {smiles} must be neutral")
    rdDistGeom.EmbedMolecule(molecule, randomSeed=1)
    return molecule, list(zip(atoms[::2], atoms[1::2], strict=True))


@cache
def compute_catalyst_energy(smiles: str, solvent: str | None) -> float:
    """The summed energy of its isolated molecules, in Hartree."""
    molecule, energy = parse_catalyst(smiles)[0], 0.0
    graph, xyz = build_bond_matrix(molecule), molecule.GetConformer().GetPositions()
    for atoms in list_molecules(graph):
        symbols = tuple(molecule.GetAtomWithIdx(atom).GetSymbol() for atom in atoms)
        part = Molecule(System(symbols, 0, 1, solvent), graph[np.ix_(atoms, atoms)], xyz[atoms])
        energy += find_lowest_conformer(part).energy
    return energy


def _assign_hydrogens(
    reactant: BondMatrix, product: BondMatrix, hydrogens: list[int]
) -> Iterator[BondMatrix]:
    """Relabelings of the product's hydrogens in which as few as possible are transferred."""
    surpluses = reactant[hydrogens].sum(axis=0) - product[hydrogens].sum(axis=0)
    transferred = [
        hydrogen
        for donor in np.flatnonzero(surpluses > 0)
        for hydrogen in [h for h in hydrogens if reactant[donor, h]][: surpluses[donor]]
    ]
    acceptors = np.repeat(range(len(reactant)), np.maximum(-surpluses, 0)).tolist()
    if 2 * len(transferred) <= MAX_CHANGED_BOND_COUNT:
        graph = product.copy()
        graph[hydrogens], graph[:, hydrogens] = reactant[hydrogens], reactant[:, hydrogens]
        graph[transferred], graph[:, transferred] = False, False
        for order in islice(sorted(set(permutations(acceptors))), MAX_HYDROGEN_ASSIGNMENTS):
            yield set_bonds(graph, zip(transferred, order, strict=True))


def _list_remapped_products(proposal: Proposal, random: Random) -> Iterator[BondMatrix]:
    """The product with up to two pairs of heavy atoms of one element exchanged."""
    symbols = proposal.symbols
    reactant, product = proposal.step.reactant_graph, proposal.step.product_graph
    is_hydrogen = np.array(symbols) == "H"
    for graph in (reactant, product):
        if (graph[np.ix_(is_hydrogen, ~is_hydrogen)].sum(axis=1) != 1).any():
            return
    distances = compute_path_lengths(reactant | product)[(reactant ^ product).any(axis=0)]
    nearby = np.flatnonzero((distances.min(axis=0) <= MAX_EXCHANGE_DISTANCE) & ~is_hydrogen)
    exchanges = [[i, j] for i, j in combinations(nearby.tolist(), 2) if symbols[i] == symbols[j]]
    doubles = list(permutations(exchanges, 2))
    doubles = random.sample(doubles, min(len(doubles), MAX_DOUBLE_EXCHANGE_COUNT))
    for sequence in [(), *((pair,) for pair in exchanges), *doubles]:
        order = np.arange(len(symbols))
        for pair in sequence:
            order[pair] = order[pair[::-1]]
        hydrogens = np.flatnonzero(is_hydrogen).tolist()
        yield from _assign_hydrogens(reactant, product[np.ix_(order, order)], hydrogens)


def propose_alternative_mappings(proposal: Proposal, random: Random) -> list[Proposal]:
    """Those with the fewest bond changes, in random order among equals."""
    reactant, symbols = proposal.step.reactant_graph, proposal.symbols
    limit = min(len(proposal.length_ratios) + MAX_EXTRA_CHANGES, MAX_CHANGED_BOND_COUNT)
    change_sets = {
        tuple(pairs)
        for product in _list_remapped_products(proposal, random)
        if 0 < len(pairs := list_bonds(reactant ^ product)) <= limit
        and count_molecules(reactant | product) == 1
    }
    alternatives: dict[str, Proposal] = {}
    for changes in sorted(sorted(change_sets), key=lambda pairs: len(pairs) + random.random()):
        alternative = Proposal(
            ALTERNATIVE_MAPPING,
            proposal.reactants,
            {(i, j): get_typical_length_ratio(symbols[i], symbols[j]) for i, j in changes},
            seed_count=SEED_COUNT,
            solvent=proposal.solvent,
            multiplicity=proposal.multiplicity,
            stereo_reference=proposal.stereo_reference,
        )
        if alternative.step.key != proposal.step.key:
            alternatives.setdefault(alternative.step.key, alternative)
        if len(alternatives) == ALTERNATIVE_MAPPING_COUNT:
            break
    return list(alternatives.values())


def propose_relay(proposal: Proposal, catalyst: str, random: Random) -> Proposal | None:
    """The step with one proton transfer passing through `catalyst`; None if it has no transfer."""
    step, symbols, atom_count = proposal.step, proposal.symbols, len(proposal.symbols)
    transfers = [
        (int(donor), hydrogen, int(acceptor))
        for hydrogen in range(atom_count)
        if symbols[hydrogen] == "H"
        for donor in np.flatnonzero(step.reactant_graph[hydrogen])
        for acceptor in np.flatnonzero(step.product_graph[hydrogen])
        if donor != acceptor and PROTIC_ELEMENTS & {symbols[donor], symbols[acceptor]}
    ]
    if not transfers:
        return None
    donor, proton, acceptor = random.choice(transfers)
    molecule, relay_steps = parse_catalyst(catalyst)
    pairs = [(donor, proton)]
    for relay_acceptor, relay_proton in relay_steps:
        (relay_donor,) = molecule.GetAtomWithIdx(relay_proton).GetNeighbors()
        pairs.append((pairs[-1][1], atom_count + relay_acceptor))
        pairs.append((atom_count + relay_donor.GetIdx(), atom_count + relay_proton))
    pairs.append((pairs[-1][1], acceptor))
    ratios = {p: r for p, r in proposal.length_ratios.items() if proton not in p}
    ratios |= {(min(pair), max(pair)): RELAY_LENGTH_RATIO for pair in pairs}
    reference = proposal.stereo_reference
    if reference is not None:
        reference = np.vstack([reference, molecule.GetConformer().GetPositions()])
    return replace(
        proposal,
        mechanism=CATALYZED,
        reactants=_combine_molecules(proposal.reactants, molecule),
        length_ratios=ratios,
        contact_ratios={},
        linear_angles=tuple(atoms for atoms in proposal.linear_angles if proton not in atoms),
        seed_count=SEED_COUNT,
        follow_up=FollowUp.NONE,
        stereo_reference=reference,
    )


def _combine_molecules(first: Chem.Mol, second: Chem.Mol) -> Chem.Mol:
    combined = Chem.CombineMols(first, Chem.Mol(second, quickCopy=True))
    Chem.SanitizeMol(combined)
    return combined
