"""Chooses how phases run. Beam is imported only once there is something to run, since that takes half a second."""

import os
from collections.abc import Sequence
from dataclasses import replace

from webtext.errors import UsageError, suggest
from webtext.pipeline.engine.pool import Pool, failure_error
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.run import Executor
from webtext.pipeline.engine.supervisor import Failure
from webtext.pipeline.engine.tasks import Phase, Stage

RUNNERS = ("DirectRunner", "DaskRunner", "PortableRunner", "FlinkRunner", "SparkRunner", "DataflowRunner")


class WatchedExecutor(Executor):
    """An executor that shows its progress."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def begin(self, stage: Stage, cached: int, pending: int) -> None:
        self.progress.begin(stage, cached, pending)

    def close(self) -> None:
        self.progress.abandon()


class PoolExecutor(WatchedExecutor):
    """Runs phases on this machine's cores."""

    def __init__(self, workers: int | None, patience: float, progress: Progress) -> None:
        super().__init__(progress)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.workers = workers or cores or 1
        self._pool = Pool(self.workers, patience)

    def run(self, phase: Phase) -> None:
        sizes, done = self.progress.start_phase(phase), 0
        failures: list[Failure] = []
        for update in self._pool.run(phase.assignments, phase.warm_up):
            done += sum(sizes[name] for name, _ in update.ended)
            failures += [failure for _, failure in update.ended if failure]
            if any(failure.fatal for failure in failures):
                break
            self.progress.show(done + update.underway)
        if failures:
            raise failure_error(phase.stage.name, failures)

    def close(self) -> None:
        super().close()
        self._pool.close()


class DirectExecutor(PoolExecutor):
    """Runs each phase as a pipeline on Beam's direct runner, with the pool inside its DoFn."""

    def run(self, phase: Phase) -> None:
        self._pool.start()  # it loads its libraries while this process loads Beam
        from webtext.pipeline.engine.beam_local import run_directly

        run_directly(phase.assignments, lambda bundle: PoolExecutor.run(self, replace(phase, assignments=bundle)))


def runner_name(runner: str) -> str:
    known = {name.lower(): name for name in RUNNERS}
    name = known.get(runner.lower()) or known.get(f"{runner.lower()}runner")
    if name is None:
        raise UsageError(f"--runner {runner} is unknown. {suggest(runner, RUNNERS)}")
    return name


def choose_executor(
    runner: str, beam_options: Sequence[str], workers: int | None, patience: float, progress: Progress
) -> WatchedExecutor:
    name = runner_name(runner)
    if name == "DirectRunner":
        return DirectExecutor(workers, patience, progress)
    from webtext.pipeline.engine.beam_cluster import ClusterExecutor

    return ClusterExecutor(name, beam_options, patience, progress)
