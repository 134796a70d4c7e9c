"""The result of a search for confirmed saddles."""

from ctypes import c_void_p
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from . import _abi, _structs
from ._ase import convert_to_atoms
from ._conversion import Floats, Unit, copy_bonds, copy_floats
from ._guess import Path, ReactionContext
from ._structure import Structure

if TYPE_CHECKING:
    from ase import Atoms


@dataclass(frozen=True, eq=False)
class ConfirmedSaddle:
    """A first-order saddle whose downhill paths end at the reactant and the product.

    Geometries have shape (atoms, 3), in `unit` and the reactant's atom order.
    """

    structure: Structure = field(repr=False)
    """Its geometry, with the reaction's charge, multiplicity and isotopes."""
    unit: Unit = field(repr=False)
    energy: float
    """In Hartree."""
    barrier: float
    """In kcal/mol, above `reactant`."""
    reverse_barrier: float
    """In kcal/mol, above `product`."""
    imaginary_wavenumber: float
    """The magnitude of the imaginary frequency, in 1/cm."""
    mode: Floats = field(repr=False)
    """The imaginary mode as a normalized Cartesian displacement toward the product."""
    reactant: Floats = field(repr=False)
    """The minimum at the reactant end of the path."""
    product: Floats = field(repr=False)
    path: Path = field(repr=False)
    """The intrinsic reaction coordinate from `reactant` to `product`."""
    path_energies: Floats = field(repr=False)
    broken: list[tuple[int, int]]
    formed: list[tuple[int, int]]
    guess_index: int | None
    """The guess that led to it, or None if it came from another starting geometry."""
    source: str
    """Its starting geometry in words."""

    @property
    def coordinates(self) -> Floats:
        return self.structure.coordinates

    def to_atoms(self, coordinates: Floats | None = None) -> "Atoms":
        """The saddle, or other coordinates, as ASE Atoms in Å."""
        positions = self.coordinates if coordinates is None else coordinates
        return convert_to_atoms(self.structure.with_coordinates(positions), self.unit)


@dataclass(frozen=True, eq=False)
class Intermediate:
    """A minimum between the reactant and the product."""

    coordinates: Floats = field(repr=False)
    energy: float
    """In Hartree."""
    description: str


@dataclass(frozen=True, eq=False)
class SearchResult:
    """It can be pickled."""

    saddles: list[ConfirmedSaddle]
    """Lowest first; empty if none was confirmed."""
    intermediates: list[Intermediate]
    gradient_count: int
    screening_gradient_count: int
    was_stopped: bool
    """Whether `StopSearch` or `max_gradients` ended the search early."""
    notes: _abi.Note
    messages: list[str]
    """One for each note."""
    attempts: list[str]
    """The starting geometry and the outcome of each attempt."""
    failure: str | None
    """Why no saddle was confirmed."""


def _copy_saddle(address: int, atom_count: int, context: ReactionContext) -> ConfirmedSaddle:
    raw = _structs.ConfirmedSaddle.from_address(address)
    return ConfirmedSaddle(
        context.create_structure(copy_floats(raw.coordinates, atom_count, 3)),
        context.unit,
        raw.energy,
        raw.barrier,
        raw.reverse_barrier,
        raw.imaginary_wavenumber,
        copy_floats(raw.mode, atom_count, 3),
        copy_floats(raw.reactant, atom_count, 3),
        copy_floats(raw.product, atom_count, 3),
        Path(copy_floats(raw.path, raw.point_count, atom_count, 3), raw.ts_image),
        copy_floats(raw.path_energies, raw.point_count),
        copy_bonds(raw.broken, raw.broken_count),
        copy_bonds(raw.formed, raw.formed_count),
        raw.guess_index if raw.guess_index >= 0 else None,
        raw.source.decode(),
    )


def _copy_intermediate(address: int, atom_count: int) -> Intermediate:
    raw = _structs.Intermediate.from_address(address)
    coordinates = copy_floats(raw.coordinates, atom_count, 3)
    return Intermediate(coordinates, raw.energy, raw.description.decode())


def take_search_result(address: int | None, context: ReactionContext) -> SearchResult:
    """Copies the result at `address`, and frees it."""
    handle = _abi.Handle(address, _abi.library.oard_free_search_result)
    raw = _structs.SearchResult.from_address(handle.address)
    saddles = (c_void_p * raw.saddle_count).from_address(raw.saddles)
    intermediates = (c_void_p * raw.intermediate_count).from_address(raw.intermediates)
    return SearchResult(
        [_copy_saddle(item, raw.atoms, context) for item in saddles],
        [_copy_intermediate(item, raw.atoms) for item in intermediates],
        raw.gradient_count,
        raw.screening_gradient_count,
        bool(raw.was_stopped),
        _abi.Note(raw.note_codes),
        raw.notes.decode().splitlines(),
        raw.attempts.decode().splitlines(),
        raw.failure.decode() or None,
    )
