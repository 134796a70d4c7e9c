"""Files, ASE Atoms and SMILES all get their charge, spin and isotopes from the library's rules."""

import pickle
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
import oard
import pytest
from ase import Atoms


def get_state(reaction: oard.Reaction) -> tuple[int, int]:
    return reaction.charge, reaction.multiplicity


@pytest.fixture
def endpoints(files: list[Path]) -> list[Any]:
    return [ase.io.read(file) for file in files[:2]]


def write_with_comment(source: Path, comment: str, directory: Path) -> Path:
    lines = source.read_text().splitlines()
    path = directory / source.name
    path.write_text("\n".join([lines[0], comment, *lines[2:]]))
    return path


def test_file_state_reaches_guess(model: oard.Model, files: list[Path], tmp_path: Path) -> None:
    reactant = oard.read_structure(write_with_comment(files[0], "multiplicity=3", tmp_path))
    product = oard.read_structure(files[1])
    assert (reactant.charge, reactant.multiplicity, product.multiplicity) == (None, 3, None)
    reaction = pickle.loads(pickle.dumps(oard.Reaction(reactant, product)))
    assert get_state(reaction) == (0, 3)
    (guess,) = model.generate(reaction)
    reaction.multiplicity = 1
    assert guess.to_atoms().info["multiplicity"] == 3
    assert (guess.barrier is None) != (model.generate(reaction)[0].barrier is None)


def test_stated_zero_charge_differs_from_unstated(files: list[Path], tmp_path: Path) -> None:
    cation = oard.read_structure(write_with_comment(files[0], "charge=1", tmp_path))
    neutral = oard.read_structure(write_with_comment(files[1], "charge=0", tmp_path))
    unstated = oard.read_structure(files[1])
    assert get_state(oard.Reaction(cation, unstated)) == (1, 2)
    assert get_state(oard.Reaction(cation, unstated, charge=0)) == (0, 1)
    with pytest.raises(oard.Error, match="reactant has charge 1 but the product has charge 0"):
        get_state(oard.Reaction(cation, neutral))


def test_ambiguous_spin_needs_override(files: list[Path], tmp_path: Path) -> None:
    path = write_with_comment(files[0], "spin=2", tmp_path)
    with pytest.raises(oard.Error, match="spin"):
        oard.read_structure(path)
    assert oard.read_structure(path, multiplicity=3).multiplicity == 3
    atoms = ase.io.read(path)
    assert isinstance(atoms, Atoms)
    with pytest.raises(oard.Error, match="spin"):
        oard.Reaction(atoms, atoms)
    assert get_state(oard.Reaction(atoms, atoms, multiplicity=3)) == (0, 3)


def test_ase_state_is_read_from_arrays_and_info(endpoints: list[Any]) -> None:
    assert get_state(oard.Reaction(*endpoints)) == (0, 1)
    endpoints[0].set_initial_magnetic_moments(np.eye(11)[0] + np.eye(11)[1])
    assert get_state(oard.Reaction(*endpoints)) == (0, 3)
    endpoints[0].set_initial_magnetic_moments(None)
    endpoints[1].set_initial_charges(np.full(11, -1 / 11))
    assert get_state(oard.Reaction(*endpoints)) == (-1, 2)
    endpoints[0].info["mult"] = np.int64(4)
    assert get_state(oard.Reaction(*endpoints)) == (-1, 4)


def test_periodic_atoms_are_made_whole(model: oard.Model, endpoints: list[Any]) -> None:
    (expected,) = model.generate(oard.Reaction(*endpoints))
    for atoms in endpoints:
        atoms.set_cell([25, 12, 12])
        atoms.pbc = True
        atoms.wrap()
    (guess,) = model.generate(oard.Reaction(*endpoints))
    assert (guess.broken, guess.formed) == (expected.broken, expected.formed)
    chain = Atoms("C2", [[0, 0, 0], [1.3, 0, 0]], cell=[2.6, 10, 10], pbc=True)
    with pytest.raises(oard.Error, match="cell"):
        oard.Reaction(chain, chain)


def test_isotope_maps_to_itself(model: oard.Model, endpoints: list[Any]) -> None:
    # Deuterium that moves from the methyl group to the acid's oxygen, and one that stays on carbon.
    for product_atom in (9, 2):
        for atoms, index in zip(endpoints, (8, product_atom), strict=True):
            atoms.set_masses(None)
            atoms.set_masses(np.where(np.arange(11) == index, 2.014, atoms.get_masses()))
        (guess,) = model.generate(oard.Reaction(*endpoints))
        assert guess.mapping[8] == product_atom
        assert guess.to_atoms().get_masses()[8] == pytest.approx(2.0141, abs=1e-4)


@pytest.mark.parametrize(
    ("smiles", "state"),
    [
        ("CBr.[Cl-]>>CCl.[Br-]", (-1, 1)),
        ("C.[OH]>>[CH3].O", (0, 2)),
        ("C.[O][O]>>[CH3].O[O]", (0, 3)),
        ("C.O=O>>[CH3].O[O]", (0, 3)),
    ],
)
def test_smiles_state_survives_ase(model: oard.Model, smiles: str, state: tuple[int, int]) -> None:
    guess = model.generate(oard.Reaction.from_smiles(smiles))[0]
    reactant, product = map(guess.to_atoms, guess.ends())
    assert (reactant.info["charge"], reactant.info["multiplicity"]) == state
    reactant.info = product.info = {}
    assert get_state(oard.Reaction(reactant, product)) == state


@pytest.mark.parametrize(
    ("smiles", "multiplicity"),
    [
        ("[CH2].C=C>>C1CC1", 1),
        ("C1CCC1>>[CH2]CC[CH2]", 1),
        ("[CH2].C>>[CH3].[CH3]", 3),
    ],
)
def test_smiles_spin_fits_both_endpoints(smiles: str, multiplicity: int) -> None:
    assert oard.Reaction.from_smiles(smiles).multiplicity == multiplicity


def test_assumed_multiplicity_has_note(model: oard.Model) -> None:
    reaction = oard.Reaction.from_smiles("[CH3].[OH]>>[CH2]O.[H]")
    assert oard.Note.MULTIPLICITY_ASSUMED in model.generate(reaction)[0].notes


def test_smiles_isotope_is_kept(model: oard.Model) -> None:
    reaction = oard.Reaction.from_smiles("[2H][CH2:1][CH:2]=[O:3]>>[CH2:1]=[CH:2][O:3][2H]")
    (guess,) = model.generate(reaction)
    assert (guess.broken, guess.formed) == ([(0, 1)], [(0, 3)])
    assert guess.to_structure().get_masses()[0] == pytest.approx(2.0141, abs=1e-4)
