"""The simplest baseline: coordinates fitted to the mean of the two endpoints' distances."""

import numpy as np
from oard_generate.geometry import FloatArray, compute_distances
from scipy.optimize import minimize

from .program import Program
from .reactions import Json, Reaction

# Å: the noise on each starting geometry, without which a planar one would stay planar.
START_NOISE = 0.05


def _fit_mean_distances(endpoints: list[FloatArray]) -> FloatArray:
    """The better of the fits that start from each endpoint. Short distances weigh most."""
    targets = (compute_distances(endpoints[0]) + compute_distances(endpoints[1])) / 2
    weights = (targets + np.eye(len(targets))) ** -4.0

    def compute_cost(flat_xyz: FloatArray) -> tuple[float, FloatArray]:
        xyz = flat_xyz.reshape(-1, 3)
        distances = compute_distances(xyz)
        factors = weights * (distances - targets) / (distances + 1e-9)
        gradient = 4 * (factors.sum(axis=1)[:, None] * xyz - factors @ xyz)
        return float((weights * (distances - targets) ** 2).sum()), gradient.ravel()

    noise = np.random.default_rng(0).normal(0, START_NOISE, endpoints[0].size)
    starts = (endpoint.ravel() + noise for endpoint in endpoints)
    fits = (minimize(compute_cost, start, jac=True, method="L-BFGS-B") for start in starts)
    return np.asarray(min(fits, key=lambda fit: fit.fun).x.reshape(-1, 3))


def measure_baseline(program: Program, reactions: list[Reaction]) -> Json:
    """the figures of `oard eval` for averaged distances, which need the atom mapping"""
    references = [reaction[role] for reaction in reactions for role in ("reactant", "ts")]
    guesses = [
        reaction.create_frame(_fit_mean_distances([frame.xyz for frame in reaction.endpoints]))
        for reaction in reactions
    ]
    return program.run("eval", references, guesses)
