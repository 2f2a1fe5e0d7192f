"""Rows of JSON Lines, JSON, Parquet, CSV and text files, as dicts."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypedDict

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.compression import codec_of
from webtext.pipeline.sources.csv_rows import csv_rows
from webtext.pipeline.sources.formats import format_of
from webtext.pipeline.sources.slices import Slice, open_input, shown_path
from webtext.pipeline.sources.streams import (
    BLOCK_BYTES,
    MAX_LINE_BYTES,
    Chunk,
    DamagedStream,
    Progress,
    has_plain_lines,
    line_chunks,
    no_progress,
    not_utf8,
    numbered_lines,
    text_blocks,
)
from webtext.storage import InputFile

Row = tuple[int, dict[str, Any]]  # the offset, and the values by field

_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_VALUES = re.compile(r"[ \t\r\n,\[\]]*")
_BATCH_BYTES = 4 << 20
_BATCH_ROWS = 256  # repeated values are far larger than a row group's stated size


def can_split(file: InputFile) -> bool:
    """Tell whether `read_rows` takes slices of a file."""
    found = format_of(file)
    return found == "parquet" or (found == "jsonl" and has_plain_lines(file))


def read_rows(piece: Slice, fields: Sequence[str] = (), progress: Progress = no_progress) -> Iterator[Row | Damage]:
    """Yield the rows that begin inside a slice, and Damage for what cannot be read. Blank rows are passed over.

    `fields` names what the caller wants, with dots for nested fields: others may then be missing from the rows, and a
    CSV's header is found by these names, in any case and under any title rows. A line of text is `{"text": line}`.
    """
    found = format_of(piece.file)
    if found == "mediawiki":
        raise UsageError(f"{shown_path(piece.file)} is a MediaWiki dump, for `kind: wikipedia`.")
    reader = {"jsonl": _json_lines, "json": _json_values, "parquet": _parquet_rows, "csv": csv_rows, "text": text_rows}
    return reader[found](piece, tuple(fields), progress)


def lookup(values: dict[str, Any], field: str) -> Any:
    """Return a field's value or None. `a.b` is the field of that name, or else the field `b` inside `a`."""
    if field in values or "." not in field:
        return values.get(field)
    outer, _, inner = field.partition(".")
    return lookup(values[outer], inner) if isinstance(values.get(outer), dict) else None


def field_names(values: dict[str, Any], depth: int = 3) -> Iterator[str]:
    """Yield the names that `lookup` knows in a row."""
    for name, value in values.items():
        if isinstance(value, dict) and value and depth:
            yield from (f"{name}.{inner}" for inner in field_names(value, depth - 1))
        else:
            yield name


def _outer_names(fields: Sequence[str]) -> set[str]:
    return {*fields, *(field.partition(".")[0] for field in fields)}


