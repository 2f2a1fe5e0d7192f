"""What a document is: its id, and the columns of kept and dropped documents while a run works on them."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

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

EXCERPT_CHARACTERS = 500
_CREDENTIALS = re.compile(r"^(\s*(?:[A-Za-z][A-Za-z0-9+.-]*:)?//)[^/?#]*@")


def without_credentials(url: str) -> str:
    return _CREDENTIALS.sub(r"\1", url) if "@" in url else url


def document_id(source: str, url: str | None, content: bytes) -> bytes:
    """Hash what a record is, never where it was stored, so that ids survive any re-arrangement of the inputs."""
    state = xxhash.xxh3_128(f"{source}\0{url or ''}\0".encode(errors="replace"))
    state.update(content)
    return state.digest()


def id_halves(ids: pa.Array | pa.ChunkedArray) -> NDArray[np.uint64]:
    """Return each id as two numbers that sort as the id does."""
    if not len(ids):
        return np.empty((0, 2), np.uint64)
    array = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
    return np.frombuffer(array.buffers()[1], ">u8", 2 * len(array), 16 * array.offset).astype(np.uint64).reshape(-1, 2)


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
