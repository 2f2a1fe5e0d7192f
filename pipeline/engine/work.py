"""The `work/` folder: what a task may read, and how it writes its own files."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from webtext import storage
from webtext.hashing import digest

_Value = TypeVar("_Value")

BUCKET_BYTES = 128 << 20
_READ_AHEAD_BYTES = 16 << 20


class Bucketed(msgspec.Struct, frozen=True):
    """A file of Arrow streams, one per bucket, followed by their `buckets + 1` offsets."""

    name: str
    buckets: int
    size: int  # of the streams, so also where the offsets begin


def buckets_for(size: float) -> int:
    """Return how many buckets it takes to regroup this many bytes."""
    return 1 + int(size // BUCKET_BYTES)


def split_by_bucket(buckets: NDArray[np.integer[Any]], table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    """Yield each bucket that has rows, in order, with its rows."""
    # NumPy has a radix sort for narrow numbers only.
    order = np.argsort(buckets.astype(np.min_scalar_type(buckets.max(initial=0))), kind="stable")
    ordered = buckets[order]
    edges = [*np.flatnonzero(np.diff(ordered, prepend=-1)).tolist(), len(order)]
    table = table.take(order) if len(edges) > 2 else table
    for start, end in pairwise(edges):
        yield int(ordered[start]), table.slice(start, end - start)


def decode_bucket(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


class Work:
    """Reads stage results. They are named relative to `work/`, so a corpus can be moved and keep them."""

    def __init__(self, corpus: str) -> None:
        self.corpus = corpus

    def location(self, name: str) -> str:
        return f"{self.corpus}/work/{name}"

    def read_table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        location = self.location(name)
        source = pa.OSFile(location) if storage.is_local(location) else pa.BufferReader(storage.read_bytes(location))
        with source:
            return pq.ParquetFile(source).read(columns, use_threads=False)

    def read_json(self, name: str, shape: type[_Value]) -> _Value:
        return msgspec.json.decode(storage.read_bytes(self.location(name)), type=shape)

    def bucket_streams(self, file: Bucketed, first: int, last: int) -> Iterator[tuple[int, bytes]]:
        """Yield the encoded buckets from `first` to `last` that have rows."""
        location = self.location(file.name)
        offsets = np.frombuffer(storage.read_bytes(location, file.size + 8 * first, file.size + 8 * (last + 2)), "<i8")
        window, window_start = b"", 0
        for bucket, (start, end) in enumerate(pairwise(offsets.tolist()), first):
            if end > start:
                if end > window_start + len(window):  # thousands of small buckets must not cost a request each
                    window_end = max(end, min(start + _READ_AHEAD_BYTES, int(offsets[-1])))
                    window, window_start = storage.read_bytes(location, start, window_end), start
                yield bucket, window[start - window_start : end - window_start]

    def read_bucket(self, file: Bucketed, bucket: int) -> pa.Table | None:
        return next((decode_bucket(stream) for _, stream in self.bucket_streams(file, bucket, bucket)), None)

    def local_path(self, name: str) -> str:
        """Return a path on this machine for a file that a library must open or map. A remote one is copied once."""
        location = self.location(name)
        if storage.is_local(location):
            return location
        copy = storage.cache_path(digest(storage.describe(location)) + os.path.splitext(name)[1])
        if not os.path.exists(copy):
            copy_file(location, copy)
        return copy


def copy_file(source: str, target: str) -> None:
    with storage.open_read(source) as reader, storage.open_write(target) as writer:
        shutil.copyfileobj(reader, writer, 1 << 20)


class Job(Work):
    """One attempt at a task. Its files are named after the task's key, and count only once its marker is written."""

    def __init__(
        self, corpus: str, name: str, inbox: Iterable[bytes], report: Callable[[int, str | None], None]
    ) -> None:
        super().__init__(corpus)
        self.files: dict[str, int] = {}
        self.published: dict[str, str] = {}
        self._name = name
        self._inbox = inbox
        self._report = report

    def inbox(self) -> Iterator[pa.Table]:
        """Yield this task's bucket of an exchange, a table per sender. The order differs between runners."""
        for stream in self._inbox:
            self.progress()
            yield decode_bucket(stream)

    def gather(self, schema: pa.Schema) -> pa.Table:
        """Return the whole inbox as one table."""
        return pa.concat_tables([schema.empty_table(), *self.inbox()])

    def progress(self, done: int = 0, record: str | None = None) -> None:
        """Add `done` to the progress bar and show that the task is alive. A crash or a hang is blamed on `record`."""
        self._report(done, record)

    def name_of(self, suffix: str) -> str:
        return f"{self._name}.{suffix}"

    @contextmanager
    def create(self, suffix: str) -> Iterator[BinaryIO]:
        """Write the file that `name_of(suffix)` names."""
        name = self.name_of(suffix)
        with storage.open_write(self.location(name)) as file:
            yield file
            self.files[name] = file.tell()
        self.progress()

    def publish(self, path: str, chunks: Iterable[bytes | memoryview]) -> str:
        """Write a file of the corpus itself and return its SHA-256. The task counts as done while it stays as it is."""
        checksum = hashlib.sha256()
        with storage.open_write(f"{self.corpus}/{path}") as file:
            for chunk in chunks:
                file.write(chunk)
                checksum.update(chunk)
                self.progress()
        self.published[path] = storage.describe(f"{self.corpus}/{path}").fingerprint
        return checksum.hexdigest()

    def save_table(self, suffix: str, table: pa.Table) -> str:
        with self.create(f"{suffix}.parquet") as file:
            pq.write_table(
                table, file, compression="zstd", compression_level=1, use_dictionary=False, write_statistics=False
            )
        return self.name_of(f"{suffix}.parquet")

    def save_json(self, suffix: str, value: object) -> str:
        with self.create(f"{suffix}.json") as file:
            file.write(msgspec.json.encode(value))
        return self.name_of(f"{suffix}.json")

    def save_buckets(self, suffix: str, buckets: int, tables: Iterable[tuple[int, pa.Table]]) -> Bucketed:
        """Write the sending side of an exchange: at most one table per bucket, in bucket order."""
        sizes = np.zeros(buckets + 1, "<i8")
        with self.create(f"{suffix}.buckets") as file:
            for bucket, table in tables:
                sink = pa.BufferOutputStream()
                with pa.ipc.new_stream(sink, table.schema) as writer:
                    writer.write_table(table)
                sizes[bucket + 1] = file.write(memoryview(sink.getvalue()))
            file.write(sizes.cumsum().tobytes())
        return Bucketed(self.name_of(f"{suffix}.buckets"), buckets, int(sizes.sum()))

    @staticmethod
    def scratch_folder() -> tempfile.TemporaryDirectory[str]:
        """Return a local folder for a library that can only write to a path."""
        return tempfile.TemporaryDirectory(prefix="webtext-")
