"""What a document is: its id, and the columns of kept and dropped documents while a run works on them."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import DTypeLike, NDArray

ID = pa.binary(16)

DOCUMENTS = pa.schema(
    [
        ("id", ID),
        ("url", pa.string()),
        ("text", pa.large_string()),
        ("language", pa.string()),
        ("quality", pa.float32()),
        ("karma", pa.int64()),
        ("subreddit", pa.string()),
        ("opt_out", pa.string()),  # the header or tag by which the page refuses this use
        ("wikipedia_tagline", pa.bool_()),  # seen anywhere on the page, since extraction tends to remove it
        ("draw", pa.uint64()),  # hash of the normalised text, from Filter on; every random choice derives from it
    ]
)

DROPPED = pa.schema(
    [
        ("id", ID),
        ("url", pa.string()),
        ("reason", pa.string()),
        ("detail", pa.string()),  # the value and the limit, in words
        ("quality", pa.float32()),
        ("kept_id", ID),
        ("excerpt", pa.string()),  # unmasked until it is published
    ]
)

BATCH_BYTES = 1 << 20
EXCERPT_CHARACTERS = 500
SKIPPED = ("skipped", "it is on the recipe's `skip` list")  # a reason and its detail
_CREDENTIALS = re.compile(r"^(\s*(?:[A-Za-z][A-Za-z0-9+.-]*:)?//)[^/?#]*@")


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub(r"\1", url) if "@" in url else url


def document_id(source: str, url: str | None, content: bytes) -> bytes:
    """Hash what a record is, never where it was stored, so that ids survive any re-arrangement of the inputs."""
    state = xxhash.xxh3_128(f"{source}\0{url or ''}\0".encode(errors="replace"))
    state.update(content)
    return state.digest()


def is_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None


def as_matrix(column: pa.Array | pa.ChunkedArray, dtype: DTypeLike) -> NDArray[Any]:
    """View a column of fixed-size binary values as a row of numbers each."""
    array = _one_array(column)
    width = array.type.byte_width
    data = np.frombuffer(array.buffers()[1] or b"", np.uint8, width * len(array), width * array.offset)
    return data.reshape(-1, width).view(dtype)


def _one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def utf8_of(texts: pa.Array | pa.ChunkedArray) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Return read-only views of the bytes of all texts and of where each starts and ends. Null counts as empty."""
    texts = _one_array((texts.fill_null("") if texts.null_count else texts).cast(pa.large_string()))
    _, offsets, data = texts.buffers()
    views = (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset) if len(texts) else np.zeros(1, np.int64),
    )
    for view in views:
        view.flags.writeable = False  # numba would compile every kernel again for the other case
    return views


def batches(documents: pa.Table, size: int = BATCH_BYTES, rows: int = 1 << 20) -> Iterator[pa.Table]:
    """Yield documents, about `size` bytes of text and at most about `rows` at a time, without copying them."""
    import pyarrow.compute as pc

    numbers = np.maximum(pc.binary_length(documents["text"]).fill_null(0).to_numpy(), size // rows).cumsum() // size
    for start, end in pairwise([*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(documents)]):
        yield documents.slice(start, end - start)


def text_batches(texts: pa.ChunkedArray, size: int = BATCH_BYTES) -> Iterator[pa.Array]:
    return (_one_array(batch["text"]) for batch in batches(pa.table({"text": texts}), size))


def id_halves(ids: pa.Array | pa.ChunkedArray) -> NDArray[np.uint64]:
    """Return each id as two numbers that sort as the id does."""
    return as_matrix(ids, ">u8").astype(np.uint64)


def hex_ids(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Spell ids as a corpus publishes them. Nulls stay null."""
    import pyarrow.compute as pc

    digits = pa.py_buffer(as_matrix(ids, np.uint8).tobytes().hex().encode())
    spelt = pa.Array.from_buffers(pa.binary(32), len(ids), [None, digits]).cast(pa.string())
    return pc.if_else(_one_array(ids).is_valid(), spelt, None) if ids.null_count else spelt


def table_of(schema: pa.Schema, **columns: Any) -> pa.Table:
    """Build a table from some of a schema's columns. The others are null."""
    rows = len(next(iter(columns.values()))) if columns else 0
    filled = {field.name: pa.nulls(rows, field.type) for field in schema} | columns
    return pa.table(filled, schema=schema)


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    """Return a table with one column's values replaced."""
    field = table.schema.field(name)
    column = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, field.type)
    return table.set_column(table.schema.get_field_index(name), field, column.cast(field.type))


def as_dropped(documents: pa.Table, reasons: Any, details: Any, kept_ids: Any = None) -> pa.Table:
    """Turn rows of DOCUMENTS into rows of DROPPED. Pages that opted out keep no excerpt, whatever dropped them."""
    import pyarrow.compute as pc

    excerpts = pc.utf8_slice_codeunits(documents["text"], 0, EXCERPT_CHARACTERS).cast(pa.string())
    return table_of(
        DROPPED,
        id=documents["id"],
        url=documents["url"],
        reason=reasons,
        detail=details,
        quality=documents["quality"],
        kept_id=pa.nulls(len(documents), ID) if kept_ids is None else kept_ids,
        excerpt=pc.if_else(documents["opt_out"].is_null(), excerpts, None),
    )


def parquet_chunks(schema: pa.Schema, tables: Iterable[pa.Table], group_rows: int) -> Iterator[bytes]:
    """Yield a Parquet file piece by piece. Its bytes depend on the rows alone, not on how they were batched."""
    import pyarrow.parquet as pq

    sink, waiting = io.BytesIO(), schema.empty_table()
    repetitive = [name for name in ("source", "split", "language", "reason", "subreddit") if name in schema.names]
    with pq.ParquetWriter(
        sink, schema, compression="zstd", use_dictionary=repetitive, write_statistics=False
    ) as writer:
        for table in tables:
            waiting = pa.concat_tables([waiting, table])
            while len(waiting) > group_rows:
                writer.write_table(waiting[:group_rows].combine_chunks())
                waiting = waiting[group_rows:]
                yield sink.getvalue()
                sink.seek(0)
                sink.truncate()
        writer.write_table(waiting.combine_chunks())
    yield sink.getvalue()
