"""The file layouts that trainers read. All numbers are little-endian."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # the Loader imports this file, and must need NumPy alone
    import pyarrow as pa

    from webtext.tokenize.settings import Format, Split

_LLMC_VERSIONS = {2: (20240520, 1), 4: (20240801, 7)}  # magic number and version, by bytes per token
_MEGATRON_TYPES = {2: 8, 4: 4}  # its codes for uint16 and int32
_ROW_GROUP_DOCUMENTS = 2048


@dataclass(frozen=True)
class Layout:
    path: str  # of a shard, given its split and number
    end_of_text_first: bool = False
    whole_documents: bool = False  # a shard ends where a document does
    single_file: bool = False
    header_bytes: int = 0


LAYOUTS: dict[Format, Layout] = {
    "llmc": Layout("webtext_{split}_{number:06}.bin", end_of_text_first=True, header_bytes=1024),
    "nanogpt": Layout("{split}.bin", single_file=True),
    "megatron": Layout("{split}_{number:06}_text_document.bin", whole_documents=True),
    "datatrove": Layout("{split}/{number:06}.ds", whole_documents=True),
    "parquet": Layout("{split}-{number:06}.parquet", whole_documents=True),
}


def token_bytes(vocab_size: int) -> int:
    return 2 if vocab_size <= 1 << 16 else 4


def shard_path(shard_format: Format, split: Split, number: int, source: str | None) -> str:
    folder = f"shards/{source}" if source else "shards"
    return f"{folder}/{LAYOUTS[shard_format].path.format(split=split, number=number)}"


def trace_path(shard: str) -> str:
    return f"{shard.rpartition('.')[0]}.trace"


def header(shard_format: Format, tokens: int, width: int) -> bytes:
    if shard_format != "llmc":
        return b""
    return struct.pack("<3i", *_LLMC_VERSIONS[width], tokens).ljust(LAYOUTS["llmc"].header_bytes, b"\0")


def index_paths(shard_format: Format, shard: str) -> list[str]:
    """Return the files that the trainer expects beside a shard."""
    suffixes = {"megatron": [".idx"], "datatrove": [".ds.index", ".ds.metadata"]}.get(shard_format, [])
    return [shard.rpartition(".")[0] + suffix for suffix in suffixes]


def index_contents(shard_format: Format, lengths: NDArray[np.int64], width: int, tokenizer: str) -> list[bytes]:
    """Return the contents of the `index_paths` of a shard whose documents have these lengths."""
    ends = lengths.cumsum().astype("<i8")
    if shard_format == "megatron":
        count = len(lengths)
        start = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, _MEGATRON_TYPES[width], count, count + 1)
        arrays = lengths.astype("<i4"), ((ends - lengths) * width).astype("<i8"), np.arange(count + 1, dtype="<i8")
        return [start + b"".join(array.tobytes() for array in arrays)]
    if shard_format == "datatrove":
        return [ends.tobytes(), f"{tokenizer}|{width}\n{ends[-1]}\n{ends[-1]:,} tokens".encode()]
    return []


def as_parquet(trace: pa.Table, chunks: Iterator[bytes], width: int) -> Iterator[bytes]:
    """Turn a shard's bare tokens into a Parquet file of `id`, `source` and `input_ids`, piece by piece."""
    import pyarrow as pa

    from webtext.documents import parquet_chunks

    schema = pa.schema([("id", pa.string()), ("source", pa.string()), ("input_ids", pa.list_(pa.int32()))])

    def tables() -> Iterator[pa.Table]:
        waiting = bytearray()
        for rows in trace.to_batches(_ROW_GROUP_DOCUMENTS):
            offsets = np.append(0, rows["tokens"].to_numpy().cumsum())
            size = int(offsets[-1]) * width
            while len(waiting) < size:
                waiting += next(chunks)
            ids = np.frombuffer(waiting[:size], f"<u{width}").astype(np.int32)
            del waiting[:size]
            lists = pa.ListArray.from_arrays(offsets.astype(np.int32), ids)
            yield pa.table([rows["id"], rows["source"], lists], schema=schema)

    return parquet_chunks(schema, tables(), _ROW_GROUP_DOCUMENTS)
