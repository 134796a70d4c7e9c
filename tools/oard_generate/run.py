"""Runs searches in parallel and appends their results to the journal."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from itertools import takewhile

from .attempts import Attempt
from .reaction import Reaction
from .store import Store

Outcome = tuple[Attempt, list[Reaction]]
Task = Callable[[], Outcome]

# Tasks between two progress messages.
PROGRESS_INTERVAL = 100


def measure_cpu_seconds() -> float:
    """The CPU time of this process and its terminated children."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _execute_tasks(tasks: Iterable[Task], job_count: int) -> Iterator[Outcome]:
    """Takes a task from `tasks` only when a worker is free, so that it sees the latest results."""
    if job_count == 1:
        yield from (task() for task in tasks)
        return
    with ProcessPoolExecutor(job_count) as pool:
        running: set[Future[Outcome]] = set()
        for task in tasks:
            running.add(pool.submit(task))
            if len(running) == job_count:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        yield from (future.result() for future in running)


def run_tasks(
    tasks: Iterable[Task], store: Store, job_count: int, hours: float
) -> Iterator[Outcome]:
    """Yields each outcome after storing it. No task starts after `hours`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"running as process {os.getpid()}", file=sys.stderr)
    deadline, saddle_count = time.monotonic() + 3600 * hours, 0
    outcomes = _execute_tasks(takewhile(lambda _: time.monotonic() < deadline, tasks), job_count)
    for task_count, (attempt, reactions) in enumerate(outcomes, 1):
        store.append(attempt, reactions)
        saddle_count += len(reactions)
        if task_count % PROGRESS_INTERVAL == 0:
            print(f"{task_count} searches; {saddle_count} saddles", file=sys.stderr)
        yield attempt, reactions
