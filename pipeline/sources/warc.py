"""Reads the HTML pages and WET texts in a slice of a crawl file."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.http import UNSEEN, is_http
from webtext.pipeline.sources.slices import END_OF_FILE, Slice, open_input, shown_path, whole
from webtext.pipeline.sources.streams import limit_damage
from webtext.pipeline.sources.warc_records import (
    BLANK_LINE,
    MAX_HEADER_BYTES,
    Record,
    RecordReader,
    first_line,
    header_pairs,
)
from webtext.pipeline.sources.warc_stream import ArchiveStream
from webtext.storage import InputFile

MAX_CHECKED_FILES = 16
WAT_ADVICE = "a WAT file holds metadata and no text. Use the .warc.gz or .warc.wet.gz file of the same name"

_CRAWL_NAME = re.compile(r"\.(?:warc|wet|wat|arc)(?:\.(?:gz|zstd?|bz2|xz))?(?:\.open)?(?:\?.*)?$", re.IGNORECASE)
_WAT_NAME = re.compile(r"\.wat(?:\.\w+)?$", re.IGNORECASE)
_LIST_NAME = re.compile(r"(?:\.paths|[./]paths\.gz)(?:\?.*)?$", re.IGNORECASE)
_HTML_TYPE = re.compile(r"""["']?(?:text/html|application/xhtml\+xml)(?![\w+-])""", re.IGNORECASE)
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body)", re.IGNORECASE)
_STATUS = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{1,3})", re.IGNORECASE)
_OTHER_KINDS = {"warcinfo", "request", "metadata", "revisit", "resource", "conversion", "continuation"}


class Page(msgspec.Struct, frozen=True):
    """An HTML page, or the text of one from a WET file."""

    url: str | None
    payload: bytes  # as stored, so perhaps chunked and compressed
    headers: list[tuple[str, str]] = []  # of HTTP, with names in lower case
    content_type: str | None = None
    is_text: bool = False
    oversize: int = 0  # the record's length, if that is past MAX_RECORD_BYTES and `payload` only its start
    offset: int = 0
    fields: dict[str, str] = {}  # the WARC header, with names in lower case


class Seam(NamedTuple):
    """The offsets at which a slice's records were taken to begin (None if it has none), and the next slice's do."""

    first: int | None
    stop: int


