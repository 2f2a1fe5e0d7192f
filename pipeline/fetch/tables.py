"""The tables that pass between the link stages' tasks, and how they are regrouped."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from webtext.documents import DROPPED, ID, document_id, id_halves, table_of
from webtext.hashing import bucket_of
from webtext.pipeline.engine.parts import PART_ROWS, Part, add_dropped
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import BUCKET_BYTES, Bucketed, Job, buckets_for, split_by_bucket
from webtext.urls import canonical_key

_Item = TypeVar("_Item")

# Sorting a table of short strings takes several times its size.
_WORKING_COPIES = 2
FILE_BYTES = BUCKET_BYTES // _WORKING_COPIES

LINKS = pa.schema(
    [
        ("key", ID),  # of the address that the link has reached
        ("url", pa.string()),  # as posted
        ("redirected_to", pa.string()),
        ("karma", pa.int64()),
        ("subreddit", pa.string()),
        ("source", pa.string()),
    ]
)


def key_of(url: str) -> bytes | None:
    return xxh3_128_digest(key.encode()) if (key := canonical_key(url)) else None


def hashed(keys: pa.Array) -> pa.Array:
    """Turn a batch of canonical keys into what `key_of` returns."""
    digests = b"".join(map(xxh3_128_digest, keys.cast(pa.binary()).to_numpy(zero_copy_only=False)))
    return pa.Array.from_buffers(ID, len(keys), [None, pa.py_buffer(digests)])


def save_rows(job: Job, suffix: str, table: pa.Table) -> list[Bucketed]:
    """Save rows as one bucket, until it is known how many buckets all the rows need."""
    return [job.save_buckets(suffix, 1, [(0, table)])] if len(table) else []


def save_drops(job: Job, suffix: str, source: str, urls: pa.ChunkedArray, reasons: Any, details: Any) -> list[Part]:
    """Account for links that will have no page."""
    table, parts = table_of(DROPPED, url=urls, reason=reasons, detail=details), []
    for start in range(0, len(table), PART_ROWS):
        rows = table.slice(start, PART_ROWS)
        ids = pa.array([document_id(source, url, b"") for url in rows["url"].to_pylist()], ID)
        rows = rows.set_column(0, DROPPED.field("id"), ids)
        parts.append(add_dropped(job, Part(source, read=len(rows)), rows, f"{suffix}.{start}"))
    return parts


def by_key(table: pa.Table, buckets: int) -> NDArray[np.int64]:
    return bucket_of(id_halves(table["key"])[:, 0], buckets)


def buckets_to_hold(files: Iterable[Bucketed]) -> int:
    return buckets_for(_WORKING_COPIES * sum(file.size for file in files))


def regroup(
    run: Run,
    stage: Stage,
    kinds: Sequence[Sequence[Bucketed]],
    buckets: int,
    spread: Callable[..., Bucketed],
    *args: Any,
) -> list[list[Bucketed]]:
    """Turn files from `save_rows`, listed by schema, into the senders of an exchange.

    `spread(job, files, buckets, *args)` is the task that deals their rows out.
    """
    if buckets == 1:
        return [list(files) for files in kinds]
    tasks = [
        [task(spread, batch, buckets, *args) for batch in batches(files, attrgetter("size"), FILE_BYTES)]
        for files in kinds
    ]
    senders = iter(run.execute(stage, [each for own in tasks for each in own]))
    return [[next(senders) for _ in own] for own in tasks]


def spread_by_key(job: Job, files: list[Bucketed], buckets: int) -> Bucketed:
    table = read_rows(job, files)
    return job.save_buckets("rows", buckets, split_by_bucket(by_key(table, buckets), table))


def read_rows(job: Job, files: list[Bucketed]) -> pa.Table:
    return pa.concat_tables([job.read_bucket(file, 0) for file in files])


def batches(items: Iterable[_Item], size_of: Callable[[_Item], int], limit: int) -> Iterator[list[_Item]]:
    """Group neighbours up to a total size."""
    batch: list[_Item] = []
    size = 0
    for item in items:
        if batch and size + size_of(item) > limit:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += size_of(item)
    if batch:
        yield batch
