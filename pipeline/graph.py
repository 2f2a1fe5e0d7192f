"""The whole pipeline, from a recipe to a manifest."""

from webtext.manifests.schema import Manifest
from webtext.pipeline.engine.parts import Part, coalesce
from webtext.pipeline.engine.run import Run
from webtext.pipeline.output_folder import OutputFolder
from webtext.pipeline.sources.slices import check_skips
from webtext.pipeline.stages import (
    classify,
    decontaminate,
    dedup,
    extract,
    filter,
    links,
    read,
    vocabulary,
    wikipedia_text,
)
from webtext.pipeline.stages.accounts import refuse_damage
from webtext.pipeline.stages.mix import mix

STAGES = (links, extract, read, filter, wikipedia_text, classify, dedup, decontaminate, vocabulary)


def build_corpus(run: Run) -> Manifest:
    parts = read_sources(run)
    parts = filter_parts(run, parts)
    parts = wikipedia_text.drop_wikipedia_text(run, parts)
    parts = classify.classify(run, parts)
    parts = dedup.deduplicate(run, parts)
    parts = decontaminate.decontaminate(run, parts)
    return mix(run, parts)


def read_sources(run: Run) -> list[Part]:
    parts = [part for reader in READERS for part in reader(run)]
    if run.strict:
        refuse_damage(run, parts)
    return parts


def filter_parts(run: Run, parts: list[Part]) -> list[Part]:
    return coalesce(filter.filter_documents(run, parts))


def _follow_links(run: Run) -> list[Part]:
    return links.fetch_pages(run, links.harvest_links(run))


READERS = (read.read_texts, extract.extract_crawls, _follow_links)


def check(run: Run) -> None:
    """Refuse a wrong path or setting before any work."""
    for stage in STAGES:
        stage.check(run)
    check_skips(run.recipe.skip, run.inputs.values())
    OutputFolder(run.work.corpus)
