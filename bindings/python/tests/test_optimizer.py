import pickle
import signal
from typing import Any

import numpy as np
import oard
import pytest
from ase.calculators.calculator import CalculationFailed
from ase.constraints import FixAtoms, FixBondLength
from pyscf import gto, scf
from tblite.ase import TBLite

WATER = oard.Structure([8, 1, 1], [[0, 0, 0], [1.0, 0, 0], [-0.2, 1.0, 0]])


@pytest.fixture(scope="module")
def guess(model: oard.Model, isomerization: oard.Reaction) -> oard.Guess:
    return model.generate(isomerization)[0]


@pytest.fixture
def xtb(guess: oard.Guess) -> oard.Xtb:
    return oard.Xtb(guess.to_structure())


@pytest.fixture(scope="module")
def saddle(guess: oard.Guess) -> oard.Saddle:
    return oard.optimize_saddle(guess, oard.Xtb(guess.to_structure()))


def create_scanner() -> Any:
    molecule = gto.M(atom="H 0 0 -1; C 0 0 0; N 0 0 1.2", basis="3-21g", verbose=0)
    scanner = scf.RHF(molecule).nuc_grad_method().as_scanner()
    return lambda coordinates: scanner(molecule.set_geom_(coordinates, unit="Bohr", inplace=False))


def test_host_loop_finds_pyscf_saddle(model: oard.Model, isomerization: oard.Reaction) -> None:
    reactant, product = (
        endpoint.with_coordinates(endpoint.coordinates / 0.529177210544)
        for endpoint in (isomerization.reactant, isomerization.product)
    )
    (guess,) = model.generate(oard.Reaction(reactant, product, unit="bohr"))
    for surrogate in (None, oard.Xtb(guess.to_structure(), unit="bohr")):
        compute_gradient, optimizer = create_scanner(), oard.Optimizer(guess)
        while optimizer.is_running:
            optimizer.step(*compute_gradient(optimizer.coordinates), surrogate=surrogate)
        assert optimizer.is_converged
        assert optimizer.gradient_count < 20
        # RHF/3-21G, from Baker and Chan, J. Comput. Chem. 17, 888 (1996).
        assert optimizer.energy == pytest.approx(-92.24604, abs=2e-5)


def test_ase_calculator_agrees_with_built_in_xtb(guess: oard.Guess, saddle: oard.Saddle) -> None:
    other = oard.optimize_saddle(guess, TBLite(method="GFN2-xTB", verbosity=0))
    assert other.energy == pytest.approx(saddle.energy, abs=1e-5)
    assert other.imaginary_wavenumber == pytest.approx(saddle.imaginary_wavenumber, rel=0.03)


def test_irc_ends_at_both_isomers(saddle: oard.Saddle) -> None:
    for direction, bonded_atom in (("reverse", 1), ("forward", 2)):
        irc = saddle.follow_irc(direction)
        assert irc.failure is None
        assert (irc.path[0] == saddle.coordinates).all()
        assert (np.diff(irc.energies) < 0).all()
        assert irc.endpoint_energy <= irc.energies[-1]
        assert np.linalg.norm(irc.endpoint[0] - irc.endpoint[bonded_atom]) < 1.1
        assert irc.gradient_count >= len(irc.path) - 1 > 2


def test_vibrations_agree_with_saddle_check(
    guess: oard.Guess, saddle: oard.Saddle, xtb: oard.Xtb
) -> None:
    structure = guess.to_structure(saddle.coordinates)
    vibrations = oard.compute_vibrations(structure, xtb)
    assert (vibrations.gradient_count, vibrations.modes.shape) == (6, (3, 3, 3))
    assert -vibrations.wavenumbers[0] == pytest.approx(saddle.imaginary_wavenumber, rel=0.03)
    assert abs(np.vdot(vibrations.modes[0], saddle.mode)) > 0.99
    assert oard.verify_saddle(structure, xtb).energy == pytest.approx(saddle.energy, abs=1e-7)
    labeled = oard.Structure(structure.numbers, structure.coordinates, mass_numbers=[2, 0, 0])
    ratio = vibrations.wavenumbers / oard.compute_vibrations(labeled, hessian=vibrations.hessian)[0]
    assert 1.2 < ratio[0] < 1.42


def test_minimum_is_not_verified_as_saddle() -> None:
    xtb = oard.Xtb(WATER)
    minimum = WATER.with_coordinates(oard.minimize(WATER, xtb).coordinates)
    with pytest.raises(oard.Error, match="no imaginary frequency") as caught:
        oard.verify_saddle(minimum, xtb)
    assert caught.value.status == oard.Status.SEARCH_FAILED
    assert caught.value.gradient_count > 1


def test_guess_hessian_is_negative_along_mode(guess: oard.Guess, saddle: oard.Saddle) -> None:
    values, vectors = np.linalg.eigh(guess.hessian())
    assert values[0] < -1e-3 < -1e-9 < values[1]
    assert abs(vectors[:, 0] @ guess.mode().ravel()) > 0.99
    optimizer = oard.Optimizer(guess, hessian=guess.hessian()).run(oard.Xtb(guess.to_structure()))
    assert optimizer.energy == pytest.approx(saddle.energy, abs=1e-5)


