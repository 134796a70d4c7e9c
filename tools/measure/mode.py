"""The agreement of oard's reaction mode with the imaginary mode of GFN2-xTB.

The overlap is the absolute cosine between the two Cartesian displacements, after the saddle is
superimposed on the guess and rigid motion is projected out. The saddle is the confirmed one that
the true TS leads to; a reaction that has none is left out.
"""

import numpy as np
from oard_generate.geometry import FloatArray
from scipy.linalg import null_space
from scipy.spatial.transform import Rotation

from .program import Program
from .reactions import Json, Reaction, compute_median


def _transfer_mode(guess: FloatArray, saddle: FloatArray, mode: FloatArray) -> FloatArray:
    """The saddle's mode as a unit vector at the guess, free of translation and rotation."""
    centered = guess - guess.mean(axis=0)
    rotation = Rotation.align_vectors(centered, saddle - saddle.mean(axis=0))[0]
    rigid_motions = [np.tile(axis, len(guess)) for axis in np.eye(3)]
    rigid_motions += [np.cross(axis, centered).ravel() for axis in np.eye(3)]
    internal_basis = null_space(np.array(rigid_motions), rcond=1e-6)
    projected = internal_basis @ (internal_basis.T @ rotation.apply(mode).ravel())
    return np.asarray(projected / np.linalg.norm(projected))


def measure_overlap(program: Program, reactions: list[Reaction]) -> Json:
    """the overlap of oard's reaction mode with xTB's imaginary mode"""
    overlaps = []
    for reaction in reactions:
        if found := program.search_from(reaction, reaction["ts"]):
            guess, saddle = (
                program.generate_guess(reaction, "--mapping", "given"),
                found["saddles"][0],
            )
            arrays = map(np.array, (guess["coordinates"], saddle["coordinates"], saddle["mode"]))
            overlaps.append(abs(float(_transfer_mode(*arrays) @ np.ravel(guess["mode"]))))
    return {
        "reactions": len(reactions),
        "with_a_saddle": len(overlaps),
        "median": compute_median(overlaps),
    }
