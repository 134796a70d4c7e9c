"""The command line."""

import argparse
import math
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from .chemistry_file import BUILT_IN_PATH, load_chemistry
from .errors import InputError
from .reaction import read_compounds_keys, read_reactions
from .reoptimization import compute_source_key, reoptimize_reaction
from .report import format_report
from .run import run_tasks
from .scheduler import QuotaScheduler
from .store import Store
from .workflow import search_proposal


def _require_positive(parse: Callable[[str], float]) -> Callable[[str], float]:
    # argparse quotes this function's name in its error message.
    def positive_number(text: str) -> float:
        if not 0 < (value := parse(text)) < math.inf:
            raise ValueError(text)
        return value

    return positive_number


def _run_searches(options: argparse.Namespace, store: Store) -> None:
    chemistry = load_chemistry(options.chemistry)
    if options.oard and not shutil.which(options.oard):
        raise InputError(f"--oard {options.oard} is not an executable file")
    scheduler = QuotaScheduler(chemistry, store.load(), options.scale, options.seed)
    proposals = iter(scheduler.choose_proposal, None)
    tasks = (partial(search_proposal, proposal, options.oard) for proposal in proposals)
    for attempt, reactions in run_tasks(tasks, store, options.jobs, options.hours):
        scheduler.record_result(attempt, reactions)
    print(f"quotas not met: {', '.join(scheduler.unmet_quotas) or 'none'}", file=sys.stderr)


def _print_report(options: argparse.Namespace, store: Store) -> None:
    targets = load_chemistry(options.chemistry).compute_targets(options.scale)
    print(format_report(store.load(), targets), end="")


def _pack_journal(options: argparse.Namespace, store: Store) -> None:
    excluded = {key for path in options.exclude for key in read_compounds_keys(path)}
    kept_count, excluded_count = store.pack(excluded)
    print(f"packed {kept_count} reactions; dropped {excluded_count} as excluded", file=sys.stderr)


def _reoptimize_set(options: argparse.Namespace, store: Store) -> None:
    reactions, attempts = read_reactions(options.set), store.load().attempts
    tasks = [
        partial(reoptimize_reaction, reaction)
        for reaction in reactions
        if compute_source_key(reaction) not in attempts
    ]
    done_count = sum(1 for _ in run_tasks(tasks, store, options.jobs, options.hours))
    kept_count, _ = store.pack(())
    summary = f"packed {kept_count} reactions; {len(tasks) - done_count} remain to be searched"
    print(summary, file=sys.stderr)


def _build_parser() -> argparse.ArgumentParser:
    journal, data, quotas, limits = (argparse.ArgumentParser(add_help=False) for _ in range(4))
    add = journal.add_argument
    add("--journal", type=Path, help="results not yet packed (runs/generate/DATA.jsonl)")
    data.add_argument("--data", type=Path, default=Path("data"), help="shard directory (data)")
    add = quotas.add_argument
    add("--chemistry", type=Path, default=BUILT_IN_PATH, help="templates and quotas (built-in)")
    add("--scale", type=_require_positive(float), default=1.0, help="multiplies every quota (1)")
    add = limits.add_argument
    add("--hours", type=_require_positive(float), default=math.inf, help="time limit (none)")
    add("--jobs", type=_require_positive(int), default=1, help="parallel searches (1)")

    parser = argparse.ArgumentParser("generate", description="Compute reactions with GFN2-xTB.")
    subparsers = parser.add_subparsers(dest="command", required=True)

    def add_command(
        name: str, handler: object, description: str, *parents: argparse.ArgumentParser
    ) -> Callable[..., argparse.Action]:
        command = subparsers.add_parser(name, parents=[*parents, journal], help=description)
        command.set_defaults(handler=handler)
        return command.add_argument

    add = add_command("run", _run_searches, "search until the quotas are met", data, quotas, limits)
    add("--seed", type=int, default=0, help="random seed of the proposals (0)")
    add("--oard", type=Path, default=os.environ.get("OARD") or None, help="executable ($OARD)")
    add_command("report", _print_report, "print the counts against the quotas", data, quotas)
    add = add_command("pack", _pack_journal, "move the journal into new shards", data)
    add("--exclude", type=Path, nargs="+", default=[], help="drop the reactions of these sets")
    add = add_command("reoptimize", _reoptimize_set, "recompute a reaction set with xTB", limits)
    add("set", type=Path, help="a reaction set with ts frames")
    add("--data", type=Path, required=True, help="output directory for the shards")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = _build_parser().parse_args(arguments)
        default_journal = Path("runs/generate", f"{options.data.resolve().name}.jsonl")
        options.handler(options, Store(options.data, options.journal or default_journal))
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
