"""Read: from the files of `documents`, `books` and `wikipedia` sources to documents."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from webtext.documents import EXCERPT_CHARACTERS, SKIPPED
from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.engine.parts import Part, PartWriter
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.sources.books import clean_book, decode_book
from webtext.pipeline.sources.companions import data_files
from webtext.pipeline.sources.documents import Fields, Text, check_fields, file_text, row_texts
from webtext.pipeline.sources.formats import Format, format_of, suffix_of
from webtext.pipeline.sources.rows import can_split
from webtext.pipeline.sources.settings import Source, Texts
from webtext.pipeline.sources.slices import Slice, plan_slices, record_name, shown_path, skips_for
from webtext.pipeline.sources.streams import limit_damage, read_head
from webtext.pipeline.sources.wikipedia import plan_dump, read_articles
from webtext.storage import InputFile

_SOURCES = ("slices", "compression", "streams", "formats", "*rows", "documents", "books", "wiki*")
READ = Stage(
    "read",
    ("pipeline/stages/read.py", *(f"pipeline/sources/{name}.py" for name in _SOURCES)),
    ("ftfy", "msgspec"),
    unit="bytes",
)

CHECKED_FILES = 16  # of each ending; the tasks refuse the others when they reach them


def check(run: Run) -> None:
    check_sources(run, run.recipe.sources)


def read_texts(run: Run) -> list[Part]:
    return read_sources(run, run.recipe.sources)


def check_sources(run: Run, sources: Mapping[str, Source]) -> None:
    """Refuse files of the wrong kind, and tables that lack the named fields."""
    for name, source, files in _text_sources(run, sources):
        for file in _sample(files):
            if _format(name, source.kind, file) not in ("text", "mediawiki"):
                check_fields(file, Fields(source.text_field, source.url_field), f"sources.{name}")


def read_sources(run: Run, sources: Mapping[str, Source]) -> list[Part]:
    """Read those of the sources that hold texts. They need not be the recipe's."""
    tasks, sizes = [], []
    for name, source, files in _text_sources(run, sources):
        fields = Fields(source.text_field, source.url_field)
        for slices in _plan(files, source.kind):
            tasks.append(task(_read, name, source.kind, fields, slices, skips_for(slices, run.recipe.skip)))
            sizes.append(sum(piece.size for piece in slices))
    return [part for parts in run.execute(READ, tasks, sizes) for part in parts]


def _text_sources(run: Run, sources: Mapping[str, Source]) -> Iterator[tuple[str, Texts, list[InputFile]]]:
    for name, source in sources.items():
        if isinstance(source, Texts):
            yield name, source, data_files(run, source.paths, f"sources.{name}.paths")


def _sample(files: Sequence[InputFile]) -> Iterator[InputFile]:
    by_ending = defaultdict(list)
    for file in files:
        ending = suffix_of(file.path)
        by_ending[ending if len(ending) < 9 and ending[1:2].isalpha() else ""].append(file)
    for alike in by_ending.values():
        yield from alike[:: 1 + (len(alike) - 1) // CHECKED_FILES]


def _format(name: str, kind: str, file: InputFile) -> Format:
    try:
        found = format_of(file, head := read_head(file))
        if found == "mediawiki" and kind != "wikipedia":
            raise UsageError(f"{shown_path(file)} is a MediaWiki dump. Read it with a source of `kind: wikipedia`.")
        if head.startswith(b'<doc id="'):
            raise UsageError(f"{shown_path(file)} is in WikiExtractor's own format. Run WikiExtractor with --json.")
        if kind == "wikipedia" and "multistream-index" in file.path.rpartition("/")[2]:
            raise UsageError(f"{shown_path(file)} is a dump's index, which is not needed. Name only the dump.")
    except UsageError as error:
        raise UsageError(f"sources.{name}.paths: {error}") from None
    return found


def _plan(files: Sequence[InputFile], kind: str) -> list[tuple[Slice, ...]]:
    dumps = {file for file in files if kind == "wikipedia" and file.size > 2 << 20 and format_of(file) == "mediawiki"}
    pieces = [(piece,) for file in files if file in dumps for piece in plan_dump(file)]
    return [*pieces, *plan_slices([file for file in files if file not in dumps], can_split)]


def _read(
    job: Job, name: str, kind: str, fields: Fields, slices: tuple[Slice, ...], skip: tuple[str, ...]
) -> list[Part]:
    writer = PartWriter(job, name)
    for piece in slices:
        found = _format(name, kind, piece.file)
        for record in limit_damage(_records(job, writer, found, kind, fields, piece)):
            if isinstance(record, Damage):
                writer.damaged.append(record)
            elif skip and record_name(piece.file, record.offset) in skip:
                writer.drop(record.url, record.content, *SKIPPED)
            elif record.refusal:
                writer.drop(record.url, record.content, *record.refusal)
            else:
                if clean := clean_book if kind == "books" else record.clean:
                    job.progress(0, record_name(piece.file, record.offset))
                    record.text = clean(record.text)  # frees the text as given, which can be large
                _add(writer, record)
    return writer.close()


def _records(
    job: Job, writer: PartWriter, found: Format, kind: str, fields: Fields, piece: Slice
) -> Iterator[Text | Damage]:
    if found == "mediawiki":
        return read_articles(piece, writer.counts, job.progress)
    if found == "text":
        return iter([file_text(piece, job.progress, decode_book if kind == "books" else bytes.decode)])
    return row_texts(piece, fields, job.progress)


def _add(writer: PartWriter, record: Text) -> None:
    if record.text and not record.text.isspace():
        writer.keep(record.url, record.content, record.text)
    elif given := record.content[:EXCERPT_CHARACTERS].decode(errors="ignore").strip():
        writer.drop(record.url, record.content, "empty", "no text is left after cleaning", excerpt=given)
    else:
        writer.drop(record.url, record.content, "empty", "no visible text")
