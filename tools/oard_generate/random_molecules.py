"""Reactants built from random graphs, so that few reactions share a reactant."""

from itertools import combinations
from random import Random
from typing import Annotated

from msgspec import Meta, Struct
from rdkit import Chem

from .enumeration import MAX_HEAVY_ATOM_COUNT
from .proposal import parse_smiles

Fraction = Annotated[float, Meta(ge=0, le=1)]
HeavyAtomCount = Annotated[int, Meta(ge=2, le=MAX_HEAVY_ATOM_COUNT)]

VALENCES = {
    "B": 3, "C": 4, "N": 3, "O": 2, "F": 1, "Si": 4, "P": 3, "S": 2, "Cl": 1, "Br": 1, "I": 1
}  # fmt: skip
# Relative frequencies by size, and of 0 to 3 ring closures in a molecule.
RING_SIZE_WEIGHTS = {3: 1.2, 4: 0.7, 5: 4.0, 6: 4.0, 7: 0.7}
RING_COUNT_WEIGHTS = (4.0, 4.0, 1.5, 0.3)
AROMATIC_RINGS = ("c1ccccc1", "c1ccncc1", "c1ccoc1", "c1ccsc1", "c1cc[nH]c1", "c1cnc[nH]1")
AROMATIC_PROBABILITY = 0.15
# Increments of bond order, per heavy atom, at the most.
MAX_UNSATURATION = 0.4
# The weight of a bond between two heteroatoms, relative to one with carbon.
HETEROATOM_BOND_WEIGHT = 0.06
# Each further heavy atom multiplies the probability of a size by this, since cost grows with size.
SIZE_DECAY = 0.9
MAX_PARTNER_HEAVY_ATOM_COUNT = 6
# Groups that are too strained or too reactive to be a typical reactant.
UNSTABLE_GROUPS = Chem.MolFromSmarts(
    "[$([F,Cl,Br,I]~[N,O,S,F,Cl,Br,I]),$([N,O,S](-[N,O,S])-[N,O,S]),$([B,Si,P]=,#*),"
    "$([R]#*),$([R](=*)=*),$(*(=*)=*=*),$([r3,r4;x3,x4]=*),$([r3]1=[r3][!#6]1),$(*1=**=*1),"
    "$([N,O,F,Cl,Br,I]-C#*),$([OH]-[CX4]-[F,Cl,Br,I])]"
)


