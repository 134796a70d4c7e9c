"""How many of `oard explore`'s samples have valid valences, and how many reactions xTB confirms."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from oard_generate.errors import InputError
from oard_generate.xyz import Frame

from .program import Program
from .reactions import Json, Reaction

SAMPLE_COUNT = 64


def _is_confirmed(program: Program, proposal: Json) -> bool:
    """Whether the proposal's own guess leads to a saddle between its endpoints."""
    symbols = tuple(proposal["elements"])
    roles = ("reactant", "product")
    reaction = Reaction({role: Frame({}, symbols, np.array(proposal[role])) for role in roles})
    guess = reaction.create_frame(proposal["guesses"][0]["coordinates"])
    try:
        # The search needs no diffusion model, whatever the options name.
        return program._replace(options=[]).search_from(reaction, guess) is not None
    except InputError:
        return False


def _count_outcomes(program: Program, starts: Iterable[list[str | Sequence[Frame]]]) -> Json:
    counts = Counter[str]()
    for arguments in starts:
        counts["samples"] += SAMPLE_COUNT
        try:
            found = program.run("explore", *arguments, "--json", "--samples", str(SAMPLE_COUNT))
        except InputError as error:
            if "none of" in str(error):
                continue
            raise
        confirmed_count = sum(_is_confirmed(program, proposal) for proposal in found["reactions"])
        counts.update(
            valid=found["sane"], reactions=len(found["reactions"]), confirmed=confirmed_count
        )
    return dict(counts)


def measure_from_reactants(program: Program, reactions: list[Reaction]) -> Json:
    """how many explored samples are valid, and how many reactions xTB confirms; needs LibTorch"""
    return _count_outcomes(program, ([[reaction["reactant"]]] for reaction in reactions))


def measure_from_formulas(program: Program, reactions: list[Reaction]) -> Json:
    """the same, from the formulas alone"""
    formulas = ("".join(reaction["reactant"].symbols) for reaction in reactions)
    return _count_outcomes(program, (["--formula", formula] for formula in formulas))
