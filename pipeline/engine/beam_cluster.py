"""Runs each phase as a Beam job on a cluster."""

import hashlib
import importlib.metadata
import importlib.util
import pickle
import secrets
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from webtext import storage
from webtext.documents import without_credentials
from webtext.errors import UsageError, WebtextError
from webtext.pipeline.engine.beam_import import beam
from webtext.pipeline.engine.beam_tasks import SHUFFLING_RUNNERS, Exchange, RunTasks, elements_of, take_failures
from webtext.pipeline.engine.pool import failure_error
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.runners import WatchedExecutor
from webtext.pipeline.engine.tasks import Phase, Stage, unfinished
from webtext.pipeline.engine.work import Work

_PROBES = 32
_MOST_FILES = 2000
_POLL_SECONDS = 2
_EXTRAS = {"DaskRunner": ("dask", "distributed"), "DataflowRunner": ("gcp", "gcsfs")}
_LIBRARIES = ("apache-beam", "fasttext-community", "pycld2", "tiktoken", "tokenizers", "trafilatura", "turbohtml")


@cache
def installation() -> dict[str, str]:
    """Describe what must be the same on the driver and on every worker."""
    code = Stage("everything", ("*.py", *(f"{folder}/**/*.py" for folder in ("pipeline", "filters", "tokenize"))))
    versions = {name: importlib.metadata.version(name) for name in ("webtext", "numpy", "pyarrow", *_LIBRARIES)}
    return {"Python": "{}.{}".format(*sys.version_info), **versions, "webtext's code": code.version}


def _checked(element: Any, expected: dict[str, str]) -> Any:
    """Workers may join at any time, so each checks itself before every task."""
    for name, version in installation().items():
        if version != expected.get(name):
            raise _refusal(f"has {name} {version}, but the driver has {expected.get(name)}. Install the same on both.")
    return element


def _store(work: Work, elements: Sequence[Any]) -> Iterator[tuple[str, str]]:
    """Yield files that hold the elements, with their checksums. Dataflow and Flink limit the size of a job's graph."""
    step = len(elements) // _MOST_FILES + 8
    for start in range(0, len(elements), step):
        content = pickle.dumps(elements[start : start + step])
        checksum = hashlib.sha256(content).hexdigest()
        storage.write_bytes(location := work.location(f"jobs/{checksum[:32]}"), content)
        yield location, checksum


def _load(location: str, checksum: str) -> list[Any]:
    content = storage.read_bytes(location)
    if hashlib.sha256(content).hexdigest() != checksum:  # unpickling runs code, so only the driver's own will do
        raise _refusal(f"found {without_credentials(location)} changed since the driver wrote it.")
    return list(pickle.loads(content))


def _probe(_: int, location: str) -> None:
    try:
        storage.write_bytes(f"{location}.answer", storage.read_bytes(location))
    except Exception as error:
        place = without_credentials(location.rpartition("/work/")[0])
        raise _refusal(f"cannot reach {place} ({error!r}). Use a folder or bucket that all machines share.") from None


def _refusal(problem: str) -> RuntimeError:
    """Runners bury a worker's error in their own, so the driver finds it again by these brackets."""
    return RuntimeError(f"<<the worker on {socket.gethostname()} {problem}>>")


class ClusterExecutor(WatchedExecutor):
    def __init__(self, runner: str, beam_options: Sequence[str], patience: float, progress: Progress) -> None:
        super().__init__(progress)
        if runner in _EXTRAS and not importlib.util.find_spec(_EXTRAS[runner][1]):
            raise UsageError(f"--runner {runner} needs webtext's `{_EXTRAS[runner][0]}` extra")
        self._runner = runner
        self._patience = patience
        self._options = list(beam_options)
        if runner == "DaskRunner" and not any(
            option.startswith(("--dask_part", "--dask_npart")) for option in beam_options
        ):
            self._options.append("--dask_partition_size=1")  # or one worker gets every task
        self._workers_checked = False

    def run(self, phase: Phase) -> None:
        work = Work(phase.assignments[0].corpus)
        if not self._workers_checked:
            self._check_workers(work)
        shuffling = self._runner in SHUFFLING_RUNNERS
        elements = elements_of(phase, shuffling)
        with self._watching(work, phase), self._pipeline(phase.stage.name) as pipeline:
            if shuffling:
                tasks = self._create(pipeline, list(_store(work, elements))) | beam.FlatMapTuple(_load) | Exchange(True)
            else:
                tasks = self._create(pipeline, elements)
            _ = tasks | beam.Map(_checked, installation()) | RunTasks(self._patience, phase.warm_up)
        if failures := take_failures(work, unfinished(work, phase)):
            raise failure_error(phase.stage.name, failures)

    def _check_workers(self, work: Work) -> None:
        location = work.location(f"probe-{secrets.token_hex(8)}")
        storage.write_bytes(location, b"hello")
        try:
            with self._pipeline("check") as pipeline:
                _ = (
                    self._create(pipeline, list(range(_PROBES)))
                    | beam.Map(_checked, installation())
                    | beam.Map(_probe, location)
                )
            if not storage.exists(f"{location}.answer"):
                raise UsageError(f"what the workers write to {without_credentials(work.corpus)} does not arrive here")
        finally:
            storage.remove(location)
            storage.remove(f"{location}.answer")
        self._workers_checked = True

    @staticmethod
    def _create(pipeline: Any, elements: list[Any]) -> Any:
        return pipeline | beam.Create(elements).with_output_types(Any)

    @contextmanager
    def _pipeline(self, name: str) -> Iterator[Any]:
        options = beam.options.pipeline_options.PipelineOptions(self._options)
        cloud = options.view_as(beam.options.pipeline_options.GoogleCloudOptions)
        cloud.job_name = f"{cloud.job_name or 'webtext'}-{name.replace('_', '-')}-{secrets.token_hex(4)}"
        result = None
        try:
            pipeline = beam.Pipeline(self._runner_class(), options)
            yield pipeline
            result = pipeline.run()
            result.wait_until_finish()
        except KeyboardInterrupt:
            with suppress(Exception):
                result.cancel()  # type: ignore[union-attr]
            raise
        except Exception as error:
            if "<<the worker on " in (message := str(error)):
                raise UsageError(message.rpartition("<<")[2].partition(">>")[0]) from None
            if "No module named 'webtext'" in message:
                raise UsageError(
                    "the workers do not have webtext. Install it there, or use the worker image."
                ) from None
            raise WebtextError(f"{self._runner} could not run the {name} job: {error!r}") from error
        finally:
            if client := getattr(result, "client", None):  # DaskRunner opens one for each job and never closes it
                client.close()

    def _runner_class(self) -> Any:
        if self._runner != "DaskRunner":
            return self._runner
        from apache_beam.runners.dask.dask_runner import DaskRunner

        return DaskRunner()

    @contextmanager
    def _watching(self, work: Work, phase: Phase) -> Iterator[None]:
        """Markers show progress on every runner, also on those that report no metrics."""
        sizes, over = self.progress.start_phase(phase), threading.Event()

        def watch() -> None:
            while not over.wait(max(_POLL_SECONDS, len(sizes) / 1000)):
                with suppress(OSError):
                    self.progress.show(sum(sizes.values()) - sum(sizes[each.name] for each in unfinished(work, phase)))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()
