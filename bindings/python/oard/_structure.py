"""One geometry with its stated charge, spin and isotopes."""

import os
from ctypes import byref, c_int32, c_void_p

import numpy as np
from numpy.typing import ArrayLike

from . import _abi, _structs
from ._abi import library
from ._conversion import (
    Floats,
    Integers,
    Unit,
    check_integer,
    check_string,
    convert_floats,
    convert_integers,
    copy_floats,
    copy_integers,
    get_unit_code,
)


class Structure:
    """Atomic numbers, (atoms,), and coordinates, (atoms, 3). It copies its arrays.

    `charge` and `multiplicity` are None where they are not stated. `mass_numbers`, (atoms,), labels
    isotopes, with 0 for an unlabeled atom.
    """

    def __init__(
        self,
        numbers: ArrayLike,
        coordinates: ArrayLike,
        *,
        charge: int | None = None,
        multiplicity: int | None = None,
        mass_numbers: ArrayLike | None = None,
    ) -> None:
        self._numbers = convert_atomic_numbers(numbers)
        self._coordinates = convert_floats("coordinates", coordinates, (len(self._numbers), 3))
        self.charge, self.multiplicity = charge, multiplicity
        self._mass_numbers: Integers | None = None
        self._molecule_states: bytes | None = None
        if mass_numbers is not None:
            self._mass_numbers = convert_integers("mass_numbers", mass_numbers, "mass numbers")
            if self._mass_numbers.shape != self._numbers.shape:
                raise _abi.Error(f"mass_numbers must have {len(self._numbers)} entries")

    @property
    def numbers(self) -> Integers:
        return self._numbers

    @property
    def coordinates(self) -> Floats:
        return self._coordinates

    @property
    def mass_numbers(self) -> Integers | None:
        return self._mass_numbers

    def with_coordinates(self, coordinates: ArrayLike) -> "Structure":
        """A copy with other coordinates, and the same atoms, charge, spin and isotopes."""
        copy = Structure(
            self.numbers,
            coordinates,
            charge=self.charge,
            multiplicity=self.multiplicity,
            mass_numbers=self.mass_numbers,
        )
        copy._molecule_states = self._molecule_states
        return copy

    def resolve_state(self, unit: Unit = "angstrom") -> tuple[int, int]:
        """The charge and the multiplicity that oard uses for this geometry."""
        charge, multiplicity = c_int32(), c_int32()
        system = view_system(self, unit)
        library.oard_resolve_system_state(byref(system), byref(charge), byref(multiplicity))
        return charge.value, multiplicity.value

    def get_masses(self, unit: Unit = "angstrom") -> Floats:
        """In daltons, (atoms,): that of the isotope, or else the standard atomic weight."""
        masses = np.empty(len(self.numbers))
        library.oard_get_masses(byref(view_system(self, unit)), len(masses), masses.ctypes.data)
        return masses


def read_structure(
    path: str | os.PathLike[str],
    unit: Unit = "angstrom",
    *,
    charge: int | None = None,
    multiplicity: int | None = None,
) -> Structure:
    """Reads a file of one geometry, with coordinates in `unit`.

    `charge` and `multiplicity` replace the values that the file states.
    """
    overrides, system = convert_state(charge, multiplicity), c_void_p()
    encoded_path = check_string("path", os.fsencode(path))
    library.oard_read_structure(encoded_path, get_unit_code(unit), byref(overrides), byref(system))
    return _take_system(system)


def parse_structure(
    name: str, text: str, charge: int | None = None, multiplicity: int | None = None
) -> Structure:
    """`read_structure` for the content of a file called `name`, with coordinates in Å."""
    overrides, system, content = convert_state(charge, multiplicity), c_void_p(), text.encode()
    unit = get_unit_code("angstrom")
    library.oard_parse_structure(
        name.encode(), content, len(content), unit, byref(overrides), byref(system)
    )
    return _take_system(system)


def _take_system(pointer: c_void_p) -> Structure:
    """Copies a system from the library, and frees it."""
    handle = _abi.Handle(pointer.value, library.oard_free_system)
    system = _structs.System.from_address(handle.address)
    atom_count, annotations = system.structure.atoms, system.annotations
    structure = Structure(
        copy_integers(system.structure.numbers, atom_count),
        copy_floats(system.structure.coordinates, atom_count, 3),
        charge=annotations.state.charge if annotations.state.has_charge else None,
        multiplicity=annotations.state.multiplicity or None,
    )
    if annotations.mass_numbers:
        structure._mass_numbers = copy_integers(annotations.mass_numbers, atom_count)
    structure._molecule_states = annotations.molecule_states
    return structure


def convert_atomic_numbers(numbers: ArrayLike) -> Integers:
    return convert_integers("numbers", numbers, "atomic numbers, such as [1, 6, 7]")


def convert_state(charge: int | None, multiplicity: int | None) -> _structs.State:
    return _structs.State(
        check_integer("charge", charge or 0),
        charge is not None,
        check_integer("multiplicity", multiplicity or 0),
    )


def view_structure(structure: Structure) -> _structs.Structure:
    """The result points into `structure`, which must outlive it, as with every view."""
    numbers, coordinates = structure.numbers, structure.coordinates
    return _structs.Structure(len(numbers), numbers.ctypes.data, coordinates.ctypes.data)


def view_annotations(structure: Structure) -> _structs.Annotations:
    return _structs.Annotations(
        convert_state(structure.charge, structure.multiplicity),
        None if structure.mass_numbers is None else structure.mass_numbers.ctypes.data,
        structure._molecule_states,
    )


def view_system(structure: Structure, unit: Unit) -> _structs.System:
    return _structs.System(
        view_structure(structure), get_unit_code(unit), view_annotations(structure)
    )
