"""The process between a run and its workers: it hands out tasks, and notices at once when a worker dies or hangs.

It has no threads, so it can fork workers safely, and they share the libraries and models that it has loaded.
"""

import ctypes
import gc
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple, cast

import pyarrow as pa

from webtext.errors import UsageError, WebtextError
from webtext.pipeline.engine.tasks import Assignment, perform

ATTEMPTS = 2
_RECYCLE_BYTES = 700 << 20  # a worker that has grown this large makes way for a new one
_TICK_SECONDS = 0.2
_LINUX = sys.platform == "linux"
_processes: Any = multiprocessing.get_context("fork" if _LINUX else "spawn")


class Failure(NamedTuple):
    problem: str
    record: str = ""
    fatal: bool = False  # other tasks would fail alike, so the run stops now
    usage: bool = False
    retry: bool = True


class Update(NamedTuple):
    """What has happened since the last update."""

    ended: list[tuple[str, Failure | None]]
    underway: int  # how far the running tasks have got


class _Pulse(ctypes.Structure):
    _fields_ = (("done", ctypes.c_int64), ("beats", ctypes.c_int64), ("record", ctypes.c_char * 4096))


def _attempt(assignment: Assignment, pulse: _Pulse) -> Failure | None:
    def report(done: int, record: str | None) -> None:
        pulse.done += done
        pulse.beats += 1
        if record is not None:
            pulse.record = os.fsencode(record)[:4095]

    try:
        perform(assignment, report)
    except WebtextError as error:
        return Failure(str(error), fatal=True, usage=isinstance(error, UsageError), retry=False)
    except OSError as error:
        return Failure(f"{error} (while working on {assignment.corpus})", fatal=True)
    except BaseException:  # a panic in a Rust library is not an Exception
        return Failure(f"it raised an error:\n{traceback.format_exc()}", os.fsdecode(pulse.record))
    return None


def _serve(connection: Connection, pulse: _Pulse, driver: int) -> None:
    def follow_parent() -> None:
        wait([_processes.parent_process().sentinel])
        os._exit(1)

    if _LINUX:
        os.close(driver)  # or the driver would not notice the supervisor's death
    threading.Thread(target=follow_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            failure = _attempt(connection.recv(), pulse)
            pa.default_memory_pool().release_unused()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1024 if _LINUX else 1)
            connection.send((failure, peak > _RECYCLE_BYTES))


class _Worker:
    def __init__(self, driver: Connection) -> None:
        self.pulse = _processes.RawValue(_Pulse)
        self.connection, theirs = _processes.Pipe()
        self.process = _processes.Process(target=_serve, args=(theirs, self.pulse, driver.fileno()))
        self.process.start()
        theirs.close()
        self.alive = True
        self._last_beat = (0, 0.0)

    def start(self, assignment: Assignment) -> None:
        self.pulse.done, self.pulse.record = 0, b""
        self._last_beat = (self.pulse.beats, time.monotonic())
        with suppress(ConnectionError):  # `outcome` reports the death
            self.connection.send(assignment)

    def is_silent(self, seconds: float) -> bool:
        if self.pulse.beats != self._last_beat[0]:
            self._last_beat = (self.pulse.beats, time.monotonic())
        return time.monotonic() - self._last_beat[1] > seconds

    def outcome(self) -> Failure | None:
        try:
            failure, worn = cast(tuple[Failure | None, bool], self.connection.recv())
        except (EOFError, ConnectionError):
            self.stop()
            code = self.process.exitcode
            return self.blame(f"its worker died ({signal.strsignal(-code) if code < 0 else f'exit status {code}'})")
        if worn:
            self.stop()
        return failure

    def blame(self, problem: str) -> Failure:
        return Failure(problem, os.fsdecode(self.pulse.record))

    def stop(self) -> None:
        self.alive = False
        self.process.kill()
        self.process.join()


class _Supervisor:
    def __init__(self, driver: Connection, size: int) -> None:
        self._driver = driver
        self._size = size
        self._warmed: set[bytes] = set()
        self._idle: list[_Worker] = []
        self._busy: dict[_Worker, Assignment] = {}

    def run(self, assignments: Sequence[Assignment], warm_up: Callable[[], object] | None, patience: float) -> None:
        if warm_up and _LINUX and pickle.dumps(warm_up) not in self._warmed:
            self._warmed.add(pickle.dumps(warm_up))
            self.stop()
            with suppress(Exception):  # the tasks meet the same error, and report it properly
                warm_up()
            gc.freeze()  # keeps the collector from copying the shared pages into each worker
        queue = deque(sorted(assignments, key=lambda assignment: -assignment.size))
        attempts: Counter[str] = Counter()
        while queue or self._busy:
            while queue and len(self._busy) < self._size:
                worker = self._idle.pop() if self._idle else _Worker(self._driver)
                self._busy[worker] = assignment = queue.popleft()
                attempts[assignment.name] += 1
                worker.start(assignment)
            ended = []
            for worker, failure in self._await_outcomes(patience):
                assignment = self._busy.pop(worker)
                if worker.alive:
                    self._idle.append(worker)
                if failure and failure.retry and attempts[assignment.name] < ATTEMPTS:
                    queue.append(assignment)
                else:
                    ended.append((assignment.name, failure))
            underway = sum(min(worker.pulse.done, assignment.size) for worker, assignment in self._busy.items())
            self._driver.send(Update(ended, underway))

    def _await_outcomes(self, patience: float) -> list[tuple[_Worker, Failure | None]]:
        ready = wait([self._driver, *(worker.connection for worker in self._busy)], _TICK_SECONDS)
        if self._driver in ready:  # it says nothing during a phase, so it has gone
            raise EOFError
        outcomes = []
        for worker in self._busy:
            if worker.connection in ready:
                outcomes.append((worker, worker.outcome()))
            elif worker.is_silent(patience):
                worker.stop()
                outcomes.append((worker, worker.blame(f"it made no progress for {patience:g} seconds")))
        return outcomes

    def stop(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()
        self._idle, self._busy = [], {}


def main(descriptor: int, size: int) -> None:
    driver = Connection(descriptor)
    supervisor = _Supervisor(driver, size)
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                supervisor.run(*driver.recv())
    finally:
        supervisor.stop()
    os._exit(0)  # tearing down numba and Arrow takes longer than a small phase
