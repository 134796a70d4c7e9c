"""Extended XYZ frames."""

import gzip
import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .elements import COVALENT_RADII
from .errors import InputError
from .geometry import FloatArray

# Of coordinates in Å. The rounding error is below the optimizer's convergence error.
DECIMAL_PLACES = 3
UNQUOTED_VALUE = re.compile(r"[\w./:+-]+")


def _quote_value(value: str) -> str:
    return value if UNQUOTED_VALUE.fullmatch(value) else json.dumps(value, ensure_ascii=False)


class Frame(NamedTuple):
    info: dict[str, str]
    """The `key=value` fields of the comment line."""
    symbols: tuple[str, ...]
    xyz: FloatArray

    def to_text(self, decimal_places: int = DECIMAL_PLACES) -> str:
        fields = " ".join(f"{key}={_quote_value(value)}" for key, value in self.info.items())
        rows = (
            " ".join([symbol, *(f"{value:.{decimal_places}f}" for value in position)])
            for symbol, position in zip(self.symbols, self.xyz.tolist(), strict=True)
        )
        return "\n".join([str(len(self.symbols)), fields, *rows, ""])


def parse_frames(text: str) -> Iterator[Frame]:
    lines = iter(text.splitlines())
    for atom_count in filter(str.strip, lines):
        comment = next(lines, "")
        # shlex would take most of the time of loading the shards, which have no quoted values.
        words = shlex.split(comment) if '"' in comment else comment.split()
        rows = [next(lines, "").split() for _ in range(int(atom_count))]
        if any(len(row) < 4 or row[0] not in COVALENT_RADII for row in rows):
            raise ValueError("a frame is truncated or has an unknown element")
        yield Frame(
            dict(word.split("=", 1) for word in words if "=" in word),
            tuple(row[0] for row in rows),
            np.array([row[1:4] for row in rows], dtype=float),
        )


def read_frames(path: Path) -> Iterator[Frame]:
    content = path.read_bytes()
    try:
        yield from parse_frames(
            (gzip.decompress(content) if path.suffix == ".gz" else content).decode()
        )
    except (ValueError, EOFError, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is not extended XYZ: {error}") from None
