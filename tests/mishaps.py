"""Tasks that go wrong, in a module that workers can import."""

import os
import signal
import time
from pathlib import Path

from webtext.pipeline.engine.work import Job


def behave(job: Job, how: str, times: int) -> str:
    """Go wrong on the first `times` attempts."""
    job.progress(1, f"input-{how}@42")
    attempts = Path(job.corpus, f"attempts-{how}")
    attempts.parent.mkdir(exist_ok=True)
    with attempts.open("a") as file:
        file.write("x")
    if attempts.stat().st_size <= times:
        if how == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if how == "kill the supervisor":
            os.kill(os.getppid(), signal.SIGKILL)
        if how == "raise":
            raise ZeroDivisionError("a bug")
        for _ in range(30 if how == "dawdle" else 6000):
            time.sleep(0.1)
            if how == "dawdle":
                job.progress()
    return how


_hoard = []


def leak(job: Job, number: int) -> int:
    """Keep 400 MB for good, as a leaking parser would in time, and return the worker's process id."""
    _hoard.append(b"x" * (400 << 20))
    return os.getpid()