@cache
def _decoder(fields: tuple[str, ...]) -> Callable[[bytes], Any]:
    """msgspec skips the keys that a TypedDict lacks without building their values."""
    wanted: Any = TypedDict("wanted", dict.fromkeys(_outer_names(fields), Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(wanted if fields else dict).decode


def _parse_slowly(path: str, offset: int, record: bytes) -> Row | Damage:
    """Read what msgspec refuses but Python writes, such as NaN and lone surrogates, or say what is wrong."""
    try:
        values = json.loads(record.removeprefix(codecs.BOM_UTF8).decode(errors="surrogatepass"), strict=False)
        if not isinstance(values, dict):
            return Damage(path, offset, "a row is not a JSON object")
        return offset, _without_surrogates(values)
    except UnicodeDecodeError as error:
        return Damage(path, offset, not_utf8(error))
    except ValueError as error:
        return Damage(path, offset, f"a row is not valid JSON: {getattr(error, 'msg', error)}")
    except RecursionError:
        return Damage(path, offset, "a row's JSON is nested too deeply")


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return {_without_surrogates(name): _without_surrogates(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(inner) for inner in value]
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def _json_lines(piece: Slice, fields: tuple[str, ...], progress: Progress) -> Iterator[Row | Damage]:
    for chunk in line_chunks(piece, progress):
        yield from [chunk] if isinstance(chunk, Damage) else json_rows(shown_path(piece.file), chunk, fields)


def json_rows(path: str, chunk: Chunk, fields: tuple[str, ...]) -> Iterator[Row | Damage]:
    decode = _decoder(fields)
    for offset, line in numbered_lines(chunk):
        try:
            values = decode(line)
        except (ValueError, RecursionError):
            if not line.isspace():
                yield _parse_slowly(path, offset, line)
        else:
            yield offset, values


def _json_values(piece: Slice, fields: tuple[str, ...], progress: Progress) -> Iterator[Row | Damage]:
    """Stream the objects of an array, or objects that follow one another over several lines each."""
    path, blocks, decode = shown_path(piece.file), text_blocks(piece, progress), _decoder(fields)
    scan = json.JSONDecoder(strict=False).raw_decode
    window = ""  # in Latin-1, where a character is a byte: it only serves to find where each object ends
    passed = start = open_arrays = 0
    ended = False
    damage = None
    while True:
        between = _BETWEEN_VALUES.match(window, start)[0]  # type: ignore[index]
        start += len(between)
        open_arrays += between.count("[") - between.count("]")
        try:
            end = scan(window, start)[1]
        except (ValueError, RecursionError) as error:
            if ended or len(window) - start > MAX_LINE_BYTES:
                if not damage and (start < len(window) or open_arrays):
                    cause = getattr(error, "msg", "nested too deeply") if ended else "a row is broken or too long"
                    damage = Damage(path, passed + start, f"the JSON is cut off or invalid ({cause}); the rest is lost")
                yield from [damage] if damage else []
                return
            more = [window[start:]]
            wanted = min(len(more[0]), MAX_LINE_BYTES - len(more[0]))  # doubling keeps the retries linear
            try:
                while wanted >= 0:
                    more.append(next(blocks).decode("latin-1"))
                    wanted -= len(more[-1])
            except (StopIteration, DamagedStream) as stop:
                ended, damage = True, getattr(stop, "damage", None)
            window, passed, start = "".join(more), passed + start, 0
            more.clear()
            continue
        record = window[start:end].encode("latin-1")
        try:
            row: Row | Damage = passed + start, decode(record)
        except (ValueError, RecursionError):
            row = _parse_slowly(path, passed + start, record)
        start = end
        if len(record) > BLOCK_BYTES:
            window, passed, start, record = window[end:], passed + end, 0, b""
        yield row


def text_rows(piece: Slice, fields: tuple[str, ...], progress: Progress) -> Iterator[Row | Damage]:
    for chunk in line_chunks(piece, progress):
        if isinstance(chunk, Damage):
            yield chunk
            continue
        for offset, line in numbered_lines(chunk):
            try:
                if not line.isspace():
                    yield offset, {"text": line.rstrip(b"\r\n").decode()}
            except UnicodeDecodeError as error:
                yield Damage(shown_path(piece.file), offset, not_utf8(error))


def _parquet_rows(piece: Slice, fields: tuple[str, ...], progress: Progress) -> Iterator[Row | Damage]:
    """A slice owns the row groups that begin in it, and a row's offset is its number in the file."""
    path = shown_path(piece.file)
    with open_input(piece.file) as raw:
        if codec := codec_of(raw.read(10)):
            raise UsageError(f"{path} is Parquet inside {codec.name}. Unpack it first.")
        try:
            table = pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
        except (pa.ArrowException, OSError) as error:
            problem = _parquet_problem(error)
            yield from [] if piece.start else [Damage(path, 0, problem)]
            return
        columns = [name for name in table.schema_arrow.names if not fields or name in _outer_names(fields)]
        end = 0
        for number in range(table.num_row_groups):
            group = table.metadata.row_group(number)
            row, end = end, end + group.num_rows
            if not group.num_rows or not piece.start <= group.column(0).data_page_offset < piece.end:
                continue
            size = sum(group.column(column).total_compressed_size for column in range(group.num_columns))
            batch_rows = min(max(1, _BATCH_BYTES * group.num_rows // (group.total_byte_size + 1)), _BATCH_ROWS)
            try:
                for batch in table.iter_batches(batch_rows, [number], columns, use_threads=False):
                    yield from _batch_rows(path, row, batch)
                    row += len(batch)
                    progress(size * len(batch) // group.num_rows)
            except (pa.ArrowException, OSError) as error:
                yield Damage(path, row, f"{_parquet_problem(error)}; rows {row:,} to {end - 1:,} are lost")


def _batch_rows(path: str, first: int, batch: pa.RecordBatch) -> Iterator[Row | Damage]:
    try:
        yield from enumerate(batch.to_pylist(), first)
    except UnicodeDecodeError as error:
        if len(batch) == 1:
            yield Damage(path, first, not_utf8(error))
        else:
            for row in range(len(batch)):
                yield from _batch_rows(path, first + row, batch.slice(row, 1))


def _parquet_problem(error: Exception) -> str:
    """Arrow reports corrupt data as a bare OSError. One with more to it comes from the disk or the network."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and (type(error) is not OSError or error.errno)):
        raise error
    return f"the Parquet data is cut off or corrupt: {' '.join(str(error).split())}"
