"""The saddle benchmark, on reactions whose saddles are known."""

import os
from pathlib import Path

import numpy as np
from measure.program import Program
from measure.reactions import Reaction, read_reactions, select_evenly
from measure.saddles import measure_relaxation, measure_searches
from measure.scrambling import scramble_reaction
from oard_generate.errors import InputError

ROOT = Path(__file__).parents[2]
REACTIONS = select_evenly(read_reactions(ROOT / "tests/data/reactions.xyz"), 2)
PROGRAM = Program(os.environ.get("OARD", str(ROOT / "target/release/oard")), [])


def test_a_selection_spans_the_whole_set():
    assert select_evenly(list(range(11)), 3) == [0, 5, 10]
    assert select_evenly([0, 1], 5) == [0, 1]


def test_scrambling_changes_the_atom_order_and_keeps_the_atoms():
    for reaction in REACTIONS:
        scrambled = scramble_reaction(reaction)
        assert scrambled["reactant"].symbols != scrambled["product"].symbols
        assert sorted(scrambled["product"].symbols) == sorted(reaction["product"].symbols)


def test_searches_reach_the_reference_saddles():
    figures = measure_searches(PROGRAM, REACTIONS)
    assert figures["with_a_reference"] == figures["oard_saddle"]["successes"] == 2
    assert figures["oard_saddle"]["median_gradients"] >= figures["first_guess"]["median_gradients"]


def test_a_higher_saddle_is_confirmed_but_no_success():
    class HigherSaddles(Program):
        def search_from(self, reaction, start):
            found = super().search_from(reaction, start)
            if start is reaction["ts"]:
                found["saddles"][0]["energy"] -= 0.1
            return found

    summary = measure_searches(HigherSaddles(*PROGRAM), REACTIONS[:1])["oard_saddle"]
    assert (summary["confirmed"], summary["successes"]) == (1, 0)


def test_a_refused_reaction_counts_as_a_failure_and_is_named(capsys):
    class RefusingProgram(Program):
        def run(self, *arguments):
            if "--start" not in arguments:
                raise InputError("no such spin")
            return super().run(*arguments)

    figures = measure_searches(RefusingProgram(*PROGRAM), REACTIONS[:1])
    assert (figures["with_a_reference"], figures["oard_saddle"]["confirmed"]) == (1, 0)
    assert f"{REACTIONS[0].id} counts as a failure: no such" in capsys.readouterr().err


def test_a_saddle_does_not_relax():
    class TrueGuesses(Program):
        def generate_guess(self, reaction: Reaction, *_):
            return {"coordinates": np.array(reaction["ts"].xyz)}

    assert abs(measure_relaxation(TrueGuesses(*PROGRAM), REACTIONS)["median"]) < 0.1
