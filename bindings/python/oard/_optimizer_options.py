"""The starting geometry and the keyword options of an optimization."""

from collections.abc import Sequence
from ctypes import addressof, byref, c_int32, sizeof
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, TypedDict, cast

from numpy.typing import ArrayLike

from . import _abi, _structs
from ._ase import convert_to_structure, is_atoms, list_fixed_atoms
from ._conversion import (
    Unit,
    check_integer,
    check_option_names,
    convert_bonds,
    convert_floats,
    convert_integers,
    get_constant,
    set_array_field,
)
from ._guess import Guess
from ._structure import Structure, view_system

if TYPE_CHECKING:
    from ase import Atoms

Start: TypeAlias = "Guess | Structure | Atoms"
Target = Literal["saddle", "minimum"]


class Constraint(NamedTuple):
    """A distance, angle or dihedral angle that an optimization holds constant."""

    atoms: Sequence[int]
    """2, 3 or 4 atom indices."""
    value: float | None = None
    """In the length unit or in degrees. None keeps the value of the starting geometry."""


class OptimizerOptions(TypedDict, total=False):
    """As `oard_optimizer_options` in oard.h; None selects the default.

    A guess as the start supplies `unit`, `mode` and `changing_bonds`. ASE Atoms supply
    `frozen_atoms` from FixAtoms.
    """

    unit: Unit
    max_gradients: int | None
    gradient_tolerance: float | None
    displacement_tolerance: float | None
    max_bond_drift: float | None
    mode: ArrayLike | None
    hessian: ArrayLike | None
    changing_bonds: ArrayLike | None
    frozen_atoms: ArrayLike | None
    constraints: Sequence[Constraint | Sequence[int]] | None


class OptimizationInput:
    """The C arguments for a start and its options, with the objects that they point into."""

    def __init__(self, start: Start, target: Target, options: OptimizerOptions) -> None:
        check_option_names(options, OptimizerOptions.__annotations__)
        values = {name: value for name, value in cast(Any, options).items() if value is not None}
        self.unit: Unit = values.pop("unit", start.unit if isinstance(start, Guess) else "angstrom")
        if isinstance(start, Guess):
            if self.unit != start.unit:
                raise _abi.Error(f"the guess is in {start.unit}, but unit is {self.unit!r}")
            values = {"mode": start.mode(), "changing_bonds": start.broken + start.formed} | values
            start = start.to_structure()
        elif is_atoms(start):
            values = {"frozen_atoms": list_fixed_atoms(cast("Atoms", start))} | values
        self.structure = convert_to_structure(start, self.unit)
        self.system = view_system(self.structure, self.unit)
        self.options = _convert_options(values, len(self.structure.numbers))
        self.options.target = get_constant("target", target, _abi.TARGETS)


def _convert_options(values: dict[str, Any], atom_count: int) -> _structs.OptimizerOptions:
    raw = _structs.OptimizerOptions()
    _abi.library.oard_optimizer_options_init(byref(raw), sizeof(raw))
    shapes = {"mode": (atom_count, 3), "hessian": (3 * atom_count, 3 * atom_count)}
    for name, value in values.items():
        if name in shapes:
            set_array_field(raw, name, convert_floats(name, value, shapes[name]))
        elif name == "changing_bonds":
            set_array_field(raw, name, bonds := convert_bonds(name, value))
            raw.changing_bond_count = len(bonds)
        elif name == "frozen_atoms":
            set_array_field(raw, name, atoms := convert_integers(name, value, "atom indices"))
            raw.frozen_atom_count = len(atoms)
        elif name == "constraints":
            array = (_structs.Constraint * len(value))(*map(_convert_constraint, value))
            raw.constraints_array = array
            raw.constraints, raw.constraint_count = addressof(array), len(array)
        elif name == "max_gradients":
            raw.max_gradients = check_integer(name, value, range(1, 2**31))
        else:
            setattr(raw, name, value)
    return raw


def _convert_constraint(constraint: Constraint | Sequence[int]) -> _structs.Constraint:
    atoms, value = constraint if isinstance(constraint, Constraint) else (constraint, None)
    indices = convert_integers("a constraint", atoms, "2, 3 or 4 atom indices").tolist()
    return _structs.Constraint(
        len(indices), (c_int32 * 4)(*indices[:4]), value is not None, value or 0.0
    )
