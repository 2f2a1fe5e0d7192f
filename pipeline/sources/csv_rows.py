"""Rows of CSV and TSV files as spreadsheets save them: any usual separator, title rows, empty rows."""

import csv
import io
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from webtext.manifests.schema import Damage
from webtext.pipeline.sources.formats import suffix_of
from webtext.pipeline.sources.slices import Slice, shown_path, whole
from webtext.pipeline.sources.streams import (
    BLOCK_BYTES,
    MAX_LINE_BYTES,
    Chunk,
    Progress,
    line_chunks,
    not_utf8,
    numbered_lines,
    read_head,
)
from webtext.storage import InputFile

_Rows = Iterator[tuple[int, dict[str, Any]] | Damage]

_SEPARATORS = ",\t;|"
_SAMPLE_ROWS = 30
_FEW_LINES = 50
_COLUMN_NAME = re.compile(r"\s*(?:[^\W\d][^\s?!]*(?: [^\s?!]+){0,2})?\s*")


class _Header(NamedTuple):
    separator: str
    padded: bool  # a space follows each separator
    row: int  # how many rows that are not blank come before it
    names: list[str]


class _Record(NamedTuple):
    offset: int
    cells: list[str]
    has_line_end: bool


def csv_rows(piece: Slice, fields: tuple[str, ...], progress: Progress) -> _Rows:
    """Some writers leave out a row's last cells when they are empty, so a row need only reach the first of `fields`."""
    path, header = shown_path(piece.file), _find_header(piece.file, fields)
    names = header.names
    needed = names.index(fields[0]) + 1 if fields and fields[0] in names else 1
    ragged = False
    held = None  # the first short row, which is in doubt unless another row follows

    def damage(record: _Record, fix: str) -> Damage:
        return Damage(
            path, record.offset, f"a row has {len(record.cells)} cells and the header has {len(names)}. {fix}"
        )

    def row(record: _Record) -> tuple[int, dict[str, Any]]:
        return record.offset, dict(zip_longest(names, record.cells[: len(names)], fillvalue=""))

    for record in _records(path, line_chunks(piece, progress), header):
        if held:
            yield row(held)
            held = None
        if isinstance(record, Damage):
            yield record
        elif (width := len(record.cells)) < needed or any(record.cells[len(names) :]):
            yield damage(record, f"Quote cells that hold {header.separator!r} or a line break.")
        else:
            if width < len(names) and not ragged and (width == 1 or not record.has_line_end):
                held = record
            else:
                yield row(record)
            ragged |= width < len(names)
    if held:
        yield damage(held, "It is the last, so it may be a footer or cut off. If it is data, add its empty cells.")


def any_csv_rows(file: InputFile) -> _Rows:
    """Read a CSV file that, like MMLU's, may have no header. In doubt a row is data. Values are lists of cells."""
    rows = _records(shown_path(file), line_chunks(whole(file)), _find_header(file, ())._replace(row=-1))
    head = list(islice(rows, _SAMPLE_ROWS))
    cells = [[] if isinstance(row, Damage) else row.cells for row in head]
    widths = [sum(map(bool, each)) for each in cells]
    first = next((number for number, width in enumerate(widths) if width >= min(max(widths), 2)), 0)  # after titles
    names: list[str] = []
    if head and all(widths[: first + 1]) and all(map(_COLUMN_NAME.fullmatch, cells[first])):
        names, head = [name.strip() for name in cells[first]], head[first + 1 :]
    for row in chain(head, rows):
        if isinstance(row, Damage):
            yield row
            continue
        values = defaultdict(list)
        for number, (name, cell) in enumerate(zip_longest(names, row.cells), 1):
            values[name or str(number)].append(cell)
        yield row.offset, values