class RandomMolecules(Struct, forbid_unknown_fields=True):
    """The `[random_molecules]` table of a chemistry file."""

    elements: Annotated[dict[str, Annotated[float, Meta(gt=0)]], Meta(min_length=1)]
    """The relative frequency of each element other than hydrogen."""
    min_heavy_atoms: HeavyAtomCount = 6
    max_heavy_atoms: HeavyAtomCount = MAX_HEAVY_ATOM_COUNT
    two_molecule_fraction: Fraction = 0.0
    radical_fraction: Fraction = 0.0
    cation_fraction: Fraction = 0.0

    def __post_init__(self) -> None:
        if unsupported := self.elements.keys() - VALENCES.keys():
            raise ValueError(f"element {min(unsupported)} is not one of {', '.join(VALENCES)}")
        if self.min_heavy_atoms > self.max_heavy_atoms:
            raise ValueError("min_heavy_atoms is greater than max_heavy_atoms")

    def sample_reactants(self, random: Random) -> Chem.Mol | None:
        """None if the sampled graph is not a stable molecule."""
        sizes = range(self.min_heavy_atoms, self.max_heavy_atoms + 1)
        (size,) = random.choices(sizes, [SIZE_DECAY**size for size in sizes])
        molecule_sizes = [size]
        if random.random() < self.two_molecule_fraction:
            partner_size = random.randint(1, min(size // 2, MAX_PARTNER_HEAVY_ATOM_COUNT))
            molecule_sizes = [size - partner_size, partner_size]
        molecules = [_build_molecule(size, self.elements, random) for size in molecule_sizes]
        if any(molecule is None for molecule in molecules):
            return None
        if (sample := random.random()) < self.radical_fraction + self.cation_fraction:
            _remove_hydrogen(random.choice(molecules), sample >= self.radical_fraction, random)
        reactants = parse_smiles(".".join(map(Chem.MolToSmiles, molecules)))
        is_unstable = reactants is None or reactants.HasSubstructMatch(UNSTABLE_GROUPS)
        return None if is_unstable else reactants


def _count_free_valences(atom: Chem.Atom) -> int:
    used = sum(int(bond.GetBondTypeAsDouble()) for bond in atom.GetBonds())
    return VALENCES[atom.GetSymbol()] - used


def _get_bond_weight(first: Chem.Atom, second: Chem.Atom) -> float:
    if not (_count_free_valences(first) and _count_free_valences(second)):
        return 0.0
    return 1.0 if "C" in (first.GetSymbol(), second.GetSymbol()) else HETEROATOM_BOND_WEIGHT


def _choose_index(weights: list[float], random: Random) -> int | None:
    return random.choices(range(len(weights)), weights)[0] if any(weights) else None


def _build_molecule(size: int, elements: dict[str, float], random: Random) -> Chem.RWMol | None:
    """A random tree of `size` heavy atoms, with random ring closures and multiple bonds."""

    def sample_atom() -> Chem.Atom:
        return Chem.Atom(random.choices(list(elements), list(elements.values()))[0])

    molecule = Chem.RWMol()
    if size > 6 and random.random() < AROMATIC_PROBABILITY:
        ring = Chem.MolFromSmiles(random.choice(AROMATIC_RINGS))
        if all(atom.GetSymbol() in elements for atom in ring.GetAtoms()):
            Chem.Kekulize(ring, clearAromaticFlags=True)
            molecule.InsertMol(ring)
            for atom in molecule.GetAtoms():
                atom.SetNumExplicitHs(0)
    while molecule.GetNumAtoms() < size:
        index = molecule.AddAtom(sample_atom())
        *others, atom = molecule.GetAtoms()
        if others:
            # Dividing by the degree favors chains over quaternary centers.
            weights = [_get_bond_weight(atom, a) / max(a.GetDegree(), 1) ** 1.5 for a in others]
            if (parent := _choose_index(weights, random)) is None:
                return None
            molecule.AddBond(parent, index, Chem.BondType.SINGLE)
    for _ in range(_choose_index(list(RING_COUNT_WEIGHTS), random) or 0):
        path_lengths = Chem.GetDistanceMatrix(molecule, force=True)
        pairs = list(combinations(molecule.GetAtoms(), 2))
        weights = [
            RING_SIZE_WEIGHTS.get(int(path_lengths[a.GetIdx(), b.GetIdx()]) + 1, 0.0)
            * _get_bond_weight(a, b)
            for a, b in pairs
        ]
        if (choice := _choose_index(weights, random)) is not None:
            molecule.AddBond(*(atom.GetIdx() for atom in pairs[choice]), Chem.BondType.SINGLE)
    for _ in range(random.randint(0, max(round(MAX_UNSATURATION * size), 1))):
        bonds = list(molecule.GetBonds())
        weights = [_get_unsaturation_weight(bond) for bond in bonds]
        if (choice := _choose_index(weights, random)) is not None:
            order = int(bonds[choice].GetBondTypeAsDouble())
            bonds[choice].SetBondType(Chem.BondType.values[order + 1])
    molecule.UpdatePropertyCache()
    return molecule


def _get_unsaturation_weight(bond: Chem.Bond) -> float:
    """Favors carbonyl groups, and disfavors triple and cumulated bonds."""
    atoms = bond.GetBeginAtom(), bond.GetEndAtom()
    if bond.GetBondType() == Chem.BondType.TRIPLE:
        return 0.0
    weight = _get_bond_weight(*atoms) * (3 if any(a.GetSymbol() == "O" for a in atoms) else 1)
    if any(b.GetBondType() != Chem.BondType.SINGLE for atom in atoms for b in atom.GetBonds()):
        return weight * (0.5 if bond.GetBondType() == Chem.BondType.DOUBLE else 0.05)
    return weight


def _remove_hydrogen(molecule: Chem.RWMol, as_hydride: bool, random: Random) -> None:
    """Makes a radical or, if `as_hydride`, a secondary or tertiary carbocation."""
    smarts = "[CX4;H1,H2]" if as_hydride else "[CX4,NX3,OX2;!H0]"
    if matches := molecule.GetSubstructMatches(Chem.MolFromSmarts(smarts)):
        atom = molecule.GetAtomWithIdx(random.choice(matches)[0])
        atom.SetNumExplicitHs(atom.GetTotalNumHs() - 1)
        atom.SetNoImplicit(True)
        atom.SetFormalCharge(int(as_hydride))
