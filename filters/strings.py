"""Searching and editing a batch of texts in Arrow."""

from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from webtext.filters.rejections import Flags
from webtext.filters.words import Bounds, Bytes


def from_utf8(data: Bytes, edges: Bounds) -> pa.Array:
    """View bytes as texts without copying them: the reverse of `utf8_of`."""
    return pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), pa.py_buffer(data))


def to_flags(values: pa.Array | pa.ChunkedArray) -> Flags:
    return cast(Flags, values.fill_null(False).to_numpy(zero_copy_only=False))


def matching(texts: pa.Array, pattern: str) -> Flags:
    """Search each text for a pattern in RE2's syntax, which takes linear time."""
    return to_flags(pc.match_substring_regex(texts, pattern))


def replace_rows(texts: pa.Array, chosen: Flags, replacements: pa.Array | list[str]) -> pa.Array:
    return pc.replace_with_mask(texts, chosen, pa.array(replacements, texts.type)) if chosen.any() else texts
