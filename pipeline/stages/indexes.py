"""What the n-gram indexes of benchmarks and of Wikipedia share: buckets of hashes, and arrays mapped from files."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from webtext.hashing import bucket_of
from webtext.pipeline.engine.work import Bucketed, Job, Work, split_by_bucket


def save_by_hash(job: Job, suffix: str, table: pa.Table, buckets: int) -> Bucketed:
    """Save rows in buckets that, each sorted and all joined, are sorted by the column `hash`."""
    return job.save_buckets(suffix, buckets, split_by_bucket(bucket_of(table["hash"].to_numpy(), buckets), table))


def bucket_tables(work: Work, files: Iterable[Bucketed], bucket: int) -> list[pa.Table]:
    return [table for file in files if (table := work.read_bucket(file, bucket)) is not None]


def map_array(work: Work, name: str, kind: DTypeLike) -> NDArray[Any]:
    """Map a file of bare numbers, so that the workers of a machine share one copy."""
    path = work.local_path(name)
    return np.asarray(np.memmap(path, kind, "r")) if os.path.getsize(path) else np.frombuffer(b"", kind)
