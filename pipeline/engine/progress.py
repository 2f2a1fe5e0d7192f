"""A progress bar per stage on a terminal, and plain lines anywhere else."""

import sys
import time
from typing import Any

from tqdm import tqdm

from webtext.pipeline.engine.tasks import Phase, Stage

_LINE_SECONDS = 10
_BAR = (
    "{desc:<17}{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt}{unit} [{elapsed}<{remaining}, {rate_noinv_fmt}]{postfix}"
)
_LINE = "{desc:<17}{n_fmt}/{total_fmt}{unit}, {rate_noinv_fmt}, {remaining} left{postfix}"


class Progress:
    """Writes to standard error. A stage of several phases reuses its bar, and ends with one line for them all."""

    def __init__(self, shown: bool = True) -> None:
        self._shown = shown
        self._stage: Stage | None = None
        self._bar: Any = None
        self._meter: dict[str, Any] = {}
        self._cached = self._ran = 0
        self._largest = (0, "")  # the size and unit of the stage's largest phase
        self._stage_start = self._phase_start = self._last_line = 0.0

    def begin(self, stage: Stage, cached: int, pending: int) -> None:
        if self._stage is None or self._stage.name != stage.name:
            self.end()
            self._stage, self._cached, self._ran, self._largest = stage, 0, 0, (0, "")
            self._stage_start = self._last_line = time.monotonic()
        self._cached += cached
        self._ran += pending

    def start_phase(self, phase: Phase) -> dict[str, int]:
        """Return what each task adds to the bar: its size, or 1 where tasks have none."""
        sizes = {assignment.name: assignment.size for assignment in phase.assignments}
        total = sum(sizes.values())
        if total:  # a count of documents or links says more than one of bytes
            amounts = self._largest, (total, phase.stage.unit)
            self._largest = max(amounts, key=lambda amount: (amount[1] not in ("", "bytes"), amount[0]))
        self._phase_start = time.monotonic()
        self._meter = {
            "total": total or len(sizes),
            "unit": f" {phase.stage.unit if total else 'tasks'}",
            "unit_scale": total > 999,
            "postfix": phase.assignments[0].task.function.__name__.strip("_").replace("_", " "),
        }
        self._close_bar()
        if self._shown and sys.stderr.isatty():
            self._bar = tqdm(desc=phase.stage.name, bar_format=_BAR, leave=False, dynamic_ncols=True, **self._meter)
        return sizes if total else dict.fromkeys(sizes, 1)

    def show(self, done: int) -> None:
        now = time.monotonic()
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif self._stage and now - self._last_line >= _LINE_SECONDS:
            self._last_line = now
            elapsed = now - self._phase_start
            self.say(tqdm.format_meter(done, elapsed=elapsed, prefix=self._stage.name, bar_format=_LINE, **self._meter))

    def end(self) -> None:
        """Sum up the current stage."""
        self._close_bar()
        if self._stage is None:
            return
        seconds = time.monotonic() - self._stage_start
        summary = "cached"
        if self._ran:
            amount, unit = self._largest if self._largest[0] else (self._ran, "tasks")
            summary = f"{amount:,} {unit} in {seconds:.1f} s, {amount / seconds:,.0f} a second"
            summary += f" ({self._cached} of {self._cached + self._ran} tasks cached)" if self._cached else ""
        self.say(f"{self._stage.name:<17}{summary}")
        self._stage = None

    def abandon(self) -> None:
        self._close_bar()
        self._stage = None

    def say(self, line: str) -> None:
        if self._shown:
            print(line, file=sys.stderr, flush=True)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
