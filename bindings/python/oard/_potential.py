"""Energy surfaces: a Python function, an ASE calculator, or the built-in xTB."""

import ctypes
import threading
from collections.abc import Callable, Generator
from ctypes import byref, c_double, c_void_p
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _abi, _structs
from ._abi import CallbackStatus, library
from ._ase import StructureLike, convert_to_atoms, convert_to_structure
from ._conversion import (
    ANGSTROM_PER_UNIT,
    Floats,
    Unit,
    check_string,
    convert_floats,
    copy_floats,
    get_unit_code,
)
from ._structure import Structure, view_system

if TYPE_CHECKING:
    from ase.calculators.calculator import BaseCalculator

GradientFunction: TypeAlias = Callable[[Floats], tuple[float, ArrayLike]]
Potential: TypeAlias = "Xtb | BaseCalculator | GradientFunction"
"""A function takes coordinates, (atoms, 3), and returns the energy in Hartree and the gradient,
(atoms, 3), in Hartree per length unit. If it has a `reset_guess()` method, that is called before
a geometry that is unrelated to the last."""


class PotentialFailure(Exception):
    """A potential raises it if it has no energy at a geometry. oard then tries a shorter step."""


class StopSearch(Exception):
    """A potential raises it to end the search, which returns what it has."""


class Xtb:
    """GFN2-xTB for the atoms, charge and spin of `structure`, from tblite or libxtb.

    Searches evaluate it inside the library. It keeps its last wavefunction, and serves one call at
    a time. `unit` is that of `structure` and of direct calls.
    """

    def __init__(
        self, structure: StructureLike, *, solvent: str | None = None, unit: Unit = "angstrom"
    ) -> None:
        structure, xtb = convert_to_structure(structure, unit), c_void_p()
        encoded_solvent = None if solvent is None else check_string("solvent", solvent.encode())
        library.oard_create_xtb(byref(view_system(structure, unit)), encoded_solvent, byref(xtb))
        self._handle = _abi.Handle(xtb.value, library.oard_free_xtb)
        self._shape, self._unit = structure.coordinates.shape, unit

    def __call__(self, coordinates: ArrayLike) -> tuple[float, Floats]:
        """The energy in Hartree, and the gradient in Hartree per length unit."""
        positions = convert_floats("coordinates", coordinates, self._shape)
        energy, gradient = c_double(), np.empty(self._shape)
        library.oard_evaluate_xtb(
            self._handle,
            get_unit_code(self._unit),
            len(positions),
            positions.ctypes.data,
            byref(energy),
            gradient.ctypes.data,
        )
        return energy.value, gradient


def _wrap_calculator(
    calculator: "BaseCalculator", structure: Structure, unit: Unit
) -> GradientFunction:
    from ase.calculators.calculator import CalculationFailed
    from ase.units import Hartree

    atoms, angstrom_per_unit = convert_to_atoms(structure, unit), ANGSTROM_PER_UNIT[unit]
    # Machine-learned potentials read the multiplicity under these keys.
    atoms.info["spin"] = atoms.info["mult"] = atoms.info["multiplicity"]
    atoms.calc = calculator

    def compute_gradient(coordinates: Floats) -> tuple[float, Floats]:
        atoms.positions = angstrom_per_unit * coordinates
        try:
            # Forces come first, since that calculation also gives the energy.
            gradient = -atoms.get_forces() * (angstrom_per_unit / Hartree)
            return atoms.get_potential_energy() / Hartree, gradient
        except CalculationFailed as error:
            raise PotentialFailure from error

    return compute_gradient


class CallbackScope:
    """Adapts potentials for one library call, and reraises an exception from them afterwards."""

    def __init__(self, unit: Unit, get_structure: Callable[[], Structure]) -> None:
        """`get_structure` gives an ASE calculator its atoms and electronic state."""
        self._unit, self._get_structure = unit, get_structure
        self._exception: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, value: object, traceback: TracebackType | None
    ) -> None:
        exception, self._exception = self._exception, None
        if exception is not None:
            raise exception from exception.__cause__

    def convert_potential(self, potential: "Potential | None") -> Any:
        """A pointer to an `oard_potential`, or None for None."""
        return None if potential is None else byref(self.create_struct(potential))

    def create_struct(self, potential: "Potential | None") -> _structs.Potential:
        raw = _structs.Potential()
        if isinstance(potential, Xtb):
            raw.xtb = potential._handle.address
        elif hasattr(potential, "get_forces"):
            calculator = cast("BaseCalculator", potential)
            function = _wrap_calculator(calculator, self._get_structure(), self._unit)
            raw.callback = self._create_callback(function)
        elif callable(potential):
            raw.callback = self._create_callback(potential)
        elif potential is not None:
            name = type(potential).__name__
            raise TypeError(f"expected an oard.Xtb, an ASE calculator or a function, not {name}")
        if hasattr(potential, "reset_guess"):
            raw.reset_guess = _structs.ResetCallback(
                self._guard_action(cast(Any, potential).reset_guess)
            )
        # Python handles signals only on the main thread, and only while Python code runs there.
        if raw.callback or threading.current_thread() is threading.main_thread():
            raw.should_stop = _structs.StopCallback(self._guard_action(lambda: None))
        return raw

    def _guard_action(self, action: Callable[[], object]) -> Callable[[None], bool]:
        """A callback that runs `action`, and returns whether an exception is pending.

        It is a generator's `send`, which resumes inside the `try`. A function would raise a pending
        KeyboardInterrupt on entry, before its `try`, where ctypes would discard it.
        """

        def run_repeatedly() -> Generator[bool, None, None]:
            while True:
                try:
                    while True:
                        yield self._exception is not None
                        action()
                except GeneratorExit:
                    return
                except BaseException as exception:
                    self._exception = self._exception or exception

        generator = run_repeatedly()
        next(generator)
        return generator.send

    def _create_callback(self, function: GradientFunction) -> Any:
        def callback(
            _: int | None, atom_count: int, coordinates: int, energy: int, gradient: int
        ) -> int:
            try:
                value, derivatives = function(copy_floats(coordinates, atom_count, 3))
                array = convert_floats("the potential's gradient", derivatives, (atom_count, 3))
                c_double.from_address(energy).value = float(value)
                ctypes.memmove(gradient, array.ctypes.data, array.nbytes)
            except PotentialFailure:
                return CallbackStatus.FAILED
            except StopSearch:
                return CallbackStatus.STOP
            except BaseException as exception:
                self._exception = exception
                return CallbackStatus.STOP
            return CallbackStatus.OK

        return _structs.GradientCallback(callback)
