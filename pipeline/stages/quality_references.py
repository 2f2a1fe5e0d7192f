"""Finds what `quality.like` names: sources of the recipe, or files that are read only for this."""

from copy import copy

from msgspec.structs import replace

from webtext.errors import UsageError, suggest
from webtext.hashing import digest
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.recipe import AnySource
from webtext.pipeline.sources.companions import data_files
from webtext.pipeline.sources.formats import format_of
from webtext.pipeline.sources.settings import Books, Crawl, Documents, Wikipedia
from webtext.pipeline.sources.warc import is_crawl
from webtext.pipeline.stages import extract, read
from webtext.pipeline.stages.accounts import gather_findings, refuse_damage

_KINDS: dict[str, type[Books | Wikipedia]] = {"text": Books, "mediawiki": Wikipedia}


def check_like(run: Run, name: str, like: tuple[str, ...]) -> None:
    key = f"sources.{name}.quality.like"
    if name in like:
        raise UsageError(f"{key}: {name!r} is the source being scored. Name other sources, or paths.")
    for path in like:
        if path not in run.recipe.sources:
            try:
                reader = _reader(run, path, key)
                read.check(reader)
                extract.check(reader)
            except UsageError as error:
                problem = str(error).removeprefix(key).removeprefix(f"sources.{_name(path)}").removeprefix(".paths")
                if "text_field" in problem:
                    problem += " To name a field, make the file a source, with `weight: 0` to keep it out of training."
                elif not set(path) & set("/.*"):
                    problem += f" Nor is it a source. {suggest(path, run.recipe.sources.keys() - {name} or [name])}"
                raise UsageError(f"{key}: {problem.removeprefix(': ')}") from None


def reference_parts(run: Run, entry: str, parts: list[Part]) -> list[Part]:
    if entry in run.recipe.sources:
        return [part for part in parts if part.source == entry]
    reader = _reader(run, entry, "like")
    found = read.read_texts(reader) + extract.extract_crawls(reader)
    if run.strict:
        refuse_damage(run, found)
    # These parts never reach the manifest, so their damage has to be reported from here.
    run.findings.damaged = gather_findings(run, found).damaged
    return found


def _reader(run: Run, path: str, key: str) -> Run:
    """Return a view of the run whose only source is this path, of the kind that its first file calls for."""
    files = data_files(run, [path], key)
    first = next((file for file in files if file.size), files[0])
    kind = Crawl if is_crawl(first) else _KINDS.get(format_of(first), Documents)
    sources: dict[str, AnySource] = {_name(path): kind(paths=(path,))}
    reader = copy(run)
    reader.recipe = replace(run.recipe, sources=sources)
    return reader


def _name(path: str) -> str:
    return f"like-{digest(path)[:12]}"
