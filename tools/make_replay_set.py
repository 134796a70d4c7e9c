"""Writes models/replay.xyz.gz, the reactions that fine-tuning replays, from the shards in data/.

The file is embedded in the library, so it holds only small reactions, with coordinates to 0.01 Å.
"""

import gzip
import io
import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, islice, zip_longest
from pathlib import Path

import ase.io
from ase import Atoms

ROOT = Path(__file__).resolve().parent.parent
MAX_ATOMS = 20
# The built-in model's `held_out`, as in src/training/replay_set.rs.
VALIDATION_FRACTION = 0.06
# Reaction counts by (is_validation, is_small_neutral_organic). Small neutral organic reactions are
# where the built-in model is most accurate and gives barriers, so they have the most to lose.
QUOTAS = {(False, True): 175, (False, False): 92, (True, True): 28, (True, False): 40}

Reaction = tuple[Atoms, ...]


def read_reactions() -> Iterable[Reaction]:
    """Yields the reactant, TS and product of each small reaction's lowest saddle."""
    for path in sorted(ROOT.glob("data/xtb-train-*.xyz.gz")):
        # ASE seeks to each frame, which in a gzip stream would decompress it again from the start.
        text = gzip.decompress(path.read_bytes()).decode()
        frames = ase.io.read(io.StringIO(text), ":", format="extxyz")
        for reaction in zip(frames[::3], frames[1::3], frames[2::3], strict=True):
            if len(reaction[1]) <= MAX_ATOMS and reaction[1].info["relative_energy"] == 0:
                yield reaction


def compute_split_key(reaction: Reaction) -> float:
    return zlib.crc32(reaction[1].info["id"].encode()) / 0xFFFFFFFF


def is_small_neutral_organic(ts: Atoms) -> bool:
    is_neutral_singlet = (ts.info["charge"], ts.info["multiplicity"]) == (0, 1)
    heavy_atoms = [symbol for symbol in ts.symbols if symbol != "H"]
    return is_neutral_singlet and set(heavy_atoms) <= set("CNO") and len(heavy_atoms) <= 7


def interleave(groups: Iterable[list[Reaction]]) -> list[Reaction]:
    return [reaction for reaction in chain(*zip_longest(*groups)) if reaction is not None]


def select_reactions(reactions: list[Reaction], count: int) -> Iterable[Reaction]:
    """Alternates between enumerated bond changes and the named mechanisms, taken in turn."""
    by_mechanism = defaultdict(list)
    for reaction in sorted(reactions, key=compute_split_key):
        by_mechanism[reaction[1].info["mechanism"]].append(reaction)
    enumerated = by_mechanism.pop("enumerated", [])
    return islice(interleave([enumerated, interleave(by_mechanism.values())]), count)


def format_frame(frame: Atoms) -> str:
    keys = ["id", "role"]
    if frame.info["role"] == "reactant":
        keys += ["charge", "multiplicity", "level"]
    lines = [str(len(frame)), " ".join(f"{key}={frame.info[key]}" for key in keys)]
    # Coordinates without signs compress better.
    positions = frame.positions - frame.positions.min(axis=0)
    for symbol, (x, y, z) in zip(frame.symbols, positions, strict=True):
        lines.append(f"{symbol} {x:.2f} {y:.2f} {z:.2f}")
    return "\n".join(lines) + "\n"


def main() -> None:
    classes = defaultdict(list)
    for reaction in read_reactions():
        is_validation = compute_split_key(reaction) < VALIDATION_FRACTION
        classes[is_validation, is_small_neutral_organic(reaction[1])].append(reaction)
    selected = chain(*(select_reactions(classes[key], count) for key, count in QUOTAS.items()))
    text = "".join(map(format_frame, chain(*selected)))
    (ROOT / "models/replay.xyz.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
