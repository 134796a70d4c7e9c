"""The reactions that are measured."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from oard_generate.errors import InputError
from oard_generate.geometry import FloatArray
from oard_generate.xyz import Frame, read_frames

Json = dict[str, Any]


class Reaction(dict[str, Frame]):
    """The frames of one reaction, by role."""

    def __missing__(self, role: str) -> Frame:
        raise InputError(f"this measure needs a role={role} frame in each reaction")

    @property
    def id(self) -> str:
        return self["reactant"].info["id"]

    @property
    def endpoints(self) -> list[Frame]:
        return [self["reactant"], self["product"]]

    def create_frame(self, xyz: FloatArray) -> Frame:
        """A frame of the reactant's atoms, charge and multiplicity at `xyz`."""
        reactant = self["reactant"]
        return Frame(reactant.info | {"role": "ts"}, reactant.symbols, np.asarray(xyz))


def get_state(frame: Frame) -> tuple[int, int]:
    """The charge and the multiplicity."""
    return int(frame.info.get("charge", 0)), int(frame.info.get("multiplicity", 1))


def convert_to_atoms(frame: Frame) -> Atoms:
    charge, multiplicity = get_state(frame)
    return Atoms(frame.symbols, frame.xyz, info={"charge": charge, "multiplicity": multiplicity})


def read_reactions(path: Path) -> list[Reaction]:
    by_id: dict[str, Reaction] = {}
    for frame in read_frames(path):
        if not {"id", "role"} <= frame.info.keys():
            raise InputError(f"{path} is not a reaction set: a frame has no id or no role")
        by_id.setdefault(frame.info["id"], Reaction())[frame.info["role"]] = frame
    return list(by_id.values())


def select_evenly(reactions: Sequence[Reaction], count: int) -> list[Reaction]:
    """Up to `count` reactions, evenly spread from the first to the last."""
    indices = np.linspace(0, len(reactions) - 1, min(count, len(reactions))).round().astype(int)
    return [reactions[index] for index in indices]


def compute_median(values: Sequence[float]) -> float | None:
    return round(float(np.median(values)), 3) if values else None
