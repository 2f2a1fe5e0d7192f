"""Tasks: idempotent calls whose results are named by a hash of everything that they can see."""

import importlib.metadata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_type_hints

import msgspec

import webtext
from webtext import storage
from webtext.hashing import digest
from webtext.pipeline.engine.work import Bucketed, Job, Work

_Arguments = ParamSpec("_Arguments")
Result = TypeVar("Result")

MANY_TASKS = 5000  # one listing of all their files would take too much memory

# Every stage's files depend on these.
_COMMON_CODE = ("documents.py", "hashing.py", "pipeline/engine/work.py", "pipeline/engine/parts.py")


@dataclass(frozen=True)
class Stage:
    """A folder under `work/`, a progress bar, and the code whose change makes its results stale."""

    name: str
    code: tuple[str, ...]  # glob patterns inside the package
    libraries: tuple[str, ...] = ()
    unit: str = "documents"

    def files(self) -> Iterator[Path]:
        package = Path(webtext.__file__).parent
        for pattern in (*_COMMON_CODE, *self.code):
            if not (paths := sorted(path for path in package.glob(pattern) if path.is_file())):
                raise FileNotFoundError(f"stage {self.name} lists {pattern}, which matches no file")
            yield from paths

    @cached_property
    def version(self) -> str:
        """Hash the stage's source files and library versions, so that nobody has to remember to raise a number."""
        libraries = [_library_version(name) for name in ("numpy", "pyarrow", *self.libraries)]
        return digest([path.read_bytes() for path in self.files()], libraries)


_library_version = cache(importlib.metadata.version)


@dataclass(frozen=True)
class Task(Generic[Result]):
    """A call of `function(job, *args)`. Arguments and result are plain values or structs, since they are hashed."""

    function: Callable[..., Result]
    args: tuple[Any, ...]


def task(
    function: Callable[Concatenate[Job, _Arguments], Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> Task[Result]:
    """Describe a call of a module-level function, whose return annotation says how to read its result back."""
    if kwargs:
        raise TypeError("tasks take positional arguments only")
    return Task(function, args)


@dataclass(frozen=True)
class Assignment:
    """A task with all that a worker needs to run it."""

    corpus: str
    name: str  # "stage/key"
    task: Task[Any]
    size: int  # its share of the progress bar
    senders: str | None = None  # names the list of bucketed files that it receives from
    bucket: int = 0
    inbox: Sequence[bytes] | None = None  # that bucket, if the runner has regrouped it already


@dataclass(frozen=True)
class Phase:
    """Tasks that can run side by side: one linear Beam pipeline."""

    stage: Stage
    assignments: Sequence[Assignment]
    senders: Sequence[Bucketed] = ()
    warm_up: Callable[[], object] | None = None  # loads once what all local workers then share


class _Marker(msgspec.Struct):
    result: msgspec.Raw
    files: dict[str, int]  # sizes, by name in work/
    published: dict[str, str] = {}  # fingerprints, by path in the corpus


def perform(assignment: Assignment, report: Callable[[int, str | None], None] = lambda done, record: None) -> None:
    """Run a task and commit it."""
    inbox = _collect(assignment) if assignment.inbox is None else assignment.inbox
    job = Job(assignment.corpus, assignment.name, inbox, report)
    result = assignment.task.function(job, *assignment.task.args)
    marker = _Marker(msgspec.Raw(msgspec.json.encode(result)), job.files, job.published)
    storage.write_bytes(job.location(f"{assignment.name}.done"), msgspec.json.encode(marker))


def _collect(assignment: Assignment) -> Iterator[bytes]:
    if assignment.senders:
        work = Work(assignment.corpus)
        for file in work.read_json(assignment.senders, list[Bucketed]):
            for _, stream in work.bucket_streams(file, assignment.bucket, assignment.bucket):
                yield stream


def finished_results(work: Work, stage: Stage, assignments: Sequence[Assignment]) -> dict[str, Any]:
    """Return, by name, the results of the tasks that have a marker and all of their files."""
    sizes = _file_sizes(work, stage, assignments)
    marked = [assignment for assignment in assignments if sizes.get(f"{assignment.name}.done")]
    markers = storage.read_many(work.location(f"{assignment.name}.done") for assignment in marked)
    list_folder = cache(storage.list_folder)

    def fingerprint(path: str) -> str | None:
        folder, _, name = f"{work.corpus}/{path}".rpartition("/")
        file = list_folder(folder).get(name)
        return file.fingerprint if file else None

    results = {}
    for assignment, content in zip(marked, markers, strict=True):
        marker = msgspec.json.decode(content, type=_Marker)
        whole = all(sizes.get(name) == size for name, size in marker.files.items())
        if whole and all(fingerprint(path) == expected for path, expected in marker.published.items()):
            results[assignment.name] = _result_decoder(assignment.task.function).decode(marker.result)
    return results


def unfinished(work: Work, phase: Phase) -> list[Assignment]:
    """Return the tasks of a phase that have left no marker."""
    names = _file_sizes(work, phase.stage, phase.assignments)
    return [assignment for assignment in phase.assignments if f"{assignment.name}.done" not in names]


def _file_sizes(work: Work, stage: Stage, assignments: Sequence[Assignment]) -> dict[str, int]:
    """Return the size of each file of these tasks, by name."""
    wanted = {assignment.name for assignment in assignments}
    prefixes = [f"{number:02x}" for number in range(256 * (len(wanted) > MANY_TASKS))]
    files = storage.scan_folder(work.location(stage.name), prefixes)
    return {f"{stage.name}/{name}": file.size for name, file in files if f"{stage.name}/{name[:32]}" in wanted}


@cache
def _result_decoder(function: Callable[..., Any]) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(get_type_hints(function)["return"])
