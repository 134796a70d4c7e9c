"""Results on disk: the journal that a run appends to, and the shards that it is packed into."""

import fcntl
import gzip
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from .attempts import Attempt, format_attempts, parse_attempts
from .keys import is_held_out
from .reaction import Reaction, group_frames, read_reactions
from .xyz import parse_frames


@dataclass
class Results:
    attempts: dict[str, Attempt] = field(default_factory=dict)
    groups: dict[str, list[Reaction]] = field(default_factory=dict)
    """The TS conformers of each reaction, in order of energy."""

    def add(self, attempts: Iterable[Attempt], reactions: Iterable[Reaction]) -> "Results":
        """Adds the attempts and groups whose keys are not yet present, and returns those."""
        added = Results({a.key: a for a in attempts if a.key not in self.attempts})
        for reaction in reactions:
            if (group_key := reaction.ts.info["group"]) not in self.groups:
                added.groups.setdefault(group_key, []).append(reaction)
        self.attempts |= added.attempts
        self.groups |= added.groups
        return added


@dataclass(frozen=True)
class Store:
    data_directory: Path
    journal_path: Path

    @contextmanager
    def _lock_journal(self) -> Iterator[TextIO]:
        self.journal_path.parent.mkdir(parents=True, exist_ok=True)
        with self.journal_path.open("a+") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            yield journal

    def append(self, attempt: Attempt, reactions: Iterable[Reaction]) -> None:
        entry = [attempt, "".join(reaction.to_text() for reaction in reactions)]
        with self._lock_journal() as journal:
            # The leading newline terminates a previous entry that a signal truncated.
            journal.write("\n" + json.dumps(entry))

    def _read_results(self, journal: TextIO) -> tuple[Results, Results]:
        """All results, and the subset that is only in the journal."""
        results, unpacked = Results(), Results()
        for path in sorted(self.data_directory.glob("xtb-tried-*.tsv.gz")):
            results.add(parse_attempts(gzip.decompress(path.read_bytes()).decode()), [])
        for path in sorted(self.data_directory.glob("xtb-*.xyz.gz")):
            results.add([], read_reactions(path))
        journal.seek(0)
        for line in journal:
            if line.rstrip().endswith('"]'):
                attempt, text = json.loads(line)
                reactions = group_frames(parse_frames(text), self.journal_path)
                added = results.add([Attempt(*attempt)], reactions)
                unpacked.attempts |= added.attempts
                unpacked.groups |= added.groups
        return results, unpacked

    def load(self) -> Results:
        with self._lock_journal() as journal:
            return self._read_results(journal)[0]

    def pack(self, excluded_compounds: Collection[str]) -> tuple[int, int]:
        """Moves the journal into new shards. Returns the counts of kept and excluded reactions."""
        with self._lock_journal() as journal:
            unpacked = self._read_results(journal)[1]
            kept_groups = [
                group
                for group in unpacked.groups.values()
                if not any(reaction.compounds_key in excluded_compounds for reaction in group)
            ]
            splits: dict[str, list[Reaction]] = {"train": [], "valid": []}
            for group in kept_groups:
                splits["valid" if is_held_out(group[0].ts.info["core"]) else "train"] += group
            names = (path.name for path in self.data_directory.glob("xtb-*.gz"))
            number = 1 + max((int(name.split("-")[-1].split(".")[0]) for name in names), default=0)
            for split, reactions in splits.items():
                text = "".join(reaction.to_text() for reaction in reactions)
                self._write_shard(f"xtb-{split}-{number:03}.xyz.gz", text)
            text = format_attempts(unpacked.attempts.values())
            self._write_shard(f"xtb-tried-{number:03}.tsv.gz", text)
            journal.truncate(0)
        return len(kept_groups), len(unpacked.groups) - len(kept_groups)

    def _write_shard(self, name: str, text: str) -> None:
        if text:
            self.data_directory.mkdir(parents=True, exist_ok=True)
            temporary_path = self.data_directory / f".{name}"
            temporary_path.write_bytes(gzip.compress(text.encode(), mtime=0))
            temporary_path.rename(self.data_directory / name)
