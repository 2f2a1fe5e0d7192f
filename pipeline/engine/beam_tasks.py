"""The PTransforms that run tasks on a cluster.

They are linear, use no tagged output and emit nothing from `finish_bundle`, since DaskRunner gets those wrong.
"""

import queue
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from webtext import storage
from webtext.errors import WebtextError
from webtext.pipeline.engine.beam_import import beam
from webtext.pipeline.engine.pool import Pool
from webtext.pipeline.engine.supervisor import Failure
from webtext.pipeline.engine.tasks import Assignment, Phase
from webtext.pipeline.engine.work import Bucketed, Work

# The others regroup in memory, so their tasks read each sender's bucket from storage instead.
SHUFFLING_RUNNERS = ("PortableRunner", "FlinkRunner", "SparkRunner", "DataflowRunner")

_idle_pools: "queue.SimpleQueue[Pool]" = queue.SimpleQueue()  # they outlive bundles, since starting one takes a second


@dataclass(frozen=True)
class Sender:
    corpus: str
    file: Bucketed


def elements_of(phase: Phase, shuffled: bool) -> list[Assignment | Sender]:
    """Return what `Exchange` takes, or else what `RunTasks` takes."""
    senders = [Sender(phase.assignments[0].corpus, file) for file in phase.senders if shuffled and file.size]
    return [*senders, *phase.assignments]


def failure_name(assignment: Assignment) -> str:
    return f"{assignment.name}.failed"


class Exchange(beam.PTransform):  # type: ignore[misc]
    """Spreads assignments over the workers with the engine's own GroupByKey. Other elements pass through.

    If `shuffled`, the senders' buckets go through it too, and arrive as the assignments' inboxes.
    """

    def __init__(self, shuffled: bool) -> None:
        super().__init__()
        self._shuffled = shuffled

    def expand(self, elements: Any) -> Any:
        sent = elements | "Send" >> beam.FlatMap(_send).with_output_types(tuple[str, Any])
        return sent | beam.GroupByKey() | "Deliver" >> beam.FlatMap(_deliver, self._shuffled)


def _send(element: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(element, Sender):
        for bucket, stream in Work(element.corpus).bucket_streams(element.file, 0, element.file.buckets - 1):
            yield str(bucket), stream
    elif isinstance(element, Assignment):
        yield (str(element.bucket) if element.senders else element.name), element
    else:
        yield "", element


def _deliver(group: tuple[str, Iterable[Any]], shuffled: bool) -> Iterator[Any]:
    values = list(group[1])
    inbox = [value for value in values if isinstance(value, bytes)]
    for value in values:  # a bucket whose task an earlier run finished has no assignment
        if not isinstance(value, bytes):
            yield replace(value, inbox=inbox) if shuffled and isinstance(value, Assignment) else value


class RunTasks(beam.PTransform):  # type: ignore[misc]
    """Runs assignments, each in a child of the worker, and emits the name of each, whether or not it failed.

    A failure is left as a file beside the task's results, so that the other tasks finish. Other elements pass through.
    """

    def __init__(self, patience: float, warm_up: Any = None) -> None:
        super().__init__()
        self._patience, self._warm_up = patience, warm_up

    def expand(self, assignments: Any) -> Any:
        return assignments | beam.Map(_run_task, self._patience, self._warm_up)


def _run_task(assignment: Any, patience: float, warm_up: Any) -> Any:
    if not isinstance(assignment, Assignment):
        return assignment
    pool = Pool(1, patience)
    with suppress(queue.Empty):
        pool = _idle_pools.get_nowait()
    pool.patience = patience
    try:
        failures = [failure for update in pool.run([assignment], warm_up) for _, failure in update.ended if failure]
    except WebtextError as error:
        failures = [Failure(str(error))]
    except BaseException:
        pool.close()
        raise
    _idle_pools.put(pool)
    stage = assignment.name.partition("/")[0]
    beam.metrics.Metrics.counter("webtext", f"{stage}_{'failures' if failures else 'tasks'}").inc()
    if failures:
        storage.write_bytes(
            Work(assignment.corpus).location(failure_name(assignment)), msgspec.json.encode(failures[0])
        )
    else:
        beam.metrics.Metrics.counter("webtext", f"{stage}_amount").inc(assignment.size)
    return assignment.name


def take_failures(work: Work, assignments: Iterable[Assignment]) -> list[Failure]:
    """Return the failures that these tasks have left, and remove them."""
    failures = []
    for assignment in assignments:
        with suppress(FileNotFoundError):
            failures.append(work.read_json(failure_name(assignment), Failure))
            storage.remove(work.location(failure_name(assignment)))
    return failures
