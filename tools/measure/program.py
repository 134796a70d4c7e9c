"""Runs the `oard` program on frames."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from oard_generate.errors import InputError
from oard_generate.xyz import Frame

from .reactions import Json, Reaction

DECIMAL_PLACES = 6


class NoSaddleError(InputError):
    """`oard saddle` ran, and confirmed no saddle."""


class Program(NamedTuple):
    path: str
    options: list[str]
    """Passed to every command."""

    def run(self, *arguments: str | Sequence[Frame]) -> Json:
        """The JSON that a command prints. An argument made of frames is passed as a file."""
        with tempfile.TemporaryDirectory() as directory:
            command = [self.path]
            for index, argument in enumerate(arguments):
                if not isinstance(argument, str):
                    path = Path(directory, f"{index}.xyz")
                    path.write_text("".join(frame.to_text(DECIMAL_PLACES) for frame in argument))
                    argument = str(path)
                command.append(argument)
            process = subprocess.run(
                [*command, *self.options], capture_output=True, text=True, check=False
            )
        if process.returncode:
            has_searched = "no saddle was confirmed" in process.stderr
            raise (NoSaddleError if has_searched else InputError)(process.stderr)
        return dict(json.loads(process.stdout))

    def generate_guess(self, reaction: Reaction, *arguments: str) -> Json:
        return dict(self.run("ts", reaction.endpoints, "--json", *arguments)["guesses"][0])

    def search_saddle(self, reaction: Reaction, *arguments: str | Sequence[Frame]) -> Json | None:
        """The JSON of `oard saddle` on one thread, or `None` if it confirms no saddle."""
        try:
            return self.run("saddle", reaction.endpoints, "--json", "--threads", "1", *arguments)
        except NoSaddleError:
            return None

    def search_from(self, reaction: Reaction, start: Frame) -> Json | None:
        """As `search_saddle`, only from `start` and with the reaction's own atom order."""
        return self.search_saddle(reaction, "--start", [start], "--mapping", "given")
