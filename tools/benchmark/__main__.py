"""Usage: scripts/bench [SECTION...] [--set SET.xyz]"""

import argparse
from pathlib import Path

from .sections import Benchmark
from .timing import set_core_count

SECTIONS = [name.removeprefix("time_") for name in vars(Benchmark) if name.startswith("time_")]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description="Prints timings as Markdown."
    )
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)} (all)")
    parser.add_argument(
        "--set",
        type=Path,
        default=Path("tests/data/reactions.xyz"),
        help="neutral H, C, N, O and F",
    )
    parser.add_argument(
        "--peer-atoms", type=int, default=50, help="the largest size for the peers (50)"
    )
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")

    set_core_count(1)
    for section in options.sections or SECTIONS:
        getattr(Benchmark(options.set, options.peer_atoms), f"time_{section}")()


main()
