"""The counts against the quotas, as Markdown."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from .attempts import FOUND
from .keys import is_held_out
from .quotas import SADDLES_SUFFIX, TRAITS, count_traits
from .store import Results

MECHANISM_COLUMNS = [
    "Mechanism", "Reactions", "Quota", "Saddles", "Barrier", "Tried", "Seconds", "Usual failure",
]  # fmt: skip


def _format_table(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def _build_mechanism_row(results: Results, mechanism: str, quota: int | None) -> list[object]:
    groups = [g for g in results.groups.values() if g[0].ts.info["mechanism"] == mechanism]
    attempts = [attempt for attempt in results.attempts.values() if attempt.mechanism == mechanism]
    failures = Counter(attempt.outcome for attempt in attempts if attempt.outcome != FOUND)
    barriers = [float(group[0].ts.info["barrier"]) for group in groups]
    return [
        mechanism,
        len(groups),
        quota or "",
        sum(map(len, groups)),
        f"{median(barriers):.0f}" if barriers else "",
        len(attempts) or "",
        f"{sum(a.cpu_seconds for a in attempts) / len(groups):.1f}" if groups and attempts else "",
        failures.most_common(1)[0][0] if failures else "",
    ]


def format_report(results: Results, targets: Mapping[str, int]) -> str:
    groups = results.groups.values()
    counts = count_traits(groups)
    core_hours = sum(attempt.cpu_seconds for attempt in results.attempts.values()) / 3600
    held_out_count = sum(is_held_out(group[0].ts.info["core"]) for group in groups)
    met_count = sum(counts[name] >= target for name, target in targets.items())
    summary = (
        f"{len(groups)} reactions ({held_out_count} held out) with {sum(map(len, groups))} "
        f"saddles, from {len(results.attempts)} proposals in {core_hours:.2f} core-hours"
        + (f": {len(groups) / core_hours:.0f} reactions a core-hour" if core_hours else "")
        + f".\n{met_count} of {len(targets)} quotas are met.\n"
    )
    traits = [name for name in targets if name in TRAITS or name.endswith(SADDLES_SUFFIX)]
    mechanisms = {attempt.mechanism for attempt in results.attempts.values()}
    mechanisms |= {group[0].ts.info["mechanism"] for group in groups} | (targets.keys() - traits)
    trait_rows = ([name, counts[name], targets[name]] for name in traits)
    mechanism_rows = (_build_mechanism_row(results, m, targets.get(m)) for m in sorted(mechanisms))
    tables = [
        _format_table(["Trait", "Count", "Quota"], trait_rows),
        _format_table(MECHANISM_COLUMNS, mechanism_rows),
    ]
    return "\n".join([summary, *tables])
