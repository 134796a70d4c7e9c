"""A verified saddle from a starting geometry, and its intrinsic reaction coordinate (IRC)."""

from ctypes import byref, c_size_t, c_void_p, sizeof
from typing import Any, Literal, NamedTuple, Unpack

from . import _abi, _structs
from ._abi import library
from ._conversion import Floats, check_integer, copy_floats, get_constant
from ._optimizer_options import OptimizationInput, OptimizerOptions, Start
from ._potential import CallbackScope, Potential


class Irc(NamedTuple):
    """One direction of an IRC, with the minimum at its end."""

    path: Floats
    """(points, atoms, 3), starting at the saddle."""
    energies: Floats
    """(points,), in Hartree."""
    arc_lengths: Floats
    """(points,), in length units times the square root of a dalton."""
    endpoint: Floats
    """(atoms, 3): the lowest geometry of the minimization after the path."""
    endpoint_energy: float
    gradient_count: int
    failure: str | None
    """None if the minimization converged."""


class Saddle:
    """A stationary point with exactly one imaginary frequency."""

    coordinates: Floats
    energy: float
    """In Hartree."""
    imaginary_wavenumber: float
    """The magnitude of the imaginary frequency, in 1/cm."""
    mode: Floats
    """(atoms, 3): the imaginary mode, normalized and oriented as the `mode` option."""
    gradient_count: int

    def __init__(self, function: Any, inputs: OptimizationInput, potential: Potential) -> None:
        """Use `optimize_saddle` or `verify_saddle`."""
        self._inputs, self._potential = inputs, potential
        saddle, gradient_count = c_void_p(), c_size_t()
        with CallbackScope(inputs.unit, lambda: inputs.structure) as scope:
            arguments = byref(inputs.system), scope.convert_potential(potential)
            try:
                function(*arguments, byref(inputs.options), byref(saddle), byref(gradient_count))
            except _abi.Error as error:
                error.gradient_count = gradient_count.value
                raise
            self._handle = _abi.Handle(saddle.value, library.oard_free_saddle)
        raw = _structs.Saddle.from_address(self._handle.address)
        self.coordinates = copy_floats(raw.coordinates, raw.atoms, 3)
        self.mode = copy_floats(raw.mode, raw.atoms, 3)
        self.energy, self.imaginary_wavenumber = raw.energy, raw.imaginary_wavenumber
        self.gradient_count = gradient_count.value

    def follow_irc(
        self,
        direction: Literal["forward", "reverse"],
        *,
        max_gradients: int = 0,
        max_minimization_gradients: int = 0,
        gradient_tolerance: float = 0.0,
        max_step: float = 0.0,
    ) -> Irc:
        """Descends along `mode` or against it, on the saddle's potential, and then minimizes.

        The options are those of `oard_irc_options` in oard.h, where 0 selects the default.
        """
        options, irc = _structs.IrcOptions(), c_void_p()
        library.oard_irc_options_init(byref(options), sizeof(options))
        options.max_gradients = check_integer("max_gradients", max_gradients)
        options.max_minimization_gradients = check_integer(
            "max_minimization_gradients", max_minimization_gradients
        )
        options.gradient_tolerance, options.max_step = gradient_tolerance, max_step
        code = get_constant("direction", direction, _abi.IRC_DIRECTIONS)
        with CallbackScope(self._inputs.unit, lambda: self._inputs.structure) as scope:
            potential = scope.convert_potential(self._potential)
            library.oard_follow_irc(self._handle, potential, code, byref(options), byref(irc))
            handle = _abi.Handle(irc.value, library.oard_free_irc)
        raw = _structs.Irc.from_address(handle.address)
        return Irc(
            copy_floats(raw.path, raw.point_count, raw.atoms, 3),
            copy_floats(raw.energies, raw.point_count),
            copy_floats(raw.arc_lengths, raw.point_count),
            copy_floats(raw.endpoint, raw.atoms, 3),
            raw.endpoint_energy,
            raw.gradient_count,
            raw.failure.decode() or None,
        )


def optimize_saddle(
    start: Start, potential: Potential, **options: Unpack[OptimizerOptions]
) -> Saddle:
    """Optimizes `start` to a saddle, and verifies it without a full Hessian.

    If there is none, it raises an `Error` with the status `SEARCH_FAILED` and a `gradient_count`.
    """
    inputs = OptimizationInput(start, "saddle", options)
    return Saddle(library.oard_optimize_saddle, inputs, potential)


def verify_saddle(
    start: Start, potential: Potential, **options: Unpack[OptimizerOptions]
) -> Saddle:
    """`optimize_saddle` for a geometry that is already stationary, which it does not move."""
    inputs = OptimizationInput(start, "saddle", options)
    return Saddle(library.oard_verify_saddle, inputs, potential)
