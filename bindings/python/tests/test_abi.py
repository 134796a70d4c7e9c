"""The tests run on the installed wheel, whose ctypes declarations match the released ABI."""

import ctypes
import enum
import importlib.metadata
import re
from pathlib import Path

import oard
import pytest
from oard import _abi, _structs


@pytest.fixture
def released(root: Path) -> str:
    return (root / "tests/abi/released.txt").read_text()


def test_wheel_contains_library() -> None:
    installed = {str(file) for file in importlib.metadata.files("oard") or []}
    assert {"oard/liboard.so", "oard/py.typed"} <= installed
    assert "site-packages" in oard.__file__
    assert oard.__version__ == importlib.metadata.version("oard")


def test_constants_match_header(released: str) -> None:
    mirrored = {"OK": 0, "MAX_ATOMS": _abi.MAX_ATOMS, "BROKEN": _abi.BROKEN, "FORMED": _abi.FORMED}
    enums: dict[str, type[enum.Enum]] = {
        "": oard.Status,
        "NOTE_": oard.Note,
        "OPTIMIZER_": oard.OptimizerStatus,
        "CALLBACK_": _abi.CallbackStatus,
    }
    for prefix, members in enums.items():
        mirrored |= {prefix + member.name: member.value for member in members}
    tables = {
        "": _abi.UNITS,
        "BACKEND_": _abi.BACKENDS,
        "MAPPING_": _abi.MAPPINGS,
        "TARGET_": _abi.TARGETS,
        "IRC_": _abi.IRC_DIRECTIONS,
    }
    for prefix, table in tables.items():
        mirrored |= {prefix + name.upper(): value for name, value in table.items()}
    assert mirrored == {k: int(v) for k, v in re.findall(r"constant OARD_(\w+) (\d+)", released)}


def test_structs_match_header(released: str) -> None:
    for name in set(re.findall(r"field oard_(\w+):", released)):
        struct = getattr(_structs, name.title().replace("_", ""))
        pattern = rf"field oard_{name}: .*?(\w+)(?:\)?\[\d\])?, bytes (\d+) to (\d+)"
        fields = re.findall(pattern, released)
        assert [(field[0], getattr(struct, field[0]).offset) for field in struct._fields_] == [
            (field, int(start)) for field, start, _ in fields
        ]
        assert ctypes.sizeof(struct) == int(fields[-1][2])


def test_signatures_match_header(released: str) -> None:
    scalar_types = {
        "size_t": ctypes.c_size_t,
        "double": ctypes.c_double,
        "const char *": ctypes.c_char_p,
    }
    signatures = dict(re.findall(r"function (?:oard_status|void) (\w+) \((.*)\)", released))
    del signatures["oard_read_xyz"]
    assert len(signatures) > 40
    for name, arguments in signatures.items():
        assert list(getattr(_abi.library, name).argtypes) == [
            scalar_types.get(kind, ctypes.c_void_p if "*" in kind else ctypes.c_int32)
            for kind in arguments.split(", ")
        ]
