"""Runs a recipe."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from webtext import storage
from webtext.corpus import Corpus
from webtext.errors import UsageError, WebtextError
from webtext.manifests.summary import list_damage
from webtext.pipeline import graph
from webtext.pipeline.cleaning import record_used
from webtext.pipeline.engine.pool import PATIENCE_SECONDS
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.run import Lookahead, Run
from webtext.pipeline.engine.runners import choose_executor, runner_name
from webtext.pipeline.output_folder import locked
from webtext.pipeline.plan import describe_cache, describe_plan
from webtext.pipeline.recipe import Recipe
from webtext.pipeline.recipe_file import load_recipe, make_recipe
from webtext.terminal import inert

RecipeLike = str | os.PathLike[str] | Mapping[str, Any]


def open_recipe(
    recipe: RecipeLike, output: str | os.PathLike[str] | None = None, overrides: Sequence[str] = ()
) -> tuple[Recipe, str]:
    """Return a recipe and the folder at which its relative paths start."""
    if isinstance(recipe, Mapping):
        loaded, folder = make_recipe(recipe, overrides), os.getcwd()
    else:
        location = storage.resolve(recipe)
        loaded, folder = load_recipe(location, overrides), location.rpartition("/")[0] or "/"
    return (loaded if output is None else replace(loaded, output=storage.resolve(output))), folder


def run(
    recipe: RecipeLike,
    *,
    output: str | os.PathLike[str] | None = None,
    overrides: Sequence[str] = (),
    workers: int | None = None,
    runner: str = "DirectRunner",
    beam_options: Sequence[str] = (),
    strict: bool = False,
    retry_failed: bool = False,
    patience: float = PATIENCE_SECONDS,
    quiet: bool = False,
) -> Corpus:
    """Build a corpus from a recipe file, or from a mapping of the same shape. The keywords are those of `webtext run`.

    Raises UsageError for a wrong recipe or input path, before any work, and WebtextError if the work fails.
    """
    if (workers is not None and workers < 1) or not patience > 0:
        raise UsageError("--workers and --patience must be above 0")
    progress = Progress(not quiet)
    with closing(choose_executor(runner, beam_options, workers, patience, progress)) as executor:
        attempt = Run(*open_recipe(recipe, output, overrides), Lookahead())
        attempt.strict, attempt.retry_failed = strict, retry_failed
        try:
            graph.check(attempt)
            if private := [path for path in (attempt.work.corpus, *attempt.inputs) if path.startswith("memory://")]:
                raise UsageError(f"{private[0]} is in this process's memory, which workers cannot see. Use a folder.")
            progress.say(inert("\n".join(describe_plan(attempt))))
            with locked(attempt.work.corpus):
                attempt.executor = executor
                manifest = graph.build_corpus(attempt)
                record_used(attempt.work, attempt.used)
        except OSError as error:
            raise WebtextError(f"{error} (while building {attempt.work.corpus})") from error
        progress.end()
    if manifest.damaged:
        progress.say(inert(f"Damaged input, listed in the manifest:\n{list_damage(manifest.damaged)}"))
    for warning in manifest.warnings:
        progress.say(inert(f"Warning: {warning}"))
    return Corpus(attempt.work.corpus)


def dry_run(recipe: RecipeLike, output: str | None, overrides: Sequence[str], runner: str, retry_failed: bool) -> str:
    """Check a recipe, and return its plan and what is cached. Nothing is written."""
    runner_name(runner)
    attempt = Run(*open_recipe(recipe, output, overrides), Lookahead())
    attempt.retry_failed = retry_failed
    graph.check(attempt)
    return "\n".join([*describe_plan(attempt), *describe_cache(attempt)])
