"""The elementary step to search for, and the molecule from which its TS is embedded."""

from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np
from rdkit import Chem

from .bonding import find_metals
from .elements import TRANSITION_METALS
from .geometry import (
    AtomPair,
    BondMatrix,
    Coordinate,
    FloatArray,
    compute_radius_sums,
    list_bonds,
    set_bonds,
)
from .keys import compute_reaction_key
from .potential import System, compute_lowest_multiplicity

# A bond from a metal to the first atom of one of these patterns stands for bonds to all its atoms.
HAPTIC_PATTERNS = [
    Chem.MolFromSmarts(smarts) for smarts in ("C1C=CC=C1", "[c;$(*->*)]1ccccc1", "[C;$(*->*)]=,#C")
]


class FollowUp(Enum):
    """What is searched once the first saddle of a proposal is verified."""

    NONE = auto()
    CONFORMERS = auto()
    COMPETING_MECHANISMS = auto()


@dataclass(frozen=True)
class Step:
    """An elementary step, without a geometry."""

    mechanism: str
    system: System
    reactant_graph: BondMatrix
    product_graph: BondMatrix
    angles: dict[Coordinate, float] = field(default_factory=dict)
    """For a step that changes no bond: the angles and torsions at the TS, in degrees."""

    @cached_property
    def changing_bonds(self) -> list[AtomPair]:
        return list_bonds(self.reactant_graph ^ self.product_graph)

    @cached_property
    def centers(self) -> list[int]:
        """The inner atoms of `angles`."""
        return sorted({atom for atoms in self.angles for atom in atoms[1:-1]})

    @cached_property
    def has_metal(self) -> bool:
        return bool(find_metals(self.system.symbols).any())

    @cached_property
    def key(self) -> str:
        graphs = self.reactant_graph, self.product_graph
        return compute_reaction_key(self.system.symbols, *graphs, self.system.charge, self.centers)


@dataclass(frozen=True)
class Proposal:
    mechanism: str
    reactants: Chem.Mol
    """With every hydrogen as an explicit atom."""
    length_ratios: dict[AtomPair, float]
    """The expected TS length of each changing bond, divided by the summed covalent radii."""
    contact_ratios: dict[AtomPair, float] = field(default_factory=dict)
    """The same for pairs that are close at the TS and whose bonding does not change."""
    linear_angles: tuple[Coordinate, ...] = ()
    """The angles that are near 180° at the TS."""
    angles: dict[Coordinate, float] = field(default_factory=dict)
    seed_count: int = 1
    solvent: str | None = None
    multiplicity: int | None = None
    """None for the lowest possible."""
    follow_up: FollowUp = FollowUp.NONE
    catalysts: tuple[str, ...] = ()
    """SMILES of the proton relays to try among the competing mechanisms."""
    stereo_reference: FloatArray | None = None
    """A geometry of the reactant stereoisomer to embed; None for any."""

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        return tuple(atom.GetSymbol() for atom in self.reactants.GetAtoms())

    @cached_property
    def step(self) -> Step:
        charge = int(Chem.GetFormalCharge(self.reactants))
        multiplicity = self.multiplicity or compute_lowest_multiplicity(self.symbols, charge)
        system = System(self.symbols, charge, multiplicity, self.solvent)
        reactant = build_bond_matrix(self.reactants)
        product = reactant ^ set_bonds(np.zeros_like(reactant), self.length_ratios)
        return Step(self.mechanism, system, reactant, product, self.angles)

    @cached_property
    def lengths(self) -> dict[AtomPair, float]:
        """The expected TS distances in Å, of the changing bonds and the contacts."""
        radius_sums, ratios = compute_radius_sums(self.symbols), self.length_ratios
        return {p: r * float(radius_sums[p]) for p, r in (ratios | self.contact_ratios).items()}

    @property
    def constraints(self) -> dict[Coordinate, float]:
        """The coordinates that are held while a seed is relaxed."""
        return dict([*self.lengths.items(), *self.angles.items()])


def build_bond_matrix(molecule: Chem.Mol) -> BondMatrix:
    """The adjacency matrix, with each π ligand bonded to its metal through all its atoms."""
    graph = np.array(Chem.GetAdjacencyMatrix(molecule), dtype=bool)
    graph |= graph.T
    symbols = [atom.GetSymbol() for atom in molecule.GetAtoms()]
    if TRANSITION_METALS.isdisjoint(symbols):
        return graph
    is_metal = find_metals(symbols)
    haptic_bonds = [
        (metal, atom)
        for pattern in HAPTIC_PATTERNS
        for atoms in molecule.GetSubstructMatches(pattern)
        for metal in np.flatnonzero(graph[atoms[0]] & is_metal).tolist()
        for atom in atoms
    ]
    return set_bonds(graph, haptic_bonds)


def parse_smiles(smiles: str) -> Chem.Mol | None:
    """Keeps the explicit hydrogens, which may have map numbers, and adds the implicit ones."""
    parameters = Chem.SmilesParserParams()
    parameters.removeHs = False
    molecule = Chem.MolFromSmiles(smiles, parameters)
    return None if molecule is None else Chem.AddHs(molecule)


def index_map_numbers(molecule: Chem.Mol) -> dict[int, int]:
    """The atom index of each SMILES map number."""
    return {a.GetAtomMapNum(): a.GetIdx() for a in molecule.GetAtoms() if a.GetAtomMapNum()}
