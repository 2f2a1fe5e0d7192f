"""Hashes that name results, and hashes that stand in for random numbers and put rows in groups."""

from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def digest(*values: Any) -> str:
    """Hash plain values and structs to 32 hex digits."""
    return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(values))


def redraw(hashes: Hashes, *purpose: int | str) -> Hashes:
    """Map hashes one-to-one to others that are independent for each purpose, such as `(seed, "shuffle", epoch)`."""
    mixed = hashes ^ np.uint64(xxhash.xxh3_64_intdigest(repr(purpose).encode()))
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64's finalizer
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def bucket_of(hashes: Hashes, buckets: int) -> NDArray[np.int64]:
    """Spread hashes evenly over buckets, keeping their order: a lower hash is never in a later bucket."""
    return ((hashes >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32)).astype(np.int64)


def group_starts(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the rows at which any of some sorted columns changes."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts
