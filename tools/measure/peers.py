"""The usual interpolation methods, each with its own default settings."""

from collections.abc import Callable

from ase import Atoms
from ase.mep import NEB
from geodesic_interpolate.geodesic import Geodesic
from geodesic_interpolate.interpolation import redistribute
from oard_generate.geometry import FloatArray

IMAGE_COUNT = 9
Interpolator = Callable[[Atoms, Atoms], list[FloatArray]]


def interpolate_geodesic(reactant: Atoms, product: Atoms) -> list[FloatArray]:
    """The images that geodesic-interpolate's command line gives."""
    symbols = reactant.get_chemical_symbols()
    path = redistribute(symbols, [reactant.positions, product.positions], IMAGE_COUNT, tol=0.01)
    smoother = Geodesic(symbols, path, 1.7, threshold=3, friction=0.01)
    if len(symbols) > 35:
        smoother.sweep(tol=0.002, max_iter=15, micro_iter=20)
    else:
        smoother.smooth(tol=0.002, max_iter=15)
    return list(smoother.path)


def interpolate_idpp(reactant: Atoms, product: Atoms) -> list[FloatArray]:
    images = [reactant.copy() for _ in range(IMAGE_COUNT - 1)] + [product.copy()]
    NEB(images, method="improvedtangent", remove_rotation_and_translation=True).interpolate("idpp")
    return [image.positions for image in images]
