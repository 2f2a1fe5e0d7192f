"""Runs a phase on Beam's Python direct runner, with a DoFn that hands its whole bundle to a process pool.

`DirectRunner` by name would first try to download Prism, and its multi-process mode hangs when a worker dies.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

from webtext.pipeline.engine.beam_import import beam
from webtext.pipeline.engine.tasks import Assignment


@dataclass
class _Job:
    assignments: Sequence[Assignment]
    run_bundle: Callable[[Sequence[Assignment]], None]
    error: BaseException | None = None


# Beam pickles its DoFns, and a pool cannot be pickled. They run on the calling thread, so they find it here.
_job: ContextVar[_Job] = ContextVar("job")


def _list_tasks(_: bytes) -> Iterator[Assignment]:
    yield from _job.get().assignments


class _RunOnPool(beam.DoFn):  # type: ignore[misc]
    def start_bundle(self) -> None:
        self._bundle: list[Assignment] = []

    def process(self, assignment: Assignment) -> None:
        self._bundle.append(assignment)

    def finish_bundle(self) -> None:
        job = _job.get()
        try:
            job.run_bundle(self._bundle)
        except BaseException as error:  # Beam would log a traceback, even for Ctrl-C, and wrap the message
            job.error = error


@cache
def _pipeline() -> tuple[Any, Any]:
    """Every phase has the same graph, and building it costs more than running it."""
    options = beam.options.pipeline_options.PipelineOptions([])
    pipeline = beam.Pipeline(_runner(), options)
    _ = pipeline | beam.Impulse() | beam.FlatMap(_list_tasks) | beam.ParDo(_RunOnPool())
    return pipeline.to_runner_api(default_environment=beam.transforms.environments.EmbeddedPythonEnvironment()), options


def _runner() -> Any:
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    return FnApiRunner()


def run_directly(assignments: Sequence[Assignment], run_bundle: Callable[[Sequence[Assignment]], None]) -> None:
    job = _Job(assignments, run_bundle)
    token = _job.set(job)
    try:
        _runner().run_via_runner_api(*_pipeline()).wait_until_finish()
    finally:
        _job.reset(token)
    if job.error:
        raise job.error
