"""Reads a finished corpus's tables and tokens, local or remote, and fetches no more of them than is asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from webtext import storage
from webtext.errors import UsageError, WebtextError, suggest
from webtext.manifests.schema import Manifest, Shard
from webtext.tokenize.formats import LAYOUTS

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

Row = dict[str, Any]

_BATCH_ROWS = 1 << 16
_MOST_THREADS = 8


@contextmanager
def open_table(location: str) -> Iterator[pq.ParquetFile]:
    try:
        if storage.is_local(location):
            source = pa.OSFile(location)
        else:
            system, path = storage.filesystem(location)
            source = system.open(path, "rb", cache_type="none")  # reading ahead would fetch the text with every column
        with source:
            yield pq.ParquetFile(source, pre_buffer=False)
    except (OSError, ValueError, KeyError) as error:
        raise WebtextError(f"{location} cannot be read: {error}") from error


def batches(table: pq.ParquetFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
    yield from table.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False)


def rows_at(table: pq.ParquetFile, numbers: Iterable[int], columns: Sequence[str] | None = None) -> pa.Table:
    """Return one or more rows in the file's order, reading only the row groups that hold them."""
    wanted = np.sort(np.fromiter(numbers, np.int64))
    starts = np.cumsum([0, *(table.metadata.row_group(n).num_rows for n in range(table.num_row_groups))])
    groups = np.searchsorted(starts, wanted, side="right") - 1
    return pa.concat_tables(
        table.read_row_group(group, columns, use_threads=False).take(wanted[groups == group] - starts[group])
        for group in dict.fromkeys(groups.tolist())
    )


class CorpusFiles:
    def __init__(self, path: str, manifest: Manifest) -> None:
        self.path, self.manifest = path, manifest
        self.layout = LAYOUTS[manifest.shard_format]

    def location(self, path: str) -> str:
        return f"{self.path}/{path}"

    def tables(self, folder: str, source: str | None = None) -> list[str]:
        """Return the paths in `documents` or `dropped`: all, or those of one source."""
        paths = [path for path in self.manifest.files if path.startswith(f"{folder}/")]
        return [path for path in paths if source is None or path.rpartition("-")[0] == f"{folder}/{source}"]

    def shard(self, name: str | int) -> Shard:
        """Find a shard by its number in the manifest's list, or by any ending of its path that fits no other."""
        shards, name = self.manifest.shards, str(name).removeprefix("./")
        if name.isdecimal():
            if int(name) >= len(shards):
                raise UsageError(f"there is no shard {name}: they are numbered from 0 to {len(shards) - 1}")
            return shards[int(name)]
        found = [each for each in shards if f"/{each.path}".endswith(f"/{name}") or name.endswith(f"/{each.path}")]
        if len(found) > 1:
            raise UsageError(f"{name} fits several shards. Give its path, such as {found[0].path}.")
        if not found:
            raise UsageError(f"there is no shard {name}. {suggest(name, [each.path for each in shards[:20]])}")
        return found[0]

    def each(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """Map in order, on several threads: Arrow, hashing and the network all release the interpreter's lock."""
        threads = min(pa.cpu_count(), _MOST_THREADS) if storage.is_local(self.path) else _MOST_THREADS
        pool = ThreadPoolExecutor(threads)
        try:
            yield from pool.map(function, items)
        finally:
            pool.shutdown(cancel_futures=True)

    def search(
        self,
        paths: Iterable[str],
        column: str,
        matches: Callable[[pa.Array], pa.Array],
        columns: Sequence[str] | None = None,
    ) -> Iterator[tuple[str, Row]]:
        """Yield the rows that a test of one column accepts, each with its file's path, in order."""

        def search_file(path: str) -> list[tuple[str, Row]]:
            numbers, start = [], 0
            with open_table(self.location(path)) as table:
                for batch in batches(table, [column]):
                    numbers += [start + row for row in pc.indices_nonzero(matches(batch[column])).to_pylist()]
                    start += len(batch)
                return [(path, row) for row in rows_at(table, numbers, columns).to_pylist()] if numbers else []

        for rows in self.each(search_file, paths):
            yield from rows

    def stretches(self, shard: Shard, columns: list[str] | None = None) -> pa.Table:
        with open_table(self.location(shard.trace)) as table:
            return table.read(columns, use_threads=False)

    def tokens(self, shard: Shard, start: int, end: int) -> NDArray[np.int64]:
        if start >= end:
            return np.empty(0, np.int64)
        if self.manifest.shard_format == "parquet":
            return self._parquet_tokens(shard, start, end)
        width, header, location = self.manifest.token_bytes, self.layout.header_bytes, self.location(shard.path)
        content = storage.read_bytes(location, header + start * width, header + end * width)
        if len(content) != (end - start) * width:
            raise WebtextError(f"{location} gave {len(content):,} bytes where {(end - start) * width:,} were asked for")
        return np.frombuffer(content, f"<u{width}").astype(np.int64)

    def _parquet_tokens(self, shard: Shard, start: int, end: int) -> NDArray[np.int64]:
        starts = self.stretches(shard, ["start"])["start"].to_numpy()
        first, last = np.searchsorted(starts, [start, end - 1], side="right") - 1
        with open_table(self.location(shard.path)) as table:
            rows = rows_at(table, range(first, last + 1), ["input_ids"])
        tokens = np.asarray(pc.list_flatten(rows["input_ids"]))
        return tokens[start - starts[first] : end - starts[first]].astype(np.int64)
