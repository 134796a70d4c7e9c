"""Loading a model, and inference."""

import os
from collections.abc import Iterable
from ctypes import byref, c_double, c_void_p, sizeof
from typing import Literal, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _abi, _structs
from ._abi import library
from ._ase import StructureLike, convert_to_structure, is_atoms
from ._conversion import (
    Unit,
    check_integer,
    check_string,
    convert_floats,
    get_constant,
    get_unit_code,
    set_array_field,
)
from ._guess import Guess, ReactionContext, take_guesses
from ._options import Options, convert_options
from ._potential import CallbackScope, Potential
from ._reaction import Reaction, view_reaction, view_reaction_annotations
from ._search import SearchResult, take_search_result
from ._structure import Structure, convert_atomic_numbers, view_annotations, view_structure


class Model:
    """The model file at `path`, or a built-in model. Threads may use one concurrently."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        built_in: Literal["pair", "diffusion"] = "pair",
        device: str = "cpu",
        backend: Literal["auto", "native", "torch"] = "auto",
    ) -> None:
        options, model = _structs.LoadOptions(), c_void_p()
        library.oard_load_options_init(byref(options), sizeof(options))
        options.built_in = check_string("built_in", built_in.encode())
        options.device = check_string("device", device.encode())
        options.backend = get_constant("backend", backend, _abi.BACKENDS)
        encoded_path = None if path is None else check_string("path", os.fsencode(path))
        library.oard_load(encoded_path, byref(options), byref(model))
        self._handle = _abi.Handle(model.value, library.oard_model_free)

    def generate(self, reaction: Reaction, **options: Unpack[Options]) -> list[Guess]:
        """From 1 to `guesses` distinct guesses, best first."""
        raw_options, guesses = _convert_reaction_options(reaction, options), c_void_p()
        library.oard_generate_ts(
            self._handle, byref(view_reaction(reaction)), byref(raw_options), byref(guesses)
        )
        return take_guesses(guesses.value, ReactionContext.from_reaction(reaction))

    def generate_batch(
        self, reactions: Iterable[Reaction], **options: Unpack[Options]
    ) -> list[list[Guess] | _abi.Error]:
        """`generate` for each, on `threads` threads. An invalid reaction's result is its error."""
        inputs = list(reactions)
        results: dict[int, list[Guess] | _abi.Error] = {}
        for mapping in {reaction.mapping for reaction in inputs}:
            group = {index: item for index, item in enumerate(inputs) if item.mapping == mapping}
            raw_reactions = (_structs.Reaction * len(group))(*map(view_reaction, group.values()))
            annotations = [view_reaction_annotations(reaction) for reaction in group.values()]
            raw_options = convert_options(options, annotations, mapping)
            handles = (c_void_p * len(group))()
            library.oard_generate_batch(
                self._handle, len(group), raw_reactions, byref(raw_options), handles
            )
            for (index, reaction), address in zip(group.items(), handles[:], strict=True):
                try:
                    results[index] = take_guesses(address, ReactionContext.from_reaction(reaction))
                except _abi.Error as error:
                    results[index] = error
        return [results[index] for index in range(len(inputs))]

    def find_ts(
        self,
        reaction: Reaction,
        potential: "Potential | None" = None,
        *,
        screening: 'Potential | Literal["xtb"] | None' = None,
        solvent: str | None = None,
        start: ArrayLike | None = None,
        max_candidates: int = 0,
        max_conformers: int = -1,
        max_gradients: int = 0,
        stop_at_first: bool = False,
        **options: Unpack[Options],
    ) -> SearchResult:
        """The lowest confirmed saddles, at most `guesses` of them. Finding none is not an error.

        Without `potential` it uses the built-in xTB, in `solvent`. With a cheaper `screening`
        potential, or "xtb", the search runs on that, and `potential` only refines and confirms its
        results. The other arguments are those of `oard_search_options` in oard.h.
        """
        raw, result = _structs.SearchOptions(), c_void_p()
        library.oard_search_options_init(byref(raw), sizeof(raw))
        raw.max_candidates = check_integer("max_candidates", max_candidates)
        raw.max_conformers = check_integer("max_conformers", max_conformers)
        raw.max_gradients = check_integer("max_gradients", max_gradients)
        raw.stop_at_first = bool(stop_at_first)
        raw.solvent = None if solvent is None else check_string("solvent", solvent.encode())
        context = ReactionContext.from_reaction(reaction)
        coordinates = context.template.coordinates
        if start is not None:
            set_array_field(raw, "start", convert_floats("start", start, coordinates.shape))
        with CallbackScope(reaction.unit, lambda: context.create_structure(coordinates)) as scope:
            library.oard_find_ts(
                self._handle,
                byref(view_reaction(reaction)),
                byref(scope.create_struct(potential)),
                byref(scope.create_struct(None))
                if screening == "xtb"
                else scope.convert_potential(screening),
                byref(_convert_reaction_options(reaction, options)),
                byref(raw),
                byref(result),
            )
            return take_search_result(result.value, context)

    def confidence(
        self, reaction: Reaction, ts: "StructureLike | ArrayLike", **options: Unpack[Options]
    ) -> float:
        """The confidence of any structure or coordinates in the reactant's atom order."""
        if not _is_structure_like(ts):
            ts = Structure(reaction.reactant.numbers, cast(ArrayLike, ts))
        # Only its geometry is used, so its own charge and spin are overridden.
        structure = convert_to_structure(cast(StructureLike, ts), reaction.unit, 0, 1)
        confidence = c_double()
        library.oard_confidence(
            self._handle,
            byref(view_reaction(reaction)),
            byref(view_structure(structure)),
            byref(_convert_reaction_options(reaction, options)),
            byref(confidence),
        )
        return confidence.value

    def explore(
        self,
        start: "StructureLike | ArrayLike",
        unit: Unit = "angstrom",
        **options: Unpack[Options],
    ) -> list[Guess]:
        """New neutral, closed-shell reactions of a reactant, or of a list of atomic numbers.

        Each guess's `ends` are its reaction. It needs a diffusion model.
        """
        if _is_structure_like(start):
            structure = convert_to_structure(cast(StructureLike, start), unit)
            raw_start = view_structure(structure)
        else:
            numbers = convert_atomic_numbers(cast(ArrayLike, start))
            structure = Structure(numbers, np.zeros((len(numbers), 3)))
            raw_start = _structs.Structure(len(numbers), structure.numbers.ctypes.data, None)
        annotations = _structs.ReactionAnnotations(view_annotations(structure))
        raw_options, guesses = convert_options(options, [annotations]), c_void_p()
        library.oard_explore(
            self._handle, byref(raw_start), get_unit_code(unit), byref(raw_options), byref(guesses)
        )
        template = structure.with_coordinates(structure.coordinates)
        template.charge, template.multiplicity = 0, 1
        return take_guesses(guesses.value, ReactionContext(template, unit))


def _is_structure_like(value: object) -> bool:
    return isinstance(value, Structure) or is_atoms(value)


def _convert_reaction_options(reaction: Reaction, options: Options) -> _structs.Options:
    return convert_options(options, [view_reaction_annotations(reaction)], reaction.mapping)
