"""Shows a batch of texts a stretch at a time, so that the words of a long book never fill memory."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.documents import utf8_of
from webtext.filters.words import Bounds, Bytes

WINDOW_BYTES = 1 << 20

_SPACE = re.compile(rb"\s")
_CHARACTER = re.compile(rb"[^\x80-\xbf]")


class Window(NamedTuple):
    texts: pa.Array  # as many as the batch has; those outside the window are empty
    skipped: Bounds  # the bytes of each text that come before the window
    limits: Bounds  # where, in each text as shown, the next window begins


def windows(texts: pa.Array | pa.ChunkedArray, overlap: int = 0) -> Iterator[Window]:
    """Only long texts are divided, at places that depend on the text alone. Windows run `overlap` bytes over."""
    data, offsets = utf8_of(texts)
    long = np.flatnonzero(np.diff(offsets) > 2 * WINDOW_BYTES)
    cuts = [
        _next_gap(data, place)
        for number in long
        for place in range(offsets[number] + WINDOW_BYTES, offsets[number + 1] - WINDOW_BYTES, WINDOW_BYTES)
    ]
    for start, end in pairwise([offsets[0], *cuts, offsets[-1]]):
        shown = offsets.clip(start, _next_gap(data, end + overlap) if overlap and end < offsets[-1] else end)
        array = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(shown), pa.py_buffer(data))
        yield Window(array, (shown - offsets)[:-1], end - shown[:-1])


def _next_gap(data: Bytes, place: int) -> int:
    """Return the place of a space nearby, or failing that of a character's first byte."""
    ahead = data[place : place + WINDOW_BYTES // 4].tobytes()
    gap = _SPACE.search(ahead) or _CHARACTER.search(ahead)
    return place + (gap.start() if gap else 0)
