"""Says what a run is going to do, and for `--dry-run` how much of it is cached."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import asdict
from tqdm import tqdm

from webtext.documents import without_credentials
from webtext.pipeline import graph
from webtext.pipeline.engine.run import Lookahead, Pending, Run
from webtext.pipeline.sources.companions import data_files
from webtext.pipeline.sources.settings import Crawl
from webtext.pipeline.stages.extract import input_files


def describe_plan(run: Run) -> Iterator[str]:
    recipe = run.recipe
    yield f"Corpus: {without_credentials(run.work.corpus)}"
    for name, source in recipe.sources.items():
        files = (
            input_files(run, name)
            if isinstance(source, Crawl)
            else data_files(run, source.paths, f"sources.{name}.paths")
        )
        size = sum(max(file.size, 0) for file in files)
        amount = f"{len(files):,} file{'s' * (len(files) != 1)}" + (
            f", {tqdm.format_sizeof(size, 'B')}" if size else ""
        )
        weight = "" if source.weight is None else f", weight {source.weight:g}"
        filters = [key for key, value in asdict(source.filters).items() if value]
        yield f"Source {name}: {source.kind}, {amount}{weight}"
        yield f"  filters: {', '.join(filters) or 'none'}" + ("" if source.quality else "; no quality classifier")
    yield f"Language: {', '.join(recipe.language)}, where that filter is on"
    yield f"Dedup: {f'exact, and from similarity {recipe.dedup.threshold:g}' if recipe.dedup else 'off'}"
    yield f"Benchmarks: {', '.join(recipe.benchmarks) or 'none, so no test text is removed'}"
    tokenizer = (
        f"a new vocabulary of {recipe.tokenizer.train:,} ids" if recipe.tokenizer.train else recipe.tokenizer.name
    )
    budget = f"{recipe.shards.tokens:,} tokens" if recipe.shards.tokens else "as many tokens as the sources allow"
    yield f"Shards: {recipe.shards.format}, {without_credentials(tokenizer)}, {budget}"
    for stage in graph.STAGES:
        yield from getattr(stage, "describe", lambda run: ())(run)


def describe_cache(run: Run) -> Iterator[str]:
    """Replay the run as far as its results are there. What follows a pending stage cannot be known yet."""
    run.executor = lookahead = Lookahead()
    for reader in graph.READERS:
        with suppress(Pending):
            reader(run)
    if not any(pending for _, _, pending in lookahead.phases):
        lookahead.phases.clear()
        with suppress(Pending):
            graph.build_corpus(run)
    cached, waiting = Counter[str](), Counter[str]()
    for stage, done, pending in lookahead.phases:
        cached[stage] += done
        waiting[stage] += pending
    for stage, done in cached.items():
        yield f"{stage:<17}" + (f"{waiting[stage]:,} tasks to run, {done:,} cached" if waiting[stage] else "cached")
    yield "The later stages depend on those tasks." if waiting.total() else "Everything is cached."