def _find_header(file: InputFile, fields: Sequence[str]) -> _Header:
    """Prefer the first row that names a wanted field, and failing that the first that is as wide as the data."""
    csv.field_size_limit(MAX_LINE_BYTES)
    head = read_head(file).decode(errors="replace")
    spelling = {_plain(field): field for field in fields}
    candidates = []
    for separator in _SEPARATORS if suffix_of(file.path) == ".csv" else "\t" + _SEPARATORS:
        reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator)
        rows = list(islice(filter(_is_filled, reader), _SAMPLE_ROWS))
        widths = [len(row) for row in rows]
        usual = max(widths, key=widths.count, default=0)
        for number, row in enumerate(rows):
            names = [cell.strip().strip('"') for cell in row]
            names = [name if name in fields else spelling.get(_plain(name), name) for name in names]
            filled = sum(map(bool, names))
            several = filled > 1 and len(row) == usual and all(len(name) < 100 for name in names)
            wanted = len(spelling.keys() & map(_plain, names))
            rank = (wanted, several and bool(wanted or widths.count(usual) > 0.8 * len(rows[number:])), -number, filled)
            padded = filled > 1 and all(cell.startswith(" ") for cell in row[1:] if cell)
            candidates.append((rank, _Header(separator, padded, number, _distinct(names))))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else _Header(",", False, 0, [])


def _plain(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def _distinct(names: list[str]) -> list[str]:
    """Number repeated names, so that no column hides another."""
    while names and not names[-1]:  # a separator at the end of the line
        names.pop()
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        seen[f"{name}_{number}" if name in seen else name] = number
    return list(seen)


def _is_filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _records(path: str, chunks: Iterator[Chunk | Damage], header: _Header) -> Iterator[_Record | Damage]:
    """Yield each row's cells. A stray quote costs its own line: the lines that it swallowed are read again."""
    waiting: deque[tuple[int, bytes]] = deque()
    taken: list[tuple[int, bytes]] = []  # the lines of the row being read
    damaged: list[Damage] = []
    undecodable: list[UnicodeDecodeError] = []

    def lines() -> Iterator[str]:
        while waiting or (chunk := next(chunks, None)):
            if waiting:
                taken.append(line := waiting.popleft())
                if line[0] - taken[0][0] > MAX_LINE_BYTES:
                    return
                try:
                    yield line[1].decode()
                except UnicodeDecodeError as error:
                    undecodable.append(error)
                    yield line[1].decode(errors="replace")
            elif isinstance(chunk, Damage):
                damaged.append(chunk)
            elif chunk:
                waiting.extend(numbered_lines(chunk))

    def start_reader() -> Iterator[list[str]]:
        return csv.reader(lines(), delimiter=header.separator, skipinitialspace=header.padded, strict=True)

    reader, header_rows, read_again_to = start_reader(), header.row + 1, 0
    while True:
        taken.clear()
        undecodable.clear()
        try:
            cells = next(reader)
        except StopIteration:
            yield from damaged
            return
        except csv.Error as error:
            if damaged and not waiting and len(taken) > 1:  # the stream ended inside this row
                continue
            reader = start_reader()
            if len(taken) <= _FEW_LINES or taken[0][0] >= read_again_to:  # only once, or time could grow quadratically
                read_again_to = max(read_again_to, taken[-1][0])
                waiting.extendleft(reversed(taken[1:]))
                del taken[1:]
            if header.separator != "\t" or undecodable or len(taken) > 1:
                yield Damage(path, taken[0][0], f"a row's quotes do not pair up ({error}); lines lost: {len(taken)}")
                continue
            cells = taken[0][1].decode().rstrip("\r\n").split("\t")  # many TSV files quote nothing
        offset, has_line_end = taken[0][0], taken[-1][1].endswith((b"\n", b"\r"))
        if taken[-1][0] + len(taken[-1][1]) - offset > BLOCK_BYTES:  # a reader keeps four bytes for each character
            taken.clear()
            reader = start_reader()
        if not _is_filled(cells):
            continue
        if header_rows:
            header_rows -= 1
        elif undecodable:
            yield Damage(path, offset, not_utf8(undecodable[0]))
        else:
            yield _Record(offset, cells, has_line_end)
