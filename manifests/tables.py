"""The columns of a corpus's Parquet files. Ids are 32 hex digits."""

import pyarrow as pa

_ORIGIN = [("id", pa.string()), ("source", pa.string()), ("url", pa.string())]

KEPT = pa.schema(
    [
        *_ORIGIN,
        ("text", pa.string()),
        ("tokens", pa.int64()),
        ("split", pa.string()),
        ("language", pa.string()),
        ("quality", pa.float32()),
        ("karma", pa.int64()),
        ("subreddit", pa.string()),
    ]
)

LEFT_OUT = pa.schema(
    [
        *_ORIGIN,
        ("reason", pa.string()),
        ("detail", pa.string()),
        ("quality", pa.float32()),
        ("kept_id", pa.string()),
        ("excerpt", pa.string()),
    ]
)

# A row per stretch of a shard that comes from one document, in order.
TRACE = pa.schema(
    [
        ("id", pa.string()),
        ("source", pa.string()),
        ("start", pa.int64()),  # in the shard
        ("tokens", pa.int64()),
        ("position", pa.int64()),  # in the document: above 0 where it began in an earlier shard
    ]
)
