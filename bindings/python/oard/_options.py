"""The keyword options of a model's calls."""

from collections.abc import Sequence
from ctypes import addressof, byref, sizeof
from typing import Any, Literal, TypedDict, cast

from numpy.typing import ArrayLike

from . import _abi, _structs
from ._conversion import (
    check_integer,
    check_option_names,
    convert_bonds,
    get_constant,
    set_array_field,
)

MappingName = Literal["auto", "given", "search"]


class Options(TypedDict, total=False):
    """As `oard_options` in oard.h. `forming` and `breaking` are pairs of reactant atom indices."""

    guesses: int
    mapping: MappingName
    use_placement: bool
    threads: int
    seed: int
    forming: ArrayLike
    breaking: ArrayLike
    samples: int
    steps: int
    resamplings: int
    jump: int


def convert_options(
    options: Options,
    annotations: Sequence[_structs.ReactionAnnotations],
    default_mapping: MappingName = "auto",
) -> _structs.Options:
    """`annotations` has one entry for each reaction of the call."""
    check_option_names(options, Options.__annotations__)
    raw = _structs.Options()
    _abi.library.oard_options_init(byref(raw), sizeof(raw))
    raw.mapping = get_constant("mapping", options.get("mapping", default_mapping), _abi.MAPPINGS)
    raw.annotations_array = (_structs.ReactionAnnotations * len(annotations))(*annotations)
    raw.annotations = addressof(raw.annotations_array)
    for name, value in cast(dict[str, Any], options).items():
        if name in ("forming", "breaking"):
            bonds = convert_bonds(name, value)
            set_array_field(raw, name, bonds)
            setattr(raw, f"{name}_count", len(bonds))
        elif name == "seed":
            raw.seed = check_integer(name, value, range(2**64))
        elif name == "use_placement":
            raw.use_placement = bool(value)
        elif name != "mapping":
            setattr(raw, name, check_integer(name, value))
    return raw
