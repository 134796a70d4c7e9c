"""The constants and functions of oard.h, for ctypes, which releases the GIL in every call."""

import ctypes
import enum
import os
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int32, c_size_t, c_void_p
from pathlib import Path

MAX_ATOMS = 500
BROKEN, FORMED = 1, 2
UNITS = {"angstrom": 1, "bohr": 2}
BACKENDS = {"auto": 0, "native": 1, "torch": 2}
MAPPINGS = {"auto": 0, "given": 1, "search": 2}
TARGETS = {"saddle": 0, "minimum": 1}
IRC_DIRECTIONS = {"forward": 1, "reverse": 2}


class Status(enum.IntEnum):
    INVALID_ARGUMENT = 1
    INVALID_INPUT = 2
    FILE_ERROR = 3
    MODEL_ERROR = 4
    DEVICE_ERROR = 5
    INTERNAL_ERROR = 6
    SEARCH_FAILED = 7
    STOPPED = 8


class Note(enum.Flag):
    LOW_CONFIDENCE = 1
    OUTSIDE_TRAINING = 2
    NOT_ONE_STEP = 4
    PRODUCT_MIRRORED = 8
    RIVAL_MECHANISM = 16
    MULTIPLICITY_ASSUMED = 32
    SPECTATOR = 64
    NO_BARRIER = 128
    UNSTABLE_ENDPOINT = 256
    INTERMEDIATE = 512
    OTHER_MECHANISM = 1024


class OptimizerStatus(enum.Enum):
    RUNNING = 0
    CONVERGED = 1
    FAILED = 2
    STOPPED = 3


class CallbackStatus(enum.IntEnum):
    OK = 0
    FAILED = 1
    STOP = 2


class Error(Exception):
    """A failed call. Its message numbers atoms from 1."""

    gradient_count = 0
    """The gradients that a failed saddle search or Hessian has spent."""

    def __init__(self, message: str, status: Status = Status.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.status = status


class Handle:
    """Owns a pointer from the library, and frees it when collected. It cannot be pickled."""

    def __init__(self, address: int | None, free: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p(address)
        self.address = address or 0
        # At interpreter exit, a daemon thread may still be using it.
        weakref.finalize(self, free, self._as_parameter_).atexit = False


def _check_status(status: int) -> None:
    if status:
        raise Error(library.oard_last_error().decode(), Status(status))


def _load_library() -> ctypes.CDLL:
    """`OARD_LIBRARY` names a library file to use instead of the one in the package."""
    path = os.environ.get("OARD_LIBRARY") or Path(__file__).with_name("liboard.so")
    loaded = ctypes.CDLL(str(path))
    pointer, size, integer, string = c_void_p, c_size_t, c_int32, c_char_p
    signatures = {
        "oard_load_options_init": (pointer, size),
        "oard_options_init": (pointer, size),
        "oard_read_structure": (string, integer, pointer, pointer),
        "oard_parse_structure": (string, string, size, integer, pointer, pointer),
        "oard_resolve_state": (pointer,) * 4,
        "oard_resolve_system_state": (pointer,) * 3,
        "oard_get_masses": (pointer, size, pointer),
        "oard_load": (string, pointer, pointer),
        "oard_generate_ts": (pointer,) * 4,
        "oard_generate_batch": (pointer, size, pointer, pointer, pointer),
        "oard_confidence": (pointer,) * 5,
        "oard_explore": (pointer, pointer, integer, pointer, pointer),
        "oard_guesses_count": (pointer, pointer),
        "oard_guess_coordinates": (pointer, size, size, pointer),
        "oard_guess_confidence": (pointer, size, pointer),
        "oard_guess_barrier": (pointer, size, pointer, pointer),
        "oard_guess_mapping": (pointer, size, size, pointer, pointer),
        "oard_guess_bonds": (pointer, size, integer, size, pointer, pointer),
        "oard_guess_notes": (pointer, size, pointer, pointer),
        "oard_guess_mode": (pointer, size, size, pointer),
        "oard_guess_ends": (pointer, size, size, pointer, pointer),
        "oard_guess_path": (pointer, size, size, size, pointer, pointer),
        "oard_get_guess_hessian": (pointer, size, size, pointer),
        "oard_create_xtb": (pointer, string, pointer),
        "oard_evaluate_xtb": (pointer, integer, size, pointer, pointer, pointer),
        "oard_optimizer_options_init": (pointer, size),
        "oard_create_optimizer": (pointer,) * 3,
        "oard_step_optimizer": (pointer, size, pointer, c_double, pointer, pointer, pointer),
        "oard_run_optimizer": (pointer,) * 3,
        "oard_get_optimizer_coordinates": (pointer, size, pointer),
        "oard_get_optimizer_progress": (pointer, pointer),
        "oard_save_optimizer": (pointer, size, pointer, pointer),
        "oard_restore_optimizer": (pointer, size, integer, pointer),
        "oard_optimize_saddle": (pointer,) * 5,
        "oard_verify_saddle": (pointer,) * 5,
        "oard_irc_options_init": (pointer, size),
        "oard_follow_irc": (pointer, pointer, integer, pointer, pointer),
        "oard_compute_hessian": (pointer, pointer, pointer, integer, size, pointer, pointer),
        "oard_compute_normal_modes": (pointer, pointer, size, pointer, pointer, pointer),
        "oard_search_options_init": (pointer, size),
        "oard_find_ts": (pointer,) * 7,
    }
    for name, argument_types in signatures.items():
        function = getattr(loaded, name)
        function.argtypes, function.restype = argument_types, _check_status
    for function in (
        loaded.oard_model_free,
        loaded.oard_guesses_free,
        loaded.oard_free_system,
        loaded.oard_free_xtb,
        loaded.oard_free_optimizer,
        loaded.oard_free_saddle,
        loaded.oard_free_irc,
        loaded.oard_free_search_result,
    ):
        function.argtypes, function.restype = (pointer,), None
    loaded.oard_last_error.restype = loaded.oard_version.restype = string
    loaded.oard_has_torch.restype = integer
    return loaded


library = _load_library()
