import copy
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
import oard
import pytest
from ase import Atoms


def compute_distances(xyz: Any) -> Any:
    return np.linalg.norm(xyz[:, None] - xyz, axis=-1)


def test_guess_has_mapping_bonds_and_notes(
    model: oard.Model, reaction: oard.Reaction, files: list[Path]
) -> None:
    best, second = model.generate(reaction, guesses=2)
    saddle = oard.read_structure(files[2])
    assert (
        np.abs(compute_distances(best.coordinates) - compute_distances(saddle.coordinates)).mean()
        < 0.12
    )
    assert best.confidence >= max(0.7, second.confidence)
    assert best.barrier is not None
    assert best.barrier.height > 40 > best.barrier.uncertainty
    assert (best.broken[0], best.mapping_given) == ((2, 3), False)
    assert (reaction.product.numbers[best.mapping] == best.numbers).all()
    assert best.notes == oard.Note.RIVAL_MECHANISM
    assert "another mechanism" in best.messages[0]
    assert model.generate(reaction, forming=[(2, 8)])[0].formed == [(2, 8)]
    assert model.confidence(reaction, saddle) > 0.7
    assert model.confidence(reaction, reaction.reactant.coordinates) < 0.1


def test_guess_outlives_model_with_mode_endpoints_and_path(reaction: oard.Reaction) -> None:
    guess = oard.Model().generate(reaction, guesses=2)[1]
    images, ts_image = guess.path(7)
    assert images.shape == (7, 11, 3)
    assert (images[[0, -1]] == guess.ends()).all()
    assert (images[ts_image] == guess.coordinates).all()
    assert np.linalg.norm(guess.mode()) == pytest.approx(1)
    assert np.vdot(guess.mode(), images[ts_image + 1] - images[ts_image - 1]) > 0
    with pytest.raises(oard.Error, match="images"):
        guess.path(2)
    with pytest.raises(ValueError, match="pointers"):
        copy.deepcopy(guess)


def test_guess_is_equal_from_ase_and_in_bohr(
    model: oard.Model, reaction: oard.Reaction, files: list[Path]
) -> None:
    expected = model.generate(reaction)[0].coordinates
    reactant, product = (ase.io.read(file) for file in files[:2])
    assert isinstance(reactant, Atoms)
    assert isinstance(product, Atoms)
    atoms = model.generate(oard.Reaction(reactant, product))[0].to_atoms()
    assert atoms.symbols.get_chemical_formula() == "C3H6O2"
    assert (atoms.positions == expected).all()
    assert model.confidence(reaction, atoms) > 0.7

    in_bohr = oard.Reaction(*(oard.read_structure(file, "bohr") for file in files[:2]), unit="bohr")
    assert model.generate(in_bohr)[0].to_atoms().positions == pytest.approx(expected, abs=0.01)
    with pytest.raises(oard.Error, match="angstrom"):
        oard.Reaction(reactant, product, unit="bohr")


def test_array_layout_is_irrelevant(model: oard.Model, reaction: oard.Reaction) -> None:
    numbers, xyz = reaction.reactant.numbers, reaction.reactant.coordinates
    strided = oard.Structure(np.repeat(numbers.astype(float), 2)[::2], np.asfortranarray(xyz))
    unpickled = pickle.loads(pickle.dumps(oard.Reaction(strided, reaction.product)))
    assert (
        model.generate(unpickled)[0].coordinates == model.generate(reaction)[0].coordinates
    ).all()


def test_batch_continues_after_invalid_reaction(model: oard.Model, reaction: oard.Reaction) -> None:
    invalid = oard.Reaction(reaction.reactant, oard.Structure([1], [[0, 0, 0]]))
    reactions = [reaction, oard.Reaction.from_smiles("CC=O>>C=CO"), reaction]
    error, *results = model.generate_batch(iter([invalid, *reactions]), threads=2)
    assert isinstance(error, oard.Error)
    assert "different atoms" in str(error)
    assert pickle.loads(pickle.dumps(error)).status == oard.Status.INVALID_INPUT
    for result, single in zip(results, reactions, strict=True):
        assert isinstance(result, list)
        assert (result[0].coordinates == model.generate(single)[0].coordinates).all()
    assert model.generate_batch([]) == []


def test_threads_share_model(model: oard.Model, reaction: oard.Reaction) -> None:
    with ThreadPoolExecutor(8) as pool:
        results = {
            guess.coordinates.tobytes() for (guess,) in pool.map(model.generate, [reaction] * 16)
        }
    assert results == {model.generate(reaction)[0].coordinates.tobytes()}


def test_calls_release_gil(tmp_path: Path, files: list[Path]) -> None:
    """The library blocks on a pipe that only another Python thread writes to."""
    os.mkfifo(tmp_path / "pipe.xyz")
    script = """
import pathlib, sys, threading, oard
pipe, source = map(pathlib.Path, sys.argv[1:])
threading.Timer(0.2, lambda: pipe.write_bytes(source.read_bytes())).start()
assert len(oard.read_structure(pipe).numbers) == 11
assert not {"ase", "rdkit"} & sys.modules.keys()
"""
    command = [sys.executable, "-c", script, str(tmp_path / "pipe.xyz"), str(files[0])]
    subprocess.run(command, check=True, timeout=60)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, -1) for name in ("threads", "seed", "samples", "steps", "resamplings", "jump")),
        ("guesses", 2**32 + 1),
        ("mapping", "guess"),
        ("forming", (2, 8)),
        ("breaking", [(-1, 2)]),
    ],
)
def test_invalid_option_is_named(
    model: oard.Model, reaction: oard.Reaction, name: str, value: Any
) -> None:
    with pytest.raises(oard.Error, match=name):
        model.generate(reaction, **{name: value})


def test_invalid_argument_is_named(model: oard.Model, reaction: oard.Reaction) -> None:
    with pytest.raises(TypeError, match="unknown option 'size'"):
        model.generate(reaction, size=3)
    with pytest.raises(TypeError, match="not str"):
        oard.Reaction("r.xyz", "p.xyz")
    with pytest.raises(oard.Error, match=r"shape \(3, 11\), not \(11, 3\)"):
        model.confidence(reaction, reaction.reactant.coordinates.T)
    for numbers in (["H"], [1.5], [2**32 + 1], 1):
        with pytest.raises(oard.Error, match="atomic numbers"):
            oard.Structure(numbers, [[0, 0, 0]])
    with pytest.raises(oard.Error, match="absent") as caught:
        oard.Model("absent")
    assert caught.value.status == oard.Status.FILE_ERROR
    with pytest.raises(oard.Error, match="zero byte"):
        oard.read_structure("a\0b")
    with pytest.raises(oard.Error, match="diffusion model"):
        model.explore([1, 6, 7])
    reaction.reactant.multiplicity = 3
    with pytest.raises(oard.Error, match="neutral singlet"):
        model.explore(reaction.reactant)


def test_diffusion_model_explores_with_libtorch(root: Path) -> None:
    if not oard.has_torch():
        with pytest.raises(oard.Error, match="--features torch"):
            oard.Model(built_in="diffusion")
        return
    model = oard.Model(built_in="diffusion")
    reactant = oard.read_structure(root / "examples/geometries/acetaldehyde.xyz")
    (from_reactant,) = model.explore(reactant, steps=20, resamplings=1)
    (from_formula,) = model.explore(reactant.numbers, steps=20, resamplings=1)
    assert compute_distances(from_reactant.ends()[0])[0] == pytest.approx(
        compute_distances(reactant.coordinates)[0], abs=1e-4
    )
    assert from_formula.broken + from_formula.formed
