"""Checked conversions between Python values and C arguments."""

import ctypes
import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._abi import UNITS, Error

Unit = Literal["angstrom", "bohr"]
Floats = NDArray[np.float64]
Integers = NDArray[np.int32]

ANGSTROM_PER_UNIT = {"angstrom": 1.0, "bohr": 0.529177210544}
INT32_RANGE = range(-(2**31), 2**31)


def get_constant(name: str, value: str, constants: Mapping[str, int]) -> int:
    if value not in constants:
        raise Error(f"{name} is {value!r}, but must be one of {', '.join(constants)}")
    return constants[value]


def get_unit_code(unit: Unit) -> int:
    return get_constant("unit", unit, UNITS)


def check_integer(name: str, value: int, allowed: range = INT32_RANGE) -> int:
    """ctypes would silently truncate a value that overflows."""
    if operator.index(value) not in allowed:
        raise Error(f"{name} is {value}, which is out of range")
    return int(value)


def check_string(name: str, value: bytes) -> bytes:
    """C would silently truncate a string at a zero byte."""
    if b"\0" in value:
        raise Error(f"{name} has a zero byte")
    return value


def check_option_names(options: Iterable[str], known_names: Iterable[str]) -> None:
    for name in set(options).difference(known_names):
        raise TypeError(f"unknown option {name!r}: use {', '.join(known_names)}")


def convert_floats(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """A C-contiguous copy."""
    array: Floats = np.array(values, np.float64, order="C")
    if array.shape != shape:
        raise Error(f"{name} has shape {array.shape}, not {shape}")
    return array


def convert_integers(name: str, values: ArrayLike, description: str) -> Integers:
    """A one-dimensional, contiguous copy."""
    array = np.asarray(values)
    if array.ndim != 1 or array.dtype.kind not in "iuf" or (array.astype(np.int32) != array).any():
        raise Error(f"{name} must be a list of {description}")
    return array.astype(np.int32)


def convert_bonds(name: str, bonds: ArrayLike) -> Integers:
    """A C-contiguous copy with shape (bonds, 2)."""
    array = np.asarray(bonds)
    if array.size and array.shape[1:] != (2,):
        raise Error(f"{name} must be pairs of atom indices, such as [(0, 5)]")
    return convert_integers(name, array.ravel(), "pairs of atom indices").reshape(-1, 2)


def set_array_field(raw: ctypes.Structure, name: str, array: NDArray[Any]) -> None:
    """Points a field at `array`, and keeps that alive as long as the struct."""
    setattr(raw, name, array.ctypes.data)
    setattr(raw, f"{name}_array", array)


def copy_floats(address: int | None, *shape: int) -> Floats:
    content = ctypes.string_at(address or 0, ctypes.sizeof(ctypes.c_double) * math.prod(shape))
    return np.frombuffer(content, np.float64).reshape(shape).copy()


def copy_integers(address: int | None, *shape: int) -> Integers:
    content = ctypes.string_at(address or 0, ctypes.sizeof(ctypes.c_int32) * math.prod(shape))
    return np.frombuffer(content, np.int32).reshape(shape).copy()


def copy_bonds(address: int | None, count: int) -> list[tuple[int, int]]:
    return [(i, j) for i, j in copy_integers(address, count, 2).tolist()]
