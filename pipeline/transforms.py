"""The stages as Beam PTransforms over parts, and the bridges for putting steps of your own between them.

Each takes the recipe as `webtext.run` does. A stage plans each phase from the results of the last, so on a cluster its
graph is a fixed number of rounds: replay the stage up to its first pending phase, run that, and wait for it.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from webtext.manifests.schema import Findings
from webtext.pipeline import bridges, graph
from webtext.pipeline.build import RecipeLike, open_recipe
from webtext.pipeline.cleaning import forget_used
from webtext.pipeline.engine.beam_import import beam
from webtext.pipeline.engine.beam_tasks import SHUFFLING_RUNNERS, Exchange, RunTasks, elements_of, take_failures
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.pool import PATIENCE_SECONDS, failure_error
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.run import Executor, Lookahead, Pending, Run
from webtext.pipeline.engine.runners import PoolExecutor
from webtext.pipeline.engine.tasks import Assignment
from webtext.pipeline.recipe import Recipe
from webtext.pipeline.stages import classify, decontaminate, dedup, links, wikipedia_text
from webtext.pipeline.stages.mix import mix
from webtext.pipeline.stages.tokens import tokenize
from webtext.pipeline.stages.vocabulary import vocabulary_for

__all__ = ["Classify", "Decontaminate", "Deduplicate", "Extract", "Filter", "Mix", "ToDocuments", "ToParts", "Tokenize"]


@dataclass(frozen=True)
class _Setup:
    recipe: Recipe
    folder: str

    def run(self, executor: Executor | None = None) -> Run:
        return Run(self.recipe, self.folder, executor)


@dataclass(frozen=True)
class _Baton:
    """What one round hands to the next."""

    parts: list[Part]
    last: Sequence[Assignment] = ()


class _WithRecipe(beam.PTransform):  # type: ignore[misc]
    def __init__(
        self, recipe: RecipeLike, output: str | os.PathLike[str] | None = None, overrides: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._setup = _Setup(*open_recipe(recipe, output, overrides))


class _Stage(_WithRecipe):
    rounds: int  # any phase beyond them runs on one machine

    @staticmethod
    def perform(run: Run, parts: list[Part]) -> list[Any]:
        raise NotImplementedError

    def expand(self, parts: Any) -> Any:
        perform, runner = self.perform, type(parts.pipeline.runner).__name__
        if isinstance(parts, beam.pvalue.PBegin):
            graph.check(self._setup.run(Lookahead()))
            baton = parts | beam.Create([0]) | beam.Map(lambda _: _Baton([]))
        else:
            baton = parts | "Gather" >> _Gather() | beam.Map(_first_baton, self._setup)
        for number in range(self.rounds if runner in (*SHUFFLING_RUNNERS, "DaskRunner") else 0):
            shuffled = runner in SHUFFLING_RUNNERS
            baton = (
                baton
                | f"Plan {number}" >> beam.FlatMap(_plan_round, perform, self._setup, shuffled)
                | f"Exchange {number}" >> Exchange(shuffled)
                | f"Run {number}" >> RunTasks(PATIENCE_SECONDS)
                | f"Wait {number}" >> _Gather()
                | f"Hand on {number}" >> beam.FlatMap(lambda all_: [each for each in all_ if isinstance(each, _Baton)])
            )
        return baton | beam.FlatMap(_finish, perform, self._setup)


class _Gather(beam.PTransform):  # type: ignore[misc]
    def expand(self, elements: Any) -> Any:
        keyed = elements | "Key" >> beam.Map(lambda element: (0, element))
        return keyed | beam.GroupByKey() | "List" >> beam.Map(lambda group: list(group[1]))


def _first_baton(parts: list[Part], setup: _Setup) -> _Baton:
    order = list(setup.recipe.sources)
    return _Baton(sorted(parts, key=lambda part: (order.index(part.source), msgspec.json.encode(part))))


def _resume(baton: _Baton, setup: _Setup, executor: Executor) -> Run:
    run = setup.run(executor)
    if failures := take_failures(run.work, baton.last):
        raise failure_error(baton.last[0].name.partition("/")[0], failures)
    return run


def _plan_round(baton: _Baton, perform: Any, setup: _Setup, shuffled: bool) -> list[Any]:
    try:
        perform(_resume(baton, setup, Lookahead(writes=True)), baton.parts)
    except Pending as pending:
        return [_Baton(baton.parts, pending.phase.assignments), *elements_of(pending.phase, shuffled)]
    return [_Baton(baton.parts)]


def _finish(baton: _Baton, perform: Any, setup: _Setup) -> list[Any]:
    with closing(PoolExecutor(None, PATIENCE_SECONDS, Progress(shown=False))) as executor:
        run = _resume(baton, setup, executor)
        results: list[Any] = perform(run, baton.parts)
    if run.findings != Findings() and isinstance(results[0], Part):  # they travel on to Mix with the first part
        note = run.share_content(msgspec.json.encode(run.findings), ".json")
        results[0] = replace(results[0], notes=(*results[0].notes, note))
    return results


class Extract(_Stage):
    """Starts a pipeline: reads every source, harvesting and fetching links where it has them."""

    @property
    def rounds(self) -> int:  # type: ignore[override]
        return 3 + links.max_phases(self._setup.run())  # texts, crawls, and crawls whose slices did not join up

    @staticmethod
    def perform(run: Run, parts: list[Part]) -> list[Part]:
        return graph.read_sources(run)


class Filter(_Stage):
    """Applies each source's filters, and drops pages that are mostly Wikipedia text."""

    rounds = 7

    @staticmethod
    def perform(run: Run, parts: list[Part]) -> list[Part]:
        return wikipedia_text.drop_wikipedia_text(run, graph.filter_parts(run, parts))


