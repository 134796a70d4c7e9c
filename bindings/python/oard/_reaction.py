"""A reactant and a product, from arrays, ASE or a reaction SMILES."""

from ctypes import byref, c_int32
from typing import Self

from . import _structs
from ._abi import library
from ._ase import StructureLike, convert_to_structure
from ._conversion import Unit, get_unit_code
from ._options import MappingName
from ._structure import convert_state, view_annotations, view_structure


class Reaction:
    """Two endpoints with the same atoms, in any order. `unit` applies to every input and output.

    `charge` and `multiplicity` override what the endpoints state. `mapping` is the default of calls
    that give none.
    """

    def __init__(
        self,
        reactant: StructureLike,
        product: StructureLike,
        *,
        charge: int | None = None,
        multiplicity: int | None = None,
        unit: Unit = "angstrom",
        mapping: MappingName = "auto",
    ) -> None:
        self.reactant = convert_to_structure(reactant, unit, charge, multiplicity)
        self.product = convert_to_structure(product, unit, charge, multiplicity)
        self._charge, self._multiplicity = charge, multiplicity
        self.unit, self.mapping = unit, mapping

    @classmethod
    def from_smiles(cls, smiles: str, *, multiplicity: int | None = None, seed: int = 0) -> Self:
        """From `reactants>>products`, with all heavy atoms mapped or none. It needs RDKit."""
        from ._smiles import embed_reaction

        reactant, product, is_mapped = embed_reaction(smiles, seed)
        mapping: MappingName = "auto" if is_mapped else "search"
        return cls(reactant, product, multiplicity=multiplicity, mapping=mapping)

    @property
    def charge(self) -> int:
        """The total charge that oard uses. Assign to it to override the endpoints."""
        return self.resolve_state()[0]

    @charge.setter
    def charge(self, value: int | None) -> None:
        self._charge = value

    @property
    def multiplicity(self) -> int:
        """The multiplicity that oard uses. Assign to it to override the endpoints."""
        return self.resolve_state()[1]

    @multiplicity.setter
    def multiplicity(self, value: int | None) -> None:
        self._multiplicity = value

    def resolve_state(self) -> tuple[int, int]:
        """The charge and the multiplicity. It raises an `Error` if the reaction is invalid."""
        charge, multiplicity = c_int32(), c_int32()
        library.oard_resolve_state(
            byref(view_reaction(self)),
            byref(view_reaction_annotations(self)),
            byref(charge),
            byref(multiplicity),
        )
        return charge.value, multiplicity.value


def view_reaction(reaction: Reaction) -> _structs.Reaction:
    overrides = convert_state(reaction._charge, reaction._multiplicity)
    return _structs.Reaction(
        view_structure(reaction.reactant),
        view_structure(reaction.product),
        get_unit_code(reaction.unit),
        overrides.charge,
        overrides.multiplicity,
    )


def view_reaction_annotations(reaction: Reaction) -> _structs.ReactionAnnotations:
    return _structs.ReactionAnnotations(
        view_annotations(reaction.reactant),
        view_annotations(reaction.product),
        reaction._charge is not None,
    )
