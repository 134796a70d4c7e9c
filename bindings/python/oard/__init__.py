"""Transition states from a reactant and a product. Atom indices start at 0."""

from ._abi import Error, Note, OptimizerStatus, Status, library
from ._guess import Barrier, Guess, Path
from ._model import Model
from ._optimizer import Optimizer, minimize
from ._optimizer_options import Constraint, OptimizerOptions
from ._options import Options
from ._potential import Potential, PotentialFailure, StopSearch, Xtb
from ._reaction import Reaction
from ._saddle import Irc, Saddle, optimize_saddle, verify_saddle
from ._search import ConfirmedSaddle, Intermediate, SearchResult
from ._structure import Structure, read_structure
from ._vibrations import Vibrations, compute_vibrations

__all__ = [
    "Barrier",
    "ConfirmedSaddle",
    "Constraint",
    "Error",
    "Guess",
    "Intermediate",
    "Irc",
    "Model",
    "Note",
    "Optimizer",
    "OptimizerOptions",
    "OptimizerStatus",
    "Options",
    "Path",
    "Potential",
    "PotentialFailure",
    "Reaction",
    "Saddle",
    "SearchResult",
    "Status",
    "StopSearch",
    "Structure",
    "Vibrations",
    "Xtb",
    "compute_vibrations",
    "has_torch",
    "minimize",
    "optimize_saddle",
    "read_structure",
    "verify_saddle",
]
__version__: str = library.oard_version().decode()


def has_torch() -> bool:
    """Whether this build has LibTorch, which CUDA and the diffusion model need."""
    return bool(library.oard_has_torch())
