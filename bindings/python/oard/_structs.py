"""The structs and callback types of oard.h, for ctypes."""

import ctypes
from ctypes import CFUNCTYPE, c_char_p, c_double, c_int32, c_size_t, c_uint64, c_void_p

GradientCallback = CFUNCTYPE(c_int32, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p)
ResetCallback = CFUNCTYPE(None, c_void_p)
StopCallback = CFUNCTYPE(c_int32, c_void_p)


class LoadOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_char_p),
        ("backend", c_int32),
        ("built_in", c_char_p),
    )


class Structure(ctypes.Structure):
    _fields_ = (("atoms", c_size_t), ("numbers", c_void_p), ("coordinates", c_void_p))


class Reaction(ctypes.Structure):
    _fields_ = (
        ("reactant", Structure),
        ("product", Structure),
        ("unit", c_int32),
        ("charge", c_int32),
        ("multiplicity", c_int32),
    )


class State(ctypes.Structure):
    _fields_ = (("charge", c_int32), ("has_charge", c_int32), ("multiplicity", c_int32))


class Annotations(ctypes.Structure):
    _fields_ = (("state", State), ("mass_numbers", c_void_p), ("molecule_states", c_char_p))


class ReactionAnnotations(ctypes.Structure):
    _fields_ = (("reactant", Annotations), ("product", Annotations), ("has_charge", c_int32))


class System(ctypes.Structure):
    _fields_ = (("structure", Structure), ("unit", c_int32), ("annotations", Annotations))


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("guesses", c_int32),
        ("mapping", c_int32),
        ("use_placement", c_int32),
        ("threads", c_int32),
        ("seed", c_uint64),
        ("forming_count", c_size_t),
        ("forming", c_void_p),
        ("breaking_count", c_size_t),
        ("breaking", c_void_p),
        ("samples", c_int32),
        ("steps", c_int32),
        ("resamplings", c_int32),
        ("jump", c_int32),
        ("annotations", c_void_p),
    )


class Potential(ctypes.Structure):
    _fields_ = (
        ("callback", GradientCallback),
        ("user_data", c_void_p),
        ("xtb", c_void_p),
        ("reset_guess", ResetCallback),
        ("should_stop", StopCallback),
    )


class Constraint(ctypes.Structure):
    _fields_ = (
        ("atom_count", c_int32),
        ("atoms", c_int32 * 4),
        ("has_value", c_int32),
        ("value", c_double),
    )


class OptimizerOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("target", c_int32),
        ("max_gradients", c_int32),
        ("gradient_tolerance", c_double),
        ("displacement_tolerance", c_double),
        ("max_bond_drift", c_double),
        ("mode", c_void_p),
        ("hessian", c_void_p),
        ("changing_bond_count", c_size_t),
        ("changing_bonds", c_void_p),
        ("frozen_atom_count", c_size_t),
        ("frozen_atoms", c_void_p),
        ("constraint_count", c_size_t),
        ("constraints", c_void_p),
    )


class OptimizerProgress(ctypes.Structure):
    _fields_ = (
        ("status", c_int32),
        ("atoms", c_size_t),
        ("gradient_count", c_size_t),
        ("energy", c_double),
        ("max_gradient", c_double),
        ("message", c_char_p),
    )


class Saddle(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("atoms", c_size_t),
        ("coordinates", c_void_p),
        ("energy", c_double),
        ("imaginary_wavenumber", c_double),
        ("mode", c_void_p),
    )


class IrcOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("max_gradients", c_int32),
        ("max_minimization_gradients", c_int32),
        ("gradient_tolerance", c_double),
        ("max_step", c_double),
    )


class Irc(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("atoms", c_size_t),
        ("point_count", c_size_t),
        ("path", c_void_p),
        ("energies", c_void_p),
        ("arc_lengths", c_void_p),
        ("endpoint", c_void_p),
        ("endpoint_energy", c_double),
        ("gradient_count", c_size_t),
        ("failure", c_char_p),
    )


class SearchOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("max_candidates", c_int32),
        ("max_conformers", c_int32),
        ("max_gradients", c_int32),
        ("stop_at_first", c_int32),
        ("start", c_void_p),
        ("solvent", c_char_p),
    )


class ConfirmedSaddle(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("coordinates", c_void_p),
        ("energy", c_double),
        ("barrier", c_double),
        ("reverse_barrier", c_double),
        ("imaginary_wavenumber", c_double),
        ("mode", c_void_p),
        ("reactant", c_void_p),
        ("product", c_void_p),
        ("point_count", c_size_t),
        ("path", c_void_p),
        ("path_energies", c_void_p),
        ("ts_image", c_size_t),
        ("broken_count", c_size_t),
        ("broken", c_void_p),
        ("formed_count", c_size_t),
        ("formed", c_void_p),
        ("guess_index", c_int32),
        ("source", c_char_p),
    )


class Intermediate(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("coordinates", c_void_p),
        ("energy", c_double),
        ("description", c_char_p),
    )


class SearchResult(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("atoms", c_size_t),
        ("saddle_count", c_size_t),
        ("saddles", c_void_p),
        ("intermediate_count", c_size_t),
        ("intermediates", c_void_p),
        ("gradient_count", c_size_t),
        ("screening_gradient_count", c_size_t),
        ("was_stopped", c_int32),
        ("note_codes", c_int32),
        ("notes", c_char_p),
        ("attempts", c_char_p),
        ("failure", c_char_p),
    )
