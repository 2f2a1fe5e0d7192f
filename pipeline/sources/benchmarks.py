"""Reads a benchmark's examples, whatever its layout."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from webtext.errors import UsageError
from webtext.filters.examples import Example
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.csv_rows import any_csv_rows
from webtext.pipeline.sources.formats import format_of
from webtext.pipeline.sources.rows import read_rows
from webtext.pipeline.sources.slices import shown_path, whole
from webtext.storage import InputFile

MAX_EXAMPLE_BYTES = 16 << 20

_SAMPLE_ROWS = 30
_POSSIBLE_WORD = re.compile(r"[0-9A-Za-z]+|[^\x00-\x7f]")  # counts too many, but needs no compiled code


class BenchmarkFiles(msgspec.Struct, frozen=True):
    name: str
    files: list[InputFile]
    fields: tuple[str, ...]


def read_examples(benchmark: BenchmarkFiles) -> Iterator[tuple[InputFile, Example]]:
    """Yield each row that has text. A row that cannot be read is an error, since its example would go unnoticed."""
    missing = set(benchmark.fields)
    for file in benchmark.files:
        for row in _rows(benchmark, file, benchmark.fields):
            found = [text for field in benchmark.fields or ("",) for text in _texts(row, field)]
            if not found:
                continue
            if missing:
                missing = {field for field in missing if not _texts(row, field)}
            example = Example(*zip(*found, strict=True))
            if example.size > MAX_EXAMPLE_BYTES:
                raise UsageError(
                    f"benchmarks.{benchmark.name}: {shown_path(file)} has an example of more than "
                    f"{MAX_EXAMPLE_BYTES >> 20} MiB. Save the benchmark with one example a line."
                )
            yield file, example
    if missing:
        raise _no_such_field(benchmark, min(missing))


def check_benchmark(benchmark: BenchmarkFiles, min_words: int) -> None:
    """Read only as far as it takes to meet each field, and an example that may be long enough."""
    for field in benchmark.fields:
        next(read_examples(replace(benchmark, fields=(field,))))
    examples = 0
    for _, example in read_examples(benchmark):
        if len(_POSSIBLE_WORD.split(" ".join(example.texts), min_words)) > min_words:
            return
        examples += 1
    raise no_ngrams(benchmark, examples, min_words)


def no_ngrams(benchmark: BenchmarkFiles, examples: int, min_words: int) -> UsageError:
    cause = (
        f"none of its {examples:,} examples has {min_words} words. Check its `fields`, or lower "
        "decontamination.min_words"
        if examples
        else "it has no rows with text"
    )
    return UsageError(f"benchmarks.{benchmark.name}: {shown_path(benchmark.files[0])} yields no n-grams: {cause}.")


def _no_such_field(benchmark: BenchmarkFiles, field: str) -> UsageError:
    rows = islice((row for file in benchmark.files for row in _rows(benchmark, file, ())), _SAMPLE_ROWS)
    if not (names := dict.fromkeys(name for row in rows for name, _ in _texts(row, ""))):
        return no_ngrams(benchmark, 0, 0)
    return UsageError(
        f"benchmarks.{benchmark.name}.fields: no row of {shown_path(benchmark.files[0])} has text in {field!r}. "
        f"Its text fields are: {', '.join(islice(names, 50))}."
    )


def _rows(benchmark: BenchmarkFiles, file: InputFile, fields: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    for row in any_csv_rows(file) if not fields and format_of(file) == "csv" else read_rows(whole(file), fields):
        if isinstance(row, Damage):
            raise UsageError(
                f"benchmarks.{benchmark.name}: cannot read all of {shown_path(file)}, so examples could stay in the "
                f"corpus. At byte {row.offset:,}, {row.problem}"
            )
        yield row[1]


def _texts(row: dict[str, Any], wanted: str) -> list[tuple[str, str]]:
    """Return the strings in a wanted field, or in all, with their dotted names. Lists add nothing to a name."""
    found = []
    waiting: list[tuple[str, Any]] = [("", row)]
    while waiting:
        name, value = waiting.pop()
        if isinstance(value, bytes):  # some writers of Parquet mark no column as text; an image is not UTF-8
            with suppress(UnicodeDecodeError):
                value = value.decode()
        if isinstance(value, str):
            if value.strip() and (not wanted or _is_within(name, wanted)):
                found.append((name, value))
        elif isinstance(value, dict):
            waiting += [(f"{name}.{key}" if name else key, inner) for key, inner in value.items()]
        elif isinstance(value, list | tuple):
            waiting += [(name, inner) for inner in value]
    return found[::-1]


def _is_within(name: str, field: str) -> bool:
    return f"{name}.".startswith(f"{field}.")
