"""Hides a reaction's atom mapping and the placement of its molecules."""

import zlib

import numpy as np
from oard_generate.bonding import perceive_bonds
from oard_generate.geometry import IntArray, list_molecules
from oard_generate.keys import compute_endpoints_key
from oard_generate.xyz import Frame
from scipy.spatial.transform import Rotation

from .reactions import Reaction

# Å between the centers of successive molecules.
MOLECULE_SPACING = 30.0


def _scramble_frame(frame: Frame, permutation: IntArray, rng: np.random.Generator) -> Frame:
    xyz = frame.xyz.copy()
    for index, atoms in enumerate(list_molecules(perceive_bonds(frame.symbols, frame.xyz))):
        rotated = Rotation.random(rng=rng).apply(xyz[atoms] - xyz[atoms].mean(axis=0))
        xyz[atoms] = rotated + rng.normal(size=3) + [MOLECULE_SPACING * index, 0, 0]
    return Frame(frame.info, tuple(frame.symbols[atom] for atom in permutation), xyz[permutation])


def _compute_constitution_key(frame: Frame) -> str:
    graph = perceive_bonds(frame.symbols, frame.xyz)
    return compute_endpoints_key(frame.symbols, graph, graph)


def scramble_reaction(reaction: Reaction) -> Reaction:
    """The endpoints with shuffled atoms and randomly placed molecules, seeded by the id.

    A reaction between identical compounds keeps its mapping, since nothing else defines it.
    """
    rng = np.random.default_rng(zlib.crc32(reaction.id.encode()))
    reactant, product = reaction.endpoints
    first, second = (rng.permutation(len(reactant.symbols)) for _ in range(2))
    if _compute_constitution_key(reactant) == _compute_constitution_key(product):
        second = first
    return Reaction(
        reactant=_scramble_frame(reactant, first, rng),
        product=_scramble_frame(product, second, rng),
    )
