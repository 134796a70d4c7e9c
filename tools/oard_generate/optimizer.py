"""The library's optimizer, on the generator's xTB potential and with its tolerances."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import oard

from .elements import ATOMIC_NUMBERS
from .errors import SearchError
from .geometry import Coordinate, FloatArray, measure_coordinate
from .potential import MINIMIZATION_ACCURACY, SADDLE_ACCURACY, Point, System, XtbPotential
from .proposal import Step

# The largest gradient component at convergence, in Hartree/Å.
SEED_TOLERANCE = 3e-3
MINIMUM_TOLERANCE = 6e-4
SADDLE_TOLERANCE = 3e-4
MAX_SEED_GRADIENT_COUNT = 50
MAX_SADDLE_GRADIENT_COUNT = 90
MAX_MINIMUM_GRADIENT_COUNT = 150
# Å by which a changing bond may move from its seed before the search is abandoned.
MAX_BOND_DRIFT = 0.9
# The reaction mode of a conformational step is estimated by changing its first angle by this many
# degrees, and relaxing for this many gradients.
MODE_ANGLE_CHANGE = -10.0
MODE_GRADIENT_COUNT = 4
# The outcome code for each phrase of the library's failure messages.
FAILURE_CODES = {
    "changing bond moved": "saddle-lost",
    "no imaginary frequency": "no-reaction-mode",
    "second imaginary frequency": "second-order",
    "energy calculation failed": "scf",
}


class Saddle(NamedTuple):
    """A stationary point with exactly one imaginary frequency."""

    point: Point
    result: oard.Saddle
    potential: XtbPotential

    def trace_endpoints(self) -> list[Point]:
        """The two minima that the intrinsic reaction coordinate leads to."""
        self.potential.set_accuracy(MINIMIZATION_ACCURACY)
        endpoints = []
        for direction in ("forward", "reverse"):
            path = self.result.follow_irc(
                direction,
                max_minimization_gradients=MAX_MINIMUM_GRADIENT_COUNT,
                gradient_tolerance=MINIMUM_TOLERANCE,
            )
            if path.failure:
                raise SearchError("end-unconverged")
            endpoints.append(Point(path.endpoint, path.endpoint_energy))
        return endpoints


def _build_structure(system: System, xyz: FloatArray) -> oard.Structure:
    numbers = [ATOMIC_NUMBERS[symbol] for symbol in system.symbols]
    return oard.Structure(numbers, xyz, charge=system.charge, multiplicity=system.multiplicity)


def _run_minimization(
    system: System,
    xyz: FloatArray,
    constraints: Mapping[Coordinate, float],
    tolerance: float,
    max_gradient_count: int,
) -> oard.Optimizer:
    try:
        return oard.minimize(
            _build_structure(system, xyz),
            XtbPotential(system, xyz, MINIMIZATION_ACCURACY),
            constraints=[oard.Constraint(*item) for item in constraints.items()],
            gradient_tolerance=tolerance,
            max_gradients=max_gradient_count,
        )
    except oard.Error as error:
        raise SearchError("invalid-seed") from error


def relax(system: System, xyz: FloatArray, constraints: Mapping[Coordinate, float]) -> Point:
    """A loose minimum, converged or not, with each coordinate of `constraints` at its value."""
    result = _run_minimization(system, xyz, constraints, SEED_TOLERANCE, MAX_SEED_GRADIENT_COUNT)
    return Point(result.coordinates, result.energy)


def minimize(system: System, xyz: FloatArray) -> Point:
    if len(xyz) == 1:
        return Point(xyz, XtbPotential(system, xyz).compute_energy(xyz))
    result = _run_minimization(system, xyz, {}, MINIMUM_TOLERANCE, MAX_MINIMUM_GRADIENT_COUNT)
    if not result.is_converged:
        raise SearchError("end-unconverged")
    return Point(result.coordinates, result.energy)


def _estimate_conformational_mode(step: Step, xyz: FloatArray) -> FloatArray:
    atoms = next(iter(step.angles))
    constraints = {atoms: measure_coordinate(xyz, atoms) + MODE_ANGLE_CHANGE}
    result = _run_minimization(step.system, xyz, constraints, SEED_TOLERANCE, MODE_GRADIENT_COUNT)
    return np.asarray(result.coordinates - xyz)


def find_saddle(step: Step, xyz: FloatArray) -> Saddle:
    potential = XtbPotential(step.system, xyz, SADDLE_ACCURACY)
    try:
        result = oard.optimize_saddle(
            _build_structure(step.system, xyz),
            potential,
            changing_bonds=step.changing_bonds or None,
            mode=_estimate_conformational_mode(step, xyz) if step.angles else None,
            gradient_tolerance=SADDLE_TOLERANCE,
            max_gradients=MAX_SADDLE_GRADIENT_COUNT,
            max_bond_drift=MAX_BOND_DRIFT,
        )
    except oard.Error as error:
        codes = (code for phrase, code in FAILURE_CODES.items() if phrase in str(error))
        raise SearchError(next(codes, "saddle-unconverged")) from error
    return Saddle(Point(result.coordinates, result.energy), result, potential)
