"""The contents of a chemistry file, and the sampling of proposals from it."""

import math
import re
from dataclasses import replace
from random import Random
from typing import Annotated

from msgspec import Meta, Struct, field
from rdkit import Chem

from .elements import COVALENT_RADII
from .enumeration import ENUMERATED, ENUMERATED_RANDOM, sample_bond_changes
from .errors import InputError
from .geometry import AtomPair, Coordinate
from .proposal import FollowUp, Proposal, build_bond_matrix, index_map_numbers, parse_smiles
from .random_molecules import Fraction, RandomMolecules

EACH_TEMPLATE = "each_template"
PLACEHOLDER = re.compile(r"\{(\w+)\}")
MAX_PLACEHOLDER_DEPTH = 20

Patterns = Annotated[list[str], Meta(min_length=1)]
LengthRatios = dict[str, Annotated[float, Meta(ge=0.8, le=2.5)]]
Angles = dict[str, Annotated[float, Meta(ge=-180, le=180)]]
Count = Annotated[int, Meta(ge=1)]


class Template(Struct, forbid_unknown_fields=True):
    """A `[templates.NAME]` table. The field names are the keys in docs/generating.md."""

    reactants: Patterns
    form: LengthRatios = field(default_factory=dict)
    cleave: LengthRatios = field(default_factory=dict)
    contacts: LengthRatios = field(default_factory=dict)
    straight: list[str] = field(default_factory=list)
    angles: Angles = field(default_factory=dict)
    conformers: Count = 1
    solvent: str | None = None
    multiplicity: Count | None = None
    competing_fraction: Fraction | None = None


class Chemistry(Struct, forbid_unknown_fields=True):
    quotas: dict[str, Count] = field(default_factory=dict)
    include: list[str] = field(default_factory=list)
    groups: dict[str, Patterns] = field(default_factory=dict)
    templates: dict[str, Template] = field(default_factory=dict)
    molecules: list[str] = field(default_factory=list)
    """SMILES patterns of reactants for enumerated bond changes."""
    random_molecules: RandomMolecules | None = None
    catalysts: list[str] = field(default_factory=list)
    conformer_search_fraction: Fraction = 0.0
    competing_fraction: Fraction = 0.0
    max_atoms: Count = 44

    def compute_targets(self, scale: float) -> dict[str, int]:
        """The quotas multiplied by `scale`, with `each_template` expanded."""
        quotas = dict(self.quotas)
        if template_quota := quotas.pop(EACH_TEMPLATE, 0):
            quotas = dict.fromkeys(self.templates, template_quota) | quotas
        return {name: math.ceil(scale * quota) for name, quota in quotas.items()}

    @property
    def mechanisms(self) -> list[str]:
        sources = {ENUMERATED: self.molecules, ENUMERATED_RANDOM: self.random_molecules}
        return [*self.templates, *(name for name, source in sources.items() if source)]

    def _sample_reactants(self, patterns: list[str], random: Random) -> Chem.Mol:
        smiles = random.choice(patterns)
        for _ in range(MAX_PLACEHOLDER_DEPTH):
            smiles, count = PLACEHOLDER.subn(lambda m: random.choice(self.groups[m[1]]), smiles)
            if not count:
                break
        molecule = parse_smiles(smiles)
        if molecule is None:
            raise InputError(f"{smiles} is not valid SMILES")
        if unknown := {atom.GetSymbol() for atom in molecule.GetAtoms()} - set(COVALENT_RADII):
            raise InputError(
                f"{smiles} contains {min(unknown)}; the supported elements are H to Rn"
            )
        return molecule

    def sample_proposal(self, mechanism: str, random: Random) -> Proposal | None:
        """None if the sample is unusable, for example with more than `max_atoms` atoms."""
        template = self.templates.get(mechanism)
        if mechanism == ENUMERATED_RANDOM and self.random_molecules:
            reactants = self.random_molecules.sample_reactants(random)
        else:
            patterns = template.reactants if template else self.molecules
            reactants = self._sample_reactants(patterns, random)
        if reactants is None or reactants.GetNumAtoms() > self.max_atoms:
            return None
        if template:
            proposal: Proposal | None = _apply_template(mechanism, template, reactants)
        else:
            proposal = sample_bond_changes(mechanism, reactants, random)
        return proposal and self._sample_follow_up(proposal, template, random)

    def _sample_follow_up(
        self, proposal: Proposal, template: Template | None, random: Random
    ) -> Proposal:
        competing_fraction = self.competing_fraction
        if template and template.competing_fraction is not None:
            competing_fraction = template.competing_fraction
        sample = random.random()
        if proposal.angles:
            return proposal
        if sample < competing_fraction and not proposal.step.has_metal:
            follow_up = FollowUp.COMPETING_MECHANISMS
            return replace(proposal, follow_up=follow_up, catalysts=tuple(self.catalysts))
        if sample >= 1 - self.conformer_search_fraction:
            return replace(proposal, follow_up=FollowUp.CONFORMERS)
        return proposal


def _apply_template(name: str, template: Template, reactants: Chem.Mol) -> Proposal:
    indices = {str(number): index for number, index in index_map_numbers(reactants).items()}

    def parse_atoms(text: str, *allowed_counts: int) -> Coordinate:
        atoms = tuple(indices[number] for number in text.split("-") if number in indices)
        if len(set(atoms)) != text.count("-") + 1 or len(atoms) not in allowed_counts:
            counts, smiles = " or ".join(map(str, allowed_counts)), Chem.MolToSmiles(reactants)
            raise InputError(f'"{text}" does not name {counts} numbered atoms of {smiles}')
        return atoms

    def parse_pair(text: str) -> AtomPair:
        i, j = sorted(parse_atoms(text, 2))
        return i, j

    graph = build_bond_matrix(reactants)
    for text in template.form:
        if graph[parse_pair(text)]:
            raise InputError(f"template {name} cannot form bond {text}: the reactants have it")
    for text in template.cleave:
        if not graph[parse_pair(text)]:
            raise InputError(f"template {name} cannot cleave bond {text}: the reactants lack it")
    proposal = Proposal(
        name,
        reactants,
        {parse_pair(text): ratio for text, ratio in (template.form | template.cleave).items()},
        {parse_pair(text): ratio for text, ratio in template.contacts.items()},
        tuple(parse_atoms(text, 3) for text in template.straight),
        {parse_atoms(text, 3, 4): angle for text, angle in template.angles.items()},
        template.conformers,
        template.solvent,
        template.multiplicity,
    )
    if template.multiplicity:
        lowest = replace(proposal, multiplicity=None).step.system.multiplicity
        if (template.multiplicity - lowest) % 2:
            smiles = Chem.MolToSmiles(reactants)
            raise InputError(f"multiplicity {template.multiplicity} is impossible for {smiles}")
    return proposal
