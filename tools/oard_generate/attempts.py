"""The record of each proposal that was searched, stored as tab-separated text."""

from collections.abc import Iterable
from typing import NamedTuple

FOUND = "found"
# The outcome, and the mechanism name, of a verified saddle whose endpoints were not proposed.
UNPLANNED = "unplanned"


class Attempt(NamedTuple):
    key: str
    mechanism: str
    outcome: str
    """`FOUND`, `UNPLANNED` or the message of a `SearchError`."""
    cpu_seconds: float


def format_attempts(attempts: Iterable[Attempt]) -> str:
    return "".join("\t".join(map(str, attempt)) + "\n" for attempt in attempts)


def parse_attempts(text: str) -> list[Attempt]:
    rows = (line.split("\t") for line in text.splitlines())
    return [Attempt(key, name, outcome, float(seconds)) for key, name, outcome, seconds in rows]
