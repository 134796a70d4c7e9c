from pathlib import Path

import oard
import pytest


@pytest.fixture(scope="session")
def root() -> Path:
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def model() -> oard.Model:
    return oard.Model()


@pytest.fixture
def files(root: Path) -> list[Path]:
    names = "ethyl-formate", "ethylene-and-formic-acid", "ethyl-formate-ts"
    return [root / f"examples/geometries/{name}.xyz" for name in names]


@pytest.fixture
def reaction(files: list[Path]) -> oard.Reaction:
    return oard.Reaction(oard.read_structure(files[0]), oard.read_structure(files[1]))


@pytest.fixture(scope="session")
def isomerization() -> oard.Reaction:
    """HCN to HNC."""
    return oard.Reaction(
        oard.Structure([1, 6, 7], [[-1.07, 0, 0], [0, 0, 0], [1.15, 0, 0]]),
        oard.Structure([1, 6, 7], [[2.17, 0, 0], [0, 0, 0], [1.17, 0, 0]]),
    )
