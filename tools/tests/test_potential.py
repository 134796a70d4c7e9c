import numpy as np
import pytest
from oard_generate.errors import SearchError
from oard_generate.potential import System, XtbPotential
from tblite.exceptions import TBLiteRuntimeError

WATER = System(("O", "H", "H"), 0, 1)
WATER_XYZ = np.array([[0, 0, 0], [0.96, 0, 0], [-0.24, 0.93, 0]])


@pytest.mark.parametrize("state", [(0, 1, None), (1, 2, None), (0, 1, "water")])
def test_gradient_matches_central_differences(state):
    potential = XtbPotential(System(WATER.symbols, *state), WATER_XYZ, accuracy=0.01)
    expected = [
        (potential(WATER_XYZ + step)[0] - potential(WATER_XYZ - step)[0]) / 2e-4
        for step in 1e-4 * np.eye(9).reshape(9, 3, 3)
    ]
    assert np.allclose(potential(WATER_XYZ)[1].ravel(), expected, atol=1e-4)


def build_failing_potential(failure_count):
    """A potential whose first `failure_count` SCF calculations fail."""
    potential = XtbPotential(WATER, WATER_XYZ)
    original, failures = (
        potential.calculator.singlepoint,
        [TBLiteRuntimeError("SCF")] * failure_count,
    )

    def run_singlepoint(*initial_guess):
        if failures:
            raise failures.pop()
        return original(*initial_guess)

    potential.calculator.singlepoint = run_singlepoint
    return potential


@pytest.mark.parametrize("failure_count", [1, 2])
def test_failed_scf_is_retried(failure_count):
    expected = XtbPotential(WATER, WATER_XYZ).compute_energy(WATER_XYZ)
    actual = build_failing_potential(failure_count).compute_energy(WATER_XYZ)
    assert actual == pytest.approx(expected, abs=1e-5)


def test_persistent_scf_failure_raises():
    with pytest.raises(SearchError, match="scf"):
        build_failing_potential(9)(WATER_XYZ)
