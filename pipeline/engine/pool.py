"""Runs tasks in other processes, so that a crash or a hang in native code costs one attempt at one task."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from webtext.documents import is_id
from webtext.errors import UsageError, WebtextError
from webtext.pipeline.engine.supervisor import ATTEMPTS, Failure, Update
from webtext.pipeline.engine.tasks import Assignment

PATIENCE_SECONDS = 600.0
_FAILURES_SHOWN = 20

# A fresh interpreter, so that a user's script is not imported again. Ctrl-C is the driver's to handle.
_LAUNCH = """import gc, signal, sys
gc.set_threshold(100_000)
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = {path!r}
from webtext.pipeline.engine.supervisor import main
main({descriptor}, {size})"""

# Each worker has one core to itself.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


class Pool:
    """Worker processes that start when they are first needed, and end with this process at the latest."""

    def __init__(self, size: int, patience: float = PATIENCE_SECONDS) -> None:
        self._size = size
        self.patience = patience
        self._supervisor: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> Connection:
        if self._supervisor is None:
            ours, theirs = Pipe()
            with theirs:
                descriptor = theirs.fileno()
                path = [os.path.abspath(entry) for entry in sys.path]
                code = _LAUNCH.format(path=path, descriptor=descriptor, size=self._size)
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", code],
                    stdin=subprocess.DEVNULL,
                    stdout=2,  # standard output is for results, whatever a library or a user's filter prints
                    pass_fds=[descriptor],
                    env=os.environ | _ONE_THREAD,
                )
            self._supervisor = process, ours
        return self._supervisor[1]

    def run(self, assignments: Sequence[Assignment], warm_up: Callable[[], object] | None = None) -> Iterator[Update]:
        """Yield updates until every task has ended. A caller that stops listening earlier must close the pool."""
        remaining = {assignment.name: assignment for assignment in assignments}
        for _ in range(ATTEMPTS + 1):
            with suppress(EOFError, ConnectionError):
                connection = self.start()
                connection.send((list(remaining.values()), warm_up, self.patience))
                while remaining:
                    update: Update = connection.recv()
                    for name, _ in update.ended:
                        del remaining[name]
                    yield update
                return
            self.close()
        raise WebtextError("the process that supervises the workers keeps dying. Is the machine out of memory?")

    def close(self) -> None:
        if self._supervisor:
            (process, connection), self._supervisor = self._supervisor, None
            connection.close()
            try:
                process.wait(1)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _skip_entry(record: str) -> str | None:
    """A record's name is PATH@OFFSET, or starts with a document's id."""
    return record[:32] if is_id(record[:32]) else record if record.rpartition("@")[2].isdigit() else None


def failure_error(stage: str, failures: Sequence[Failure]) -> WebtextError:
    """Say what went wrong with a phase, and how to get past it."""
    if fatal := next((failure for failure in failures if failure.fatal), None):
        return (UsageError if fatal.usage else WebtextError)(fatal.problem)
    lines = [f"{len(failures)} of the {stage} tasks failed {ATTEMPTS} times. The others are done and will be kept."]
    for failure in failures[:_FAILURES_SHOWN]:
        lines.append(f"At {failure.record}, {failure.problem}" if failure.record else f"In one, {failure.problem}")
    if records := [entry for failure in failures if (entry := _skip_entry(failure.record))]:
        lines += ["To go on without these records, add them to the recipe:", "skip:", *(f"  - {r!r}" for r in records)]
    return WebtextError("\n".join(lines))
