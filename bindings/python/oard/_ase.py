"""Conversion from and to ASE's Atoms. ASE is optional, and imported only when needed."""

import json
import numbers
import re
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ._abi import Error
from ._conversion import ANGSTROM_PER_UNIT, Unit
from ._structure import Structure, parse_structure

if TYPE_CHECKING:
    from ase import Atoms

StructureLike: TypeAlias = "Structure | Atoms"

_STATE_ARRAYS = ("initial_charges", "initial_magmoms", "masses")
_GEOMETRY_KEYS = ("properties", "lattice", "pbc")


def is_atoms(value: object) -> bool:
    return hasattr(value, "get_atomic_numbers")


def convert_to_structure(
    value: StructureLike, unit: Unit, charge: int | None = None, multiplicity: int | None = None
) -> Structure:
    """The library reads ASE Atoms as extended XYZ, so they follow the rules of such files.

    `charge` and `multiplicity` replace what the Atoms state.
    """
    if isinstance(value, Structure):
        return value
    if not is_atoms(value):
        raise TypeError(f"expected an oard.Structure or ASE Atoms, not {type(value).__name__}")
    if unit != "angstrom":
        raise Error(f"ASE Atoms are in angstrom, but unit is {unit!r}")
    return parse_structure("Atoms.xyz", _format_extended_xyz(value), charge, multiplicity)


def _format_extended_xyz(atoms: "Atoms") -> str:
    """Unlike ASE's writer, this keeps every digit and omits a calculator's results."""
    columns = {"pos": atoms.positions}
    for name in filter(atoms.has, _STATE_ARRAYS):
        columns[name] = atoms.arrays[name].reshape(len(atoms), -1)
    properties = "".join(f":{name}:R:{values.shape[1]}" for name, values in columns.items())
    fields = [f"Properties=species:S:1{properties}"]
    if atoms.pbc.any():
        fields.append(f'Lattice="{" ".join(map(str, atoms.cell.array.ravel().tolist()))}"')
        fields.append(f'pbc="{" ".join("T" if flag else "F" for flag in atoms.pbc)}"')
    for key, value in atoms.info.items():
        if not re.fullmatch(r"[^\s=\"'\\]+", str(key)) or str(key).lower() in _GEOMETRY_KEYS:
            continue
        value = (
            value.item()
            if isinstance(value, np.ndarray | np.generic) and value.size == 1
            else value
        )
        if value is True:
            # ASE reads each word of a plain comment as a key with this value.
            fields.append(str(key))
        elif isinstance(value, numbers.Real | str):
            fields.append(f"{key}={json.dumps(value, ensure_ascii=False)}")
    rows = zip(atoms.get_chemical_symbols(), np.hstack([*columns.values()]).tolist(), strict=True)
    lines = [" ".join([symbol, *map(str, values)]) for symbol, values in rows]
    return "\n".join([str(len(atoms)), " ".join(fields), *lines, ""])


def list_fixed_atoms(atoms: "Atoms") -> list[int]:
    """The indices in the FixAtoms constraints of `atoms`, which may have no other constraint."""
    from ase.constraints import FixAtoms

    for constraint in atoms.constraints:
        if not isinstance(constraint, FixAtoms):
            name = type(constraint).__name__
            raise Error(f"the ASE constraint {name} is not supported: use the constraints option")
    return [int(index) % len(atoms) for fixed in atoms.constraints for index in fixed.index]


def convert_to_atoms(structure: Structure, unit: Unit) -> "Atoms":
    from ase import Atoms

    charge, multiplicity = structure.charge, structure.multiplicity
    if charge is None or not multiplicity:
        charge, multiplicity = structure.resolve_state(unit)
    atoms = Atoms(
        numbers=structure.numbers,
        positions=ANGSTROM_PER_UNIT[unit] * structure.coordinates,
        info={"charge": charge, "multiplicity": multiplicity},
    )
    # Many calculators read the state from the sums of these arrays.
    first_atom = (np.arange(len(atoms)) == 0).astype(float)
    if charge:
        atoms.set_initial_charges(first_atom * charge)
    if multiplicity > 1:
        atoms.set_initial_magnetic_moments(first_atom * (multiplicity - 1))
    if structure.mass_numbers is not None:
        atoms.set_masses(structure.get_masses(unit))
    return atoms