class CrawlReader:
    """Iterates over a slice's pages and damage, tallying other records in `counts` and reporting the bytes read.

    A slice that starts inside a file has to guess where its first record is: `warc_seams.execute_slices` makes sure.
    """

    def __init__(
        self,
        piece: Slice,
        progress: Callable[[int], None] = lambda done: None,
        on_other: Callable[[Record], None] = lambda record: None,  # sees each sound record that is no page
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.seam = Seam(None, END_OF_FILE)
        self._slice = piece
        self._progress = progress
        self._on_other = on_other

    def __iter__(self) -> Iterator[Page | Damage]:
        return limit_damage(self._read())

    def _read(self) -> Iterator[Page | Damage]:
        piece, path = self._slice, shown_path(self._slice.file)
        with open_input(piece.file) as file:
            records = RecordReader(file, piece)
            if _is_empty(records):
                yield Damage(path, 0, "the file is empty")
            _require_crawl(records, path)
            done, advised = 0, piece.start > 0
            for record in records:
                reached = min(max(records.stream.progress - piece.start, done), piece.size)
                self._progress(reached - done)
                done = reached
                if isinstance(record, Damage):
                    yield record
                elif not isinstance(page := _page(record, path), str):
                    if isinstance(page, Page) and "warc-truncated" in page.fields:
                        self.counts["pages_cut_by_crawler"] += 1
                    yield page
                else:
                    self.counts[page] += 1
                    self._on_other(record)
                    if not advised and (advised := _is_wat(record)):
                        yield Damage(path, record.offset, WAT_ADVICE)
            self._progress(piece.size - done)
            self.seam = Seam(records.first, records.stop)


def is_list(path: str) -> bool:
    """Tell whether a name is that of a list of crawl files, such as Common Crawl's warc.paths.gz."""
    return bool(_LIST_NAME.search(path))


def has_crawl_name(path: str) -> bool:
    return bool(_CRAWL_NAME.search(path))


def is_crawl(file: InputFile) -> bool:
    """Tell by its name or first bytes whether a file is a WARC, WET, WAT or ARC file, or a list of such."""
    if has_crawl_name(file.path) or is_list(file.path):
        return True
    with open_input(file) as raw:
        return first_line(ArchiveStream(raw)) is not None


def check_crawls(files: Sequence[InputFile]) -> None:
    """Refuse files that are no crawl, and a set of nothing but WAT files, as far as a quick look can tell."""
    wat = {file for file in files if _WAT_NAME.search(file.path)}
    nearby = [file for file in files if not is_http(file.path) and file.fingerprint != UNSEEN]
    for file in sorted(nearby, key=lambda file: has_crawl_name(file.path))[:MAX_CHECKED_FILES]:
        with open_input(file) as raw:
            records = RecordReader(raw, whole(file))
            _require_crawl(records, shown_path(file))
            if any(isinstance(record, Record) and _is_wat(record) for record in islice(records, 2)):
                wat.add(file)
    if wat and len(wat) == len(files):
        raise UsageError(f"{shown_path(files[0])}: {WAT_ADVICE}.")


def _is_empty(records: RecordReader) -> bool:
    return not records.stream.peek(1) and not records.stream.fault


def _require_crawl(records: RecordReader, path: str) -> None:
    if not _is_empty(records) and not records.is_crawl(has_crawl_name(path)):
        raise UsageError(
            f"{path} is not a WARC, WET or ARC file. Leave it out of `paths`, unpack it if it is a .wacz, .zip or .tar,"
            " or give it a source of kind `documents` if it holds text."
        )


def _is_wat(record: Record) -> bool:
    return record.fields.get("warc-type") == "metadata" and bytes(record.block[:32]).startswith(
        (b'{"Container":', b'{"Envelope":')
    )


def _page(record: Record, path: str) -> Page | Damage | str:
    """Return the page in a record, or the name under which to tally it."""
    fields, block = record.fields, record.block
    kind = fields.get("warc-type", "").lower()
    if not kind:
        return Damage(path, record.offset, "the record has no WARC-Type")
    if kind not in ("response", "resource", "conversion"):
        return f"{kind if kind in _OTHER_KINDS else 'unknown'}_records"
    content_type, headers, status, start = fields.get("content-type"), [], None, 0
    if kind == "response":
        while status in range(100, 200) or status is None:  # an interim response comes before the real one
            if not (line := _STATUS.match(block, start)):
                break
            blank = BLANK_LINE.search(block, line.end(), line.end() + MAX_HEADER_BYTES)
            status, start = int(line[1]), blank.end() if blank else len(block)
            if status == 200:
                headers = header_pairs(block[line.end() : min(start, line.end() + MAX_HEADER_BYTES)])
                content_type = dict(headers).get("content-type") or fields.get("warc-identified-payload-type")
        if status is None and block and (content_type or "").startswith("application/http"):
            if not _HTML_START.match(block):
                return Damage(path, record.offset, "the response has no HTTP status line")
            content_type = None
        if status not in (None, 200):
            return f"responses_{status // 100}xx"
    is_html = bool(_HTML_TYPE.match(content_type) if content_type else _HTML_START.match(block, start))
    is_text = kind == "conversion" and not is_html and (content_type or "text/plain").lower().startswith("text/plain")
    if not is_html and not is_text:
        return "responses_not_html" if kind == "response" else f"{kind}_records"
    url = fields.get("warc-target-uri", "")
    url = url[1:-1] if url.startswith("<") and url.endswith(">") else url
    oversize = record.length if record.length > len(block) else 0
    return Page(url or None, bytes(block[start:]), headers, content_type, is_text, oversize, record.offset, fields)
