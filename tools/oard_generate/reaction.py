"""The reactions of a reaction set, each as three frames."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .bonding import perceive_bonds
from .errors import InputError
from .geometry import BondMatrix
from .keys import compute_compounds_key
from .xyz import Frame, read_frames

ROLES = ("reactant", "ts", "product")


@dataclass(frozen=True)
class Reaction:
    reactant: Frame
    ts: Frame
    product: Frame

    @cached_property
    def graphs(self) -> tuple[BondMatrix, BondMatrix]:
        """The bonds of the reactant and of the product."""
        return (
            perceive_bonds(self.reactant.symbols, self.reactant.xyz),
            perceive_bonds(self.product.symbols, self.product.xyz),
        )

    @property
    def compounds_key(self) -> str:
        return _compute_compounds_key(self.reactant, self.product)

    def to_text(self) -> str:
        return self.reactant.to_text() + self.ts.to_text() + self.product.to_text()


def _compute_compounds_key(*endpoints: Frame) -> str:
    return compute_compounds_key(
        *((frame.symbols, perceive_bonds(frame.symbols, frame.xyz)) for frame in endpoints)
    )


def _select_roles(frames: Iterable[Frame], roles: Iterable[str], source: Path) -> list[list[Frame]]:
    """For each reaction id, its frames with the given roles."""
    frames_by_id: dict[str, dict[str, Frame]] = {}
    try:
        for frame in frames:
            frames_by_id.setdefault(frame.info["id"], {})[frame.info["role"]] = frame
        return [[by_role[role] for role in roles] for by_role in frames_by_id.values()]
    except KeyError as missing:
        raise InputError(f"{source} is not a reaction set: a reaction has no {missing}") from None


def group_frames(frames: Iterable[Frame], source: Path) -> list[Reaction]:
    return [Reaction(*selected) for selected in _select_roles(frames, ROLES, source)]


def read_reactions(path: Path) -> list[Reaction]:
    return group_frames(read_frames(path), path)


def read_compounds_keys(path: Path) -> set[str]:
    """The compounds key of each reaction in a set, which needs no `ts` frames or atom mapping."""
    endpoint_pairs = _select_roles(read_frames(path), ("reactant", "product"), path)
    return {_compute_compounds_key(*endpoints) for endpoints in endpoint_pairs}
