"""Captures: what a set of WARC files, be it an archive or `fetched/`, holds for each address."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import xxhash

from webtext.documents import ID, SKIPPED, without_credentials
from webtext.hashing import digest
from webtext.manifests.schema import Damage
from webtext.pipeline.engine.parts import Part, PartWriter
from webtext.pipeline.engine.work import Bucketed, Job, split_by_bucket
from webtext.pipeline.fetch import store
from webtext.pipeline.fetch.tables import LINKS, key_of, read_rows, save_rows
from webtext.pipeline.sources.pages import add_page
from webtext.pipeline.sources.slices import Slice, record_name
from webtext.pipeline.sources.warc import CrawlReader, Page
from webtext.pipeline.sources.warc_records import BLANK_LINE, Record, header_pairs
from webtext.pipeline.sources.warc_seams import Reading
from webtext.urls import REDIRECT_CODES, parse_url, redirect_target


class Rank(IntEnum):
    """Of an address's captures the lowest counts."""

    PAGE = 0
    CUT_PAGE = 1
    REDIRECT = 2
    FAILURE = 3
    PASSING_FAILURE = 4


CAPTURES = pa.schema(
    [
        ("key", ID),
        ("rank", pa.int8()),
        ("merit", pa.float64()),  # decides within a rank: the size of a page, the time of anything else
        ("digest", pa.uint64()),  # of a page
        ("place", pa.uint64()),  # stands for the slices that hold it
        ("status", pa.string()),
        ("detail", pa.string()),
        ("target", pa.string()),
    ]
)
FOUND = pa.schema([*LINKS, CAPTURES.field("digest"), CAPTURES.field("place")])
# A row has either a host's pause or an origin's robots.txt.
HOSTS = pa.schema([("site", pa.string()), ("time", pa.float64()), ("origin", pa.string()), ("robots", pa.binary())])

_STATUS = re.compile(rb"\s{0,8}HTTP/[\d.]+ +(\d{3})")
_ROWS_PER_FILE = 100_000


class Index(Reading, frozen=True):
    captures: list[Bucketed] = []
    damaged: list[Damage] = []
    hosts: str | None = None  # a table of HOSTS; this and the times are known only for `fetched/`
    newest: float = 0
    ready_at: float = 0  # when its last pause ends


def place_of(slices: tuple[Slice, ...]) -> int:
    return int(digest(slices)[:15], 16)


def index_captures(job: Job, slices: tuple[Slice, ...], live: bool) -> Index:
    indexer = _Indexer(job, place_of(slices), live)
    damaged = []
    for piece in slices:
        reader = CrawlReader(piece, job.progress, indexer.add_other)
        for page in reader:
            if isinstance(page, Damage):
                damaged.append(page)
            else:
                indexer.add_page(page)
    indexer.flush()
    hosts = [*indexer.robots, *({"site": site, "time": time} for site, time in indexer.pauses.items())]
    table = job.save_table("hosts", pa.Table.from_pylist(hosts, HOSTS)) if hosts else None
    ready_at = max(indexer.pauses.values(), default=0)
    return Index([], reader.seam, indexer.files, damaged, table, indexer.newest, ready_at)


