"""Usage: scripts/measure MEASURE SET.xyz"""

import argparse
import json
from pathlib import Path

from oard_generate.errors import InputError

from . import averaged, energy, explore, gradients, mode, saddles
from .program import Program
from .reactions import read_reactions, select_evenly

MEASURES = {
    "saddles": saddles.measure_searches,
    "relaxation": saddles.measure_relaxation,
    "energy": energy.measure_energy_error,
    "averaged": averaged.measure_baseline,
    "mode": mode.measure_overlap,
    "xtb-gradients": gradients.measure_xtb_gradients,
    "dft-gradients": gradients.measure_dft_gradients,
    "explore": explore.measure_from_reactants,
    "explore-formula": explore.measure_from_formulas,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/measure",
        description="Prints figures as JSON. Further options, such as --model, go to oard.",
        epilog="\n".join(f"{name}: {measure.__doc__}" for name, measure in MEASURES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("set", type=Path, help="a reaction set")
    parser.add_argument("--reactions", type=int, default=100, help="how many, evenly spread (100)")
    parser.add_argument("--max-atoms", type=int, default=500, help="leave out larger reactions")
    parser.add_argument("--oard", default="target/release/oard")
    options, oard_options = parser.parse_known_args()
    if options.reactions < 1:
        parser.error("--reactions must be at least 1")
    try:
        reactions = read_reactions(options.set)
        eligible = [r for r in reactions if len(r["reactant"].symbols) <= options.max_atoms]
        program = Program(options.oard, oard_options)
        figures = MEASURES[options.measure](program, select_evenly(eligible, options.reactions))
    except (InputError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    print(json.dumps(figures, indent=2))


main()
