"""Times a function or a process, and prints Markdown tables."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path | int]


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    succeeded: bool


def measure_min_seconds(function: Callable[[], object], min_run_count: int = 3) -> float:
    """The shortest time in seconds, over a second or `min_run_count`, whichever takes longer."""
    start, times = time.perf_counter(), list[float]()
    while len(times) < min_run_count or time.perf_counter() - start < 1:
        before = time.perf_counter()
        function()
        times.append(time.perf_counter() - before)
    return min(times)


def time_command(command: Command) -> Timing:
    """Uses GNU time, since a direct child would inherit this process's peak memory."""
    start = time.perf_counter()
    process = subprocess.run(
        ["time", "--format=%M", *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    seconds = time.perf_counter() - start
    return Timing(seconds, int(process.stderr.split()[-1]) / 1024, process.returncode == 0)


def time_fastest_run(command: Command, may_fail: bool = False) -> Timing:
    runs = list[Timing]()
    measure_min_seconds(lambda: runs.append(time_command(command)), min_run_count=1)
    if not (may_fail or runs[0].succeeded):
        raise SystemExit(f"the command failed: {' '.join(map(str, command))}")
    return min(runs)


def read_metric(command: Command, name: str) -> float:
    """The value of `name` in the JSON that a self-timing program prints."""
    return float(json.loads(subprocess.check_output(list(map(str, command))))[name])


def set_core_count(count: int) -> None:
    """Sets the CPU affinity of this process and its children."""
    os.sched_setaffinity(0, CORES[-count:])


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f} ms"


def format_timing(timing: Timing) -> str:
    return f"{format_milliseconds(timing.seconds)}, {timing.megabytes:.0f} MB" + (
        "" if timing.succeeded else ", refused"
    )


CORES = sorted(os.sched_getaffinity(0))