class _Indexer:
    def __init__(self, job: Job, place: int, live: bool) -> None:
        self.files: list[Bucketed] = []
        self.pauses: dict[str, float] = {}
        self.robots: list[dict[str, Any]] = []
        self.newest = 0.0
        self._job = job
        self._place = place
        self._live = live
        self._rows: list[dict[str, Any]] = []

    def add_page(self, page: Page) -> None:
        self._note_host(page.url or "", page.fields)
        rank = Rank.CUT_PAGE if "warc-truncated" in page.fields or page.is_text else Rank.PAGE
        self._add(page.url or "", rank=rank, merit=len(page.payload), digest=_digest(page), place=self._place)

    def add_other(self, record: Record) -> None:
        fields = record.fields
        url = fields.get("warc-target-uri", "").removeprefix("<").removesuffix(">")
        time = self._note_host(url, fields)
        if self._live and "webtext-status" in fields:
            status, detail, target = (fields.get(f"webtext-{name}", "") for name in ("status", "detail", "target"))
        elif fields.get("warc-type") == "response" and (line := _STATUS.match(record.block)):
            status, detail, target = _archived_status(url, int(line[1]), record.block)
        else:
            return
        if status == store.ROBOTS and (address := parse_url(url)):
            self.robots.append(
                {"site": address.site, "time": time, "origin": address.origin, "robots": bytes(record.block)}
            )
        elif status == store.REDIRECT:
            if key_of(target) != key_of(url):  # another spelling's capture is found under the same key
                self._add(url, rank=Rank.REDIRECT, merit=time, target=target)
        elif status == store.PAGE:
            self._add(url, rank=Rank.FAILURE, merit=time, status=store.NOT_HTML, detail="it has no type and is no HTML")
        else:
            rank = Rank.PASSING_FAILURE if store.may_pass(status) else Rank.FAILURE
            self._add(url, rank=rank, merit=time, status=status, detail=detail, target=target)

    def flush(self) -> None:
        self.files += save_rows(self._job, str(len(self.files)), pa.Table.from_pylist(self._rows, CAPTURES))
        self._rows = []

    def _add(self, url: str, **row: Any) -> None:
        if key := key_of(url):
            self._rows.append(row | {"key": key})
        if len(self._rows) >= _ROWS_PER_FILE:
            self.flush()

    def _note_host(self, url: str, fields: dict[str, str]) -> float:
        """Return when a record of `fetched/` was written."""
        if not (self._live and "webtext-time" in fields and (address := parse_url(url))):
            return 0
        self.pauses[address.site] = max(self.pauses.get(address.site, 0), float(fields["webtext-ready-at"]))
        self.newest = max(self.newest, time := float(fields["webtext-time"]))
        return time


def _archived_status(url: str, code: int, block: memoryview) -> tuple[str, str, str]:
    if code in REDIRECT_CODES:
        blank = BLANK_LINE.search(block)
        location = dict(header_pairs(block[: blank.start() if blank else None])).get("location", "")
        if target := redirect_target(without_credentials(url), location):
            return store.REDIRECT, "", target
    if code == 200:
        return "archive_not_html", "the archive holds something other than HTML for it", ""
    return f"archive_http_{code}", f"the archive holds only an HTTP {code} for it", ""


def _digest(page: Page) -> int:
    state = xxhash.xxh3_64(msgspec.msgpack.encode([page.headers, page.content_type, page.is_text]))
    state.update(page.payload)
    return state.intdigest()


def spread_by_place(job: Job, files: list[Bucketed], buckets: int, places: list[int]) -> Bucketed:
    """Send each found link to the task that reads its page. `places` is sorted."""
    table = read_rows(job, files)
    numbers = np.searchsorted(np.array(places, np.uint64), table["place"].to_numpy())
    return job.save_buckets("rows", buckets, split_by_bucket(numbers, table))


def extract_pages(job: Job, slices: tuple[Slice, ...], extractor: str, skip: tuple[str, ...]) -> list[Part]:
    """Turn the links in the inbox into documents, each under the URL that was posted."""
    links = job.gather(FOUND)
    rows: defaultdict[tuple[bytes | None, int], list[int]] = defaultdict(list)
    for row, wanted in enumerate(zip(links["key"].to_pylist(), links["digest"].to_pylist(), strict=True)):
        rows[wanted].append(row)
    keys = {key for key, _ in rows}
    writers = {source: PartWriter(job, source, f"{source}.") for source in sorted(links["source"].unique().to_pylist())}
    for record, page in _pages(job, slices if rows else ()):
        if (key := key_of(page.url or "")) not in keys:
            continue
        job.progress(0, record)
        found = [links.slice(row, 1).to_pylist()[0] for row in rows.pop((key, _digest(page)), ())]
        for link in sorted(found, key=lambda link: link["url"]):
            writer, posted = writers[link["source"]], msgspec.structs.replace(page, url=link["url"])
            if record in skip:
                writer.drop(posted.url, page.payload, *SKIPPED)
            else:
                add_page(writer, posted, extractor, karma=link["karma"], subreddit=link["subreddit"])
    assert not rows, "the index lists pages that these slices lack"
    return [part for writer in writers.values() for part in writer.close()]


def _pages(job: Job, slices: tuple[Slice, ...]) -> Iterator[tuple[str, Page]]:
    for piece in slices:
        pages = (page for page in CrawlReader(piece, job.progress) if isinstance(page, Page))
        yield from ((record_name(piece.file, page.offset), page) for page in pages)
