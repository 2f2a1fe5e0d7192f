"""What a stage is given: the recipe, the inputs, and a way to get tasks done."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec

import msgspec

from webtext import storage
from webtext.errors import WebtextError
from webtext.hashing import digest
from webtext.manifests.schema import Findings
from webtext.pipeline.engine.inputs import as_recorded, find_files
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.tasks import Assignment, Phase, Result, Stage, Task, finished_results, perform, task
from webtext.pipeline.engine.work import Bucketed, Job, Work, copy_file
from webtext.pipeline.recipe import Recipe
from webtext.storage import InputFile

_Arguments = ParamSpec("_Arguments")


class Executor:
    """Runs phases. This one does so in the calling process, one task after another."""

    writes = True  # False for one that only looks at what is cached
    workers = 16  # tasks that can run at once; on a cluster, a guess

    def begin(self, stage: Stage, cached: int, pending: int) -> None:
        """Hear how many of a phase's tasks are done already, and how many are not."""

    def run(self, phase: Phase) -> None:
        for assignment in phase.assignments:
            perform(assignment)


class Pending(Exception):
    """Stops a replay at the first phase that has work left."""

    def __init__(self, phase: Phase) -> None:
        self.phase = phase


class Lookahead(Executor):
    """Runs nothing: notes each phase's stage, cached tasks and pending tasks, and stops at the first pending one."""

    def __init__(self, writes: bool = False) -> None:
        self.writes = writes
        self.phases: list[tuple[str, int, int]] = []

    def begin(self, stage: Stage, cached: int, pending: int) -> None:
        self.phases.append((stage.name, cached, pending))

    def run(self, phase: Phase) -> None:
        raise Pending(phase)


class Run:
    """One attempt to build a corpus.

    Stages are plain functions of a run and a list of parts. They are replayed from the top by every rerun, dry run and
    public PTransform, so their own code must be quick and deterministic, and leave all real work to tasks.
    """

    def __init__(self, recipe: Recipe, folder: str = ".", executor: Executor | None = None) -> None:
        self.recipe = recipe
        self.folder = storage.resolve(folder)
        self.work = Work(storage.resolve(recipe.output, self.folder))
        self.executor = executor or Executor()
        self.findings = Findings()
        self.retry_failed = False
        self.strict = False
        self.inputs: dict[str, InputFile] = {}
        self.used = bytearray()  # the results that `webtext clean` must keep, a name on each line
        self._found: dict[str, list[InputFile]] = {}

    def files(self, patterns: Sequence[str], key: str) -> list[InputFile]:
        """Return the files that recipe paths stand for, each once, sorted. `key` names the setting in errors."""
        for pattern in patterns:
            if pattern not in self._found:
                self._found[pattern] = find_files(pattern, self.folder, self.work.corpus, key)
        files = {file.path: file for pattern in patterns for file in self._found[pattern]}
        self.inputs |= as_recorded(files.values())
        return [files[path] for path in sorted(files)]

    def share(self, location: str) -> str:
        """Copy a model or a vocabulary into `work/`, where every worker finds it with `job.local_path`."""
        file = storage.describe(location)
        key = f"shared/{digest(file)}"
        name = key + os.path.splitext(location)[1]
        self._use(key)
        if self.executor.writes and not storage.exists(self.work.location(name)):
            copy_file(location, self.work.location(name))
        return name

    def share_content(self, content: bytes, suffix: str) -> str:
        """Do as `share` does for a small file that is in memory."""
        key = f"shared/{digest(content)}"
        self._use(key)
        if self.executor.writes and not storage.exists(self.work.location(key + suffix)):
            storage.write_bytes(self.work.location(key + suffix), content)
        return key + suffix

    def execute(
        self,
        stage: Stage,
        tasks: Sequence[Task[Result]],
        sizes: Sequence[int] | None = None,
        *,
        senders: Sequence[Bucketed] | None = None,
        warm_up: Callable[[], object] | None = None,
        before: Callable[[], object] | None = None,
    ) -> list[Result]:
        """Return each task's result, running those that no earlier attempt has finished.

        `sizes` are the tasks' shares of the progress bar, in the stage's unit. With `senders` the phase is an exchange:
        task number N finds bucket N of each of those files in its inbox. `warm_up` must be picklable. `before` is
        called here, if any task is about to run.
        """
        if not tasks:
            return []
        listing = None if senders is None else f"exchange/{digest(senders)}"
        if listing:
            self._use(listing)
        assignments = [
            self._assign(stage, each, sizes[number] if sizes else 0, listing, number if listing else 0)
            for number, each in enumerate(tasks)
        ]
        results = finished_results(self.work, stage, assignments)
        pending = list({each.name: each for each in assignments if each.name not in results}.values())
        self.executor.begin(stage, len(results), len(pending))
        if pending:
            if listing and self.executor.writes:
                storage.write_bytes(self.work.location(f"{listing}.json"), msgspec.json.encode(senders))
            if before and self.executor.writes:
                before()
            self.executor.run(Phase(stage, pending, senders or (), warm_up))
            results |= finished_results(self.work, stage, pending)
            # Some runners lose work without a word.
            if missing := [each.name for each in pending if each.name not in results]:
                raise WebtextError(
                    f"the runner reported success, but {len(missing)} tasks left no result: {missing[0]}"
                )
        return [results[each.name] for each in assignments]

    def each_part(
        self,
        stage: Stage,
        parts: Sequence[Part],
        function: Callable[Concatenate[Job, Part, _Arguments], Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> list[Result]:
        """Run `function(job, part, *args)` on every part."""
        tasks = [task(function, part, *args, **kwargs) for part in parts]
        return self.execute(stage, tasks, [part.rows for part in parts])

    def _use(self, name: str) -> None:
        self.used += f"{name}\n".encode()

    def _assign(self, stage: Stage, call: Task[Any], size: int, listing: str | None, bucket: int) -> Assignment:
        name = f"{stage.name}/{digest(stage.version, call.function.__qualname__, call.args, listing, bucket)}"
        self._use(name)
        return Assignment(self.work.corpus, name, call, size, listing and f"{listing}.json", bucket)
