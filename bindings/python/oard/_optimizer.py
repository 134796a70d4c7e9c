"""The reverse-communication optimizer."""

from ctypes import byref, c_int32, c_size_t, c_void_p, create_string_buffer
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _abi, _structs
from ._abi import OptimizerStatus, library
from ._conversion import Floats, Unit, convert_floats, get_unit_code
from ._optimizer_options import OptimizationInput, OptimizerOptions, Start, Target
from ._potential import CallbackScope, Potential
from ._structure import Structure


class Optimizer:
    """A search for a saddle or a minimum. Loop over `step`, or call `run`. It can be pickled."""

    status: OptimizerStatus
    coordinates: Floats
    """(atoms, 3): the geometry to evaluate next or, at the end, the last accepted one."""
    energy: float
    """At the last accepted geometry, in Hartree."""
    max_gradient: float
    """The largest gradient component there, in Hartree per length unit."""
    gradient_count: int
    message: str
    """Why it failed or stopped."""

    def __init__(
        self, start: Start, *, target: Target = "saddle", **options: Unpack[OptimizerOptions]
    ) -> None:
        inputs, optimizer = OptimizationInput(start, target, options), c_void_p()
        library.oard_create_optimizer(byref(inputs.system), byref(inputs.options), byref(optimizer))
        self._take_handle(optimizer, inputs.unit, inputs.structure)

    @classmethod
    def restore(
        cls, state: bytes, unit: Unit = "angstrom", structure: Structure | None = None
    ) -> Self:
        """From the result of `save`. An ASE calculator needs the `structure` of the start too."""
        restored, optimizer = cls.__new__(cls), c_void_p()
        content = bytes(memoryview(state))
        library.oard_restore_optimizer(content, len(content), get_unit_code(unit), byref(optimizer))
        restored._take_handle(optimizer, unit, structure)
        return restored

    def save(self) -> bytes:
        """The whole state, which `restore` and the C and Fortran interfaces read."""
        length = c_size_t()
        library.oard_save_optimizer(self._handle, 0, None, byref(length))
        buffer = create_string_buffer(length.value)
        library.oard_save_optimizer(self._handle, length, buffer, byref(length))
        return buffer.raw

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, (self.save(), self._unit, self._structure)

    @property
    def is_running(self) -> bool:
        """Whether it needs another gradient."""
        return self.status in (OptimizerStatus.RUNNING, OptimizerStatus.STOPPED)

    @property
    def is_converged(self) -> bool:
        return self.status == OptimizerStatus.CONVERGED

    def step(
        self, energy: float, gradient: ArrayLike | None, surrogate: "Potential | None" = None
    ) -> OptimizerStatus:
        """Takes the energy and the gradient at `coordinates`; None reports a failed calculation.

        With a cheaper `surrogate`, the next geometry is searched on that potential, corrected to
        the gradients so far.
        """
        shape = self._shape
        coordinates = convert_floats("coordinates", self.coordinates, shape)
        array = None if gradient is None else convert_floats("gradient", gradient, shape)
        try:
            with CallbackScope(self._unit, self._get_structure) as scope:
                library.oard_step_optimizer(
                    self._handle,
                    len(coordinates),
                    coordinates.ctypes.data,
                    energy,
                    None if array is None else array.ctypes.data,
                    scope.convert_potential(surrogate),
                    byref(c_int32()),
                )
        finally:
            self._read_progress()
        return self.status

    def run(self, potential: Potential, surrogate: "Potential | None" = None) -> Self:
        """Steps until the search ends. After an exception from `potential`, it can run again."""
        try:
            with CallbackScope(self._unit, self._get_structure) as scope:
                library.oard_run_optimizer(
                    self._handle,
                    scope.convert_potential(potential),
                    scope.convert_potential(surrogate),
                )
        finally:
            self._read_progress()
        return self

    def _take_handle(self, pointer: c_void_p, unit: Unit, structure: Structure | None) -> None:
        self._handle = _abi.Handle(pointer.value, library.oard_free_optimizer)
        self._unit, self._structure = unit, structure
        self._read_progress()

    def _get_structure(self) -> Structure:
        if self._structure is None:
            raise _abi.Error("an ASE calculator needs the structure argument of Optimizer.restore")
        return self._structure

    def _read_progress(self) -> None:
        progress = _structs.OptimizerProgress()
        library.oard_get_optimizer_progress(self._handle, byref(progress))
        self.status, self.message = OptimizerStatus(progress.status), progress.message.decode()
        self.energy, self.max_gradient = progress.energy, progress.max_gradient
        self.gradient_count, self._shape = progress.gradient_count, (progress.atoms, 3)
        self.coordinates = np.empty(self._shape)
        address = self.coordinates.ctypes.data
        library.oard_get_optimizer_coordinates(self._handle, progress.atoms, address)


def minimize(start: Start, potential: Potential, **options: Unpack[OptimizerOptions]) -> Optimizer:
    """Runs a minimization and returns its optimizer, converged or not."""
    return Optimizer(start, target="minimum", **options).run(potential)
