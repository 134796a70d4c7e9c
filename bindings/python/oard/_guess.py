"""A transition-state guess, with its mode, endpoints, path and Hessian."""

import copy
from ctypes import byref, c_char_p, c_double, c_int32, c_size_t
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import _abi
from ._abi import library
from ._ase import convert_to_atoms
from ._conversion import Floats, Integers, Unit, check_integer, copy_bonds
from ._reaction import Reaction
from ._structure import Structure

if TYPE_CHECKING:
    from ase import Atoms


class Path(NamedTuple):
    images: Floats
    """(images, atoms, 3)"""
    ts_image: int
    """The index of the guess in `images`."""


class Barrier(NamedTuple):
    height: float
    """The estimated energy above the reactant, in kcal/mol."""
    uncertainty: float
    """Its expected absolute error, in kcal/mol."""


class ReactionContext:
    """The atoms, unit and electronic state that the results for one reaction share."""

    def __init__(self, template: Structure, unit: Unit, reaction: Reaction | None = None) -> None:
        """The state is that of `reaction`, resolved on first use, or else that of `template`."""
        self.template, self.unit, self._reaction = template, unit, reaction

    @classmethod
    def from_reaction(cls, reaction: Reaction) -> "ReactionContext":
        """It copies the reaction, which the caller may change later."""
        snapshot = copy.copy(reaction)
        snapshot.reactant = reaction.reactant.with_coordinates(reaction.reactant.coordinates)
        snapshot.product = reaction.product.with_coordinates(reaction.product.coordinates)
        return cls(snapshot.reactant, reaction.unit, snapshot)

    def create_structure(self, coordinates: Floats) -> Structure:
        source = self._reaction or self.template
        return Structure(
            self.template.numbers,
            coordinates,
            charge=source.charge,
            multiplicity=source.multiplicity,
            mass_numbers=self.template.mass_numbers,
        )


class Guess:
    """Geometries have shape (atoms, 3), in the reaction's unit and the reactant's atom order."""

    numbers: Integers
    coordinates: Floats
    unit: Unit
    confidence: float
    """The probability of lying within a per-atom RMSD of 0.346 Å of the true transition state."""
    barrier: Barrier | None
    """None for a reaction outside the estimate's calibration."""
    mapping: Integers
    """The product atom index of each reactant atom."""
    mapping_given: bool
    """Whether the bond changes are those of the input atom order, and not from a search."""
    broken: list[tuple[int, int]]
    formed: list[tuple[int, int]]
    notes: _abi.Note
    messages: list[str]
    """One for each note."""

    def __init__(self, handle: _abi.Handle, index: int, context: ReactionContext) -> None:
        self._handle, self._index, self._context = handle, index, context
        self.numbers, self.unit = context.template.numbers.copy(), context.unit
        self._atom_count = atom_count = len(self.numbers)
        confidence, given, codes, text = c_double(), c_int32(), c_int32(), c_char_p()
        self.coordinates, self.mapping = np.empty((atom_count, 3)), np.empty(atom_count, np.int32)
        library.oard_guess_coordinates(handle, index, atom_count, self.coordinates.ctypes.data)
        library.oard_guess_confidence(handle, index, byref(confidence))
        library.oard_guess_mapping(
            handle, index, atom_count, self.mapping.ctypes.data, byref(given)
        )
        library.oard_guess_notes(handle, index, byref(codes), byref(text))
        self.confidence, self.mapping_given = confidence.value, bool(given)
        height, uncertainty = c_double(), c_double()
        library.oard_guess_barrier(handle, index, byref(height), byref(uncertainty))
        self.barrier = Barrier(height.value, uncertainty.value) if uncertainty else None
        self.notes = _abi.Note(codes.value)
        self.messages = (text.value or b"").decode().splitlines()
        self.broken, self.formed = self._read_bonds(_abi.BROKEN), self._read_bonds(_abi.FORMED)

    def __repr__(self) -> str:
        return (
            f"Guess(confidence={self.confidence:.2f}, broken={self.broken}, formed={self.formed})"
        )

    def mode(self) -> Floats:
        """Each atom's displacement toward the product, normalized and not mass-weighted."""
        mode = np.empty((self._atom_count, 3))
        library.oard_guess_mode(self._handle, self._index, len(mode), mode.ctypes.data)
        return mode

    def ends(self) -> tuple[Floats, Floats]:
        """The reactant and the product, assembled around the guess and superimposed on it."""
        reactant, product = np.empty((2, self._atom_count, 3))
        addresses = reactant.ctypes.data, product.ctypes.data
        library.oard_guess_ends(self._handle, self._index, self._atom_count, *addresses)
        return reactant, product

    def path(self, images: int) -> Path:
        """An interpolation of 3 or more images from the reactant via the guess to the product."""
        path = np.empty((check_integer("images", images, range(2**31)), self._atom_count, 3))
        ts_image = c_size_t()
        library.oard_guess_path(
            self._handle, self._index, len(path), path.size // 3, path.ctypes.data, byref(ts_image)
        )
        return Path(path, ts_image.value)

    def hessian(self) -> Floats:
        """An approximate Hessian with one negative eigenvalue, along the mode.

        Its shape is (3 * atoms, 3 * atoms), in Hartree per squared length unit.
        """
        hessian = np.empty((3 * self._atom_count, 3 * self._atom_count))
        library.oard_get_guess_hessian(self._handle, self._index, hessian.size, hessian.ctypes.data)
        return hessian

    def to_structure(self, coordinates: Floats | None = None) -> Structure:
        """The guess, or other coordinates, with the reaction's charge, spin and isotopes."""
        return self._context.create_structure(
            self.coordinates if coordinates is None else coordinates
        )

    def to_atoms(self, coordinates: Floats | None = None) -> "Atoms":
        """`to_structure` as ASE Atoms in Å."""
        atoms = convert_to_atoms(self.to_structure(coordinates), self.unit)
        if coordinates is None:
            atoms.info["confidence"] = self.confidence
        return atoms

    def _read_bonds(self, kind: int) -> list[tuple[int, int]]:
        count = c_size_t()
        library.oard_guess_bonds(self._handle, self._index, kind, 0, None, byref(count))
        bonds = np.empty((count.value, 2), np.int32)
        address = bonds.ctypes.data
        library.oard_guess_bonds(self._handle, self._index, kind, count, address, byref(count))
        return copy_bonds(address, count.value)


def take_guesses(address: int | None, context: ReactionContext) -> list[Guess]:
    """Takes ownership of the handle at `address`, even if this raises."""
    handle, count = _abi.Handle(address, library.oard_guesses_free), c_size_t()
    library.oard_guesses_count(handle, byref(count))
    return [Guess(handle, index, context) for index in range(count.value)]