class Classify(_Stage):
    rounds = 10
    perform = staticmethod(classify.classify)


class Deduplicate(_Stage):
    rounds = dedup.PHASES
    perform = staticmethod(dedup.deduplicate)


class Decontaminate(_Stage):
    rounds = 8
    perform = staticmethod(decontaminate.decontaminate)


class Tokenize(_Stage):
    """Passes the parts on with their tokens saved. Mix does this itself if it has not been done."""

    rounds = 3

    @staticmethod
    def perform(run: Run, parts: list[Part]) -> list[Part]:
        tokenize(run, parts, vocabulary_for(run, parts))
        run.findings = Findings()  # Mix finds the same again, and a note would hide these results from it
        return parts


class Mix(_Stage):
    """Writes the corpus, and emits its manifest."""

    rounds = 15

    @staticmethod
    def perform(run: Run, parts: list[Part]) -> list[Any]:
        graph.check(run)  # finds the inputs that the manifest lists
        forget_used(run.work)
        return [mix(run, parts)]


class ToDocuments(_WithRecipe):
    """Emits a dict per document: id, source, url, text, language, quality, karma, subreddit, and its `origin`."""

    def expand(self, parts: Any) -> Any:
        work = self._setup.run().work
        return parts | beam.Reshuffle() | beam.FlatMap(lambda part: bridges.documents_of(work, part))


class ToParts(_WithRecipe):
    """Takes dicts with `source` and `text`. `replacing` is the parts that went into ToDocuments, if any did.

    Documents without an `origin` are new, and are spread over `groups` parts per source. Aim at 30 MB of text in each.
    """

    def __init__(self, recipe: RecipeLike, *args: Any, replacing: Any = None, groups: int = 16, **kwargs: Any) -> None:
        super().__init__(recipe, *args, **kwargs)
        self._replacing, self._groups = replacing, groups

    def expand(self, documents: Any) -> Any:
        sources, groups = set(self._setup.recipe.sources), self._groups
        keyed = [documents | "Documents" >> beam.Map(lambda each: (bridges.group_of(each, sources, groups), each))]
        if self._replacing is not None:
            keyed.append(self._replacing | "Parts" >> beam.Map(lambda part: (bridges.group_of_part(part), part)))
        return keyed | beam.Flatten() | beam.GroupByKey() | beam.Map(_rebuild, self._setup)


def _rebuild(group: tuple[str, Iterable[Any]], setup: _Setup) -> Part:
    members = list(group[1])
    origin = next((member for member in members if isinstance(member, Part)), None)
    return bridges.part_from(setup.run().work, group[0], origin, [each for each in members if isinstance(each, dict)])