def test_constraints_and_frozen_atoms_are_held(guess: oard.Guess) -> None:
    constraints = [(0, 1), oard.Constraint((1, 0, 2), 120)]
    result = oard.minimize(WATER, oard.Xtb(WATER), constraints=constraints)
    bonds = result.coordinates[1:] - result.coordinates[0]
    lengths = np.linalg.norm(bonds, axis=1)
    assert result.is_converged
    assert lengths == pytest.approx([1, 0.955], abs=0.01)
    assert bonds[0] @ bonds[1] / lengths.prod() == pytest.approx(-0.5, abs=1e-5)

    atoms = guess.to_atoms()
    atoms.set_constraint(FixAtoms([1, 2]))
    result = oard.minimize(atoms, oard.Xtb(atoms))
    assert result.is_converged
    assert (result.coordinates == atoms.positions).all(axis=1).tolist() == [False, True, True]
    atoms.set_constraint(FixBondLength(0, 1))
    with pytest.raises(oard.Error, match="FixBondLength"):
        oard.Optimizer(atoms)


def test_restored_optimizer_repeats_steps(guess: oard.Guess, xtb: oard.Xtb) -> None:
    optimizer = oard.Optimizer(guess)
    for _ in range(3):
        optimizer.step(*xtb(optimizer.coordinates))
    copies = oard.Optimizer.restore(optimizer.save()), pickle.loads(pickle.dumps(optimizer))
    while optimizer.is_running:
        evaluation = xtb(optimizer.coordinates)
        optimizer.step(*evaluation)
        for copy in copies:
            assert copy.step(*evaluation) == optimizer.status
            assert (copy.coordinates == optimizer.coordinates).all()
    with pytest.raises(oard.Error, match="saved"):
        oard.Optimizer.restore(optimizer.save()[:-1])


@pytest.mark.parametrize("exception", [oard.StopSearch, KeyboardInterrupt, ZeroDivisionError])
def test_search_continues_after_exception(
    guess: oard.Guess, saddle: oard.Saddle, xtb: oard.Xtb, exception: type[BaseException]
) -> None:
    geometries = []

    def compute_gradient(coordinates: Any) -> Any:
        geometries.append(coordinates)
        if len(geometries) == 3:
            raise exception
        return xtb(coordinates)

    optimizer = oard.Optimizer(guess)
    if exception is oard.StopSearch:
        optimizer.run(compute_gradient)
    else:
        with pytest.raises(exception):
            optimizer.run(compute_gradient)
    assert (optimizer.status, len(geometries)) == (oard.OptimizerStatus.STOPPED, 3)
    assert (optimizer.coordinates == geometries[-1]).all()
    assert optimizer.run(compute_gradient).energy == pytest.approx(saddle.energy, abs=1e-5)


def test_surrogate_can_stop_search(guess: oard.Guess, xtb: oard.Xtb) -> None:
    def stop(_: Any) -> Any:
        raise oard.StopSearch

    assert oard.Optimizer(guess).run(xtb, surrogate=stop).status == oard.OptimizerStatus.STOPPED


def test_failed_calculation_shortens_step(guess: oard.Guess, saddle: oard.Saddle) -> None:
    class UnreliableCalculator(TBLite):
        call_count = 0

        def calculate(self, *arguments: Any) -> None:
            self.call_count += 1
            if self.call_count % 4 == 0:
                raise CalculationFailed
            super().calculate(*arguments)

    calculator = UnreliableCalculator(verbosity=0)
    optimizer = oard.Optimizer(guess).run(calculator)
    assert optimizer.is_converged
    assert optimizer.energy == pytest.approx(saddle.energy, abs=1e-5)
    assert optimizer.gradient_count == calculator.call_count > 4

    def fail(_: Any) -> Any:
        raise oard.PotentialFailure

    assert "failed repeatedly" in oard.Optimizer(guess).run(fail).message


def test_signal_during_library_call_propagates(model: oard.Model, reaction: oard.Reaction) -> None:
    """The timer fires while no Python code runs, which is when ctypes could lose the exception."""
    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            model.find_ts(reaction)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": np.zeros((2, 3))}, "mode has shape"),
        ({"hessian": np.full((9, 9), np.nan)}, "NaN"),
        ({"frozen_atoms": [3]}, "index 3"),
        ({"changing_bonds": [(0, -1)]}, "changing_bonds"),
        ({"constraints": [(0, 7)]}, "index 7"),
        ({"constraints": [(0,)]}, "atom_count 1"),
        ({"gradient_tolerance": -1}, "gradient_tolerance"),
        ({"max_gradients": 0}, "max_gradients"),
        ({"target": "maximum"}, "target"),
        ({"unit": "bohr"}, "guess is in angstrom"),
    ],
)
def test_invalid_option_is_named(guess: oard.Guess, options: Any, message: str) -> None:
    with pytest.raises(oard.Error, match=message):
        oard.Optimizer(guess, **options)


def test_invalid_potential_is_named(guess: oard.Guess, xtb: oard.Xtb) -> None:
    optimizer = oard.Optimizer(guess)
    with pytest.raises(oard.Error, match="other atoms"):
        optimizer.run(oard.Xtb(WATER))
    with pytest.raises(oard.Error, match="already in use"):
        optimizer.run(xtb, surrogate=xtb)
    with pytest.raises(TypeError, match="not str"):
        optimizer.run("b3lyp")
    with pytest.raises(oard.Error, match=r"gradient has shape \(9,\)"):
        optimizer.run(lambda coordinates: (0.0, np.zeros(9)))
    optimizer.coordinates[0, 0] += 0.1
    with pytest.raises(oard.Error, match="coordinates differ"):
        optimizer.step(*xtb(optimizer.coordinates))
