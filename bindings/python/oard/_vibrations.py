"""Hessians and harmonic frequencies."""

from ctypes import byref, c_size_t
from typing import NamedTuple, Unpack

import numpy as np

from ._abi import Error, library
from ._conversion import Floats, set_array_field
from ._optimizer_options import OptimizationInput, OptimizerOptions, Start
from ._potential import CallbackScope, Potential


class Vibrations(NamedTuple):
    wavenumbers: Floats
    """(vibrations,), ascending, in 1/cm and negative where imaginary."""
    modes: Floats
    """(vibrations, atoms, 3): normalized Cartesian displacements."""
    hessian: Floats
    """(3 * atoms, 3 * atoms), in Hartree per squared length unit."""
    gradient_count: int


def compute_vibrations(
    start: Start,
    potential: "Potential | None" = None,
    *,
    is_central: bool = True,
    **options: Unpack[OptimizerOptions],
) -> Vibrations:
    """The harmonic vibrations at a geometry, with its isotopes and without `frozen_atoms`.

    The Hessian is the `hessian` option, or else comes from finite differences on `potential`: two
    gradients per vibration, or one if `is_central` is false.
    """
    inputs, gradient_count = OptimizationInput(start, "minimum", options), c_size_t()
    system, raw_options = byref(inputs.system), byref(inputs.options)
    atom_count = len(inputs.structure.numbers)
    if not inputs.options.hessian:
        hessian = np.empty((3 * atom_count, 3 * atom_count))
        with CallbackScope(inputs.unit, lambda: inputs.structure) as scope:
            arguments = system, scope.convert_potential(potential), raw_options, is_central
            try:
                library.oard_compute_hessian(
                    *arguments, hessian.size, hessian.ctypes.data, byref(gradient_count)
                )
            except Error as error:
                error.gradient_count = gradient_count.value
                raise
        set_array_field(inputs.options, "hessian", hessian)
    wavenumbers, modes = np.empty(3 * atom_count), np.empty((3 * atom_count, atom_count, 3))
    outputs, count = (wavenumbers.ctypes.data, modes.ctypes.data), c_size_t()
    library.oard_compute_normal_modes(system, raw_options, len(modes), *outputs, byref(count))
    return Vibrations(
        wavenumbers[: count.value],
        modes[: count.value],
        inputs.options.hessian_array,
        gradient_count.value,
    )
