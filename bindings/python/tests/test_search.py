import pickle
from typing import Any

import numpy as np
import oard
import pytest
from pyscf import gto, scf
from tblite.ase import TBLite


@pytest.fixture(scope="module")
def expected(model: oard.Model, isomerization: oard.Reaction) -> oard.SearchResult:
    return model.find_ts(isomerization)


def test_built_in_xtb_confirms_saddle(expected: oard.SearchResult) -> None:
    result = pickle.loads(pickle.dumps(expected))
    (saddle,) = result.saddles
    assert (result.failure, result.was_stopped) == (None, False)
    assert any("confirmed" in attempt for attempt in result.attempts)
    assert (saddle.broken, saddle.formed) == ([(0, 1)], [(0, 2)])
    assert saddle.barrier > saddle.reverse_barrier > 30
    images, ts_image = saddle.path
    assert saddle.path_energies.argmax() == ts_image
    assert images[[0, ts_image, -1]] == pytest.approx(
        np.array([saddle.reactant, saddle.coordinates, saddle.product])
    )
    assert saddle.to_atoms().info == {"charge": 0, "multiplicity": 1}


def test_ase_calculator_finds_same_saddle(
    model: oard.Model, isomerization: oard.Reaction, expected: oard.SearchResult
) -> None:
    (saddle,) = model.find_ts(isomerization, TBLite(verbosity=0), stop_at_first=True).saddles
    assert saddle.energy == pytest.approx(expected.saddles[0].energy, abs=1e-5)
    assert saddle.barrier == pytest.approx(expected.saddles[0].barrier, abs=0.05)


def test_pyscf_refines_screened_saddle(model: oard.Model, isomerization: oard.Reaction) -> None:
    molecule = gto.M(atom="H 0 0 -1; C 0 0 0; N 0 0 1.2", basis="3-21g", verbose=0)
    scanner, geometries = scf.RHF(molecule).nuc_grad_method().as_scanner(), []

    def compute_gradient(coordinates: Any) -> Any:
        geometries.append(coordinates)
        energy, gradient = scanner(molecule.set_geom_(coordinates, inplace=False))
        return energy, gradient / 0.529177210544

    result = model.find_ts(isomerization, compute_gradient, screening="xtb")
    # RHF/3-21G, from Baker and Chan, J. Comput. Chem. 17, 888 (1996).
    assert result.saddles[0].energy == pytest.approx(-92.24604, abs=2e-5)
    assert result.gradient_count == len(geometries)
    assert result.screening_gradient_count > 0


def test_stop_and_exception_end_search(model: oard.Model, isomerization: oard.Reaction) -> None:
    exceptions: list[Exception] = [ZeroDivisionError(), oard.StopSearch()]

    def raise_next_exception(_: Any) -> Any:
        raise exceptions.pop()

    result = model.find_ts(isomerization, raise_next_exception)
    assert (result.saddles, result.was_stopped) == ([], True)
    assert "stopped" in str(result.failure)
    with pytest.raises(ZeroDivisionError):
        model.find_ts(isomerization, raise_next_exception)
    assert model.find_ts(isomerization, max_gradients=3).gradient_count <= 3


def test_solvent_changes_energy(
    model: oard.Model, isomerization: oard.Reaction, expected: oard.SearchResult
) -> None:
    start = expected.saddles[0]
    (saddle,) = model.find_ts(isomerization, solvent="water", start=start.coordinates).saddles
    assert saddle.guess_index is None
    assert 1e-4 < abs(saddle.energy - start.energy) < 0.05


def test_inconsistent_potential_is_rejected(
    model: oard.Model, isomerization: oard.Reaction
) -> None:
    reactant = isomerization.reactant
    triplet = oard.Xtb(oard.Structure(reactant.numbers, reactant.coordinates, multiplicity=3))
    with pytest.raises(oard.Error, match="multiplicity 3, but the reaction"):
        model.find_ts(isomerization, triplet)
    with pytest.raises(oard.Error, match="solvent is set"):
        model.find_ts(isomerization, oard.Xtb(reactant), solvent="water")
