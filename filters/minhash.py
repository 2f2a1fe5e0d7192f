"""MinHash signatures of word 5-grams, and the bands by which similar ones find each other."""

from functools import cache

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from webtext.documents import utf8_of
from webtext.filters.words import Bounds, ngram_hashes, split_words
from webtext.hashing import Hashes, group_starts
from webtext.jit import kernel

Signatures = NDArray[np.uint16]

SHINGLE_WORDS = 5
HASHES = 256
DEFAULT_THRESHOLD = 0.8

# Each quarter of a signature sees another 32 bits of each shingle. With the same 32 throughout, a million very short
# texts would hold a hundred pairs that collide on every hash.
VIEWS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xA0761D6478BD642F], np.uint64)
_PER_VIEW = HASHES // len(VIEWS)
_BAND_MULTIPLIER = np.uint64(0xD1342543DE82EF95)


def text_hashes(texts: pa.Array | pa.ChunkedArray) -> Hashes:
    """Return 128 bits per text, as two numbers, that only an exact copy shares."""
    data, offsets = utf8_of(texts)
    view, edges = data.data, offsets.tolist()
    digests = b"".join([xxhash.xxh3_128_digest(view[edges[n] : edges[n + 1]]) for n in range(len(texts))])
    return np.frombuffer(digests, "<u8").reshape(-1, 2)


def signatures(texts: pa.Array | pa.ChunkedArray, exact: Hashes) -> Signatures:
    """Sign each text. One too short for a shingle is signed by its `text_hashes`, so it matches only its copies."""
    shingles, bounds = ngram_hashes(split_words(texts), SHINGLE_WORDS)
    minima = minimum_hashes(shingles, bounds, exact[:, 1].copy())
    # A minimum's high bits are mostly zero, so all 32 are folded into the 16 that are kept.
    minima *= np.uint32(0x9E3779B1)
    minima >>= np.uint32(16)
    return minima.astype(np.uint16)


def minimum_hashes(shingles: Hashes, bounds: Bounds, fallbacks: Hashes) -> NDArray[np.uint32]:
    """Return what datasketch's MinHash gives for each view of each document's shingles, side by side."""
    minima = np.full((len(fallbacks), HASHES), 0xFFFFFFFF, np.uint32)
    _minimise(shingles, bounds, fallbacks, *_permutations(), minima)
    return minima


def similarity(first: Signatures, second: Signatures) -> NDArray[np.float64]:
    """Estimate the Jaccard similarity of two documents' shingles, row by row."""
    return np.asarray((first == second).sum(axis=1, dtype=np.int16) / HASHES, np.float64)


def band_shape(threshold: float) -> tuple[int, int]:
    """Return the number of bands and the hashes in each. The default's is known, which spares importing SciPy."""
    return (25, 10) if threshold == DEFAULT_THRESHOLD else best_band_shape(threshold)


@cache
def best_band_shape(threshold: float) -> tuple[int, int]:
    from datasketch import MinHashLSH

    # Every candidate is checked, so a false one costs only time, while a missed one stays in the corpus.
    index = MinHashLSH(min(threshold, 0.99), HASHES, weights=(0.05, 0.95))
    return index.b, index.r


def band_keys(signed: Signatures, bands: int, rows: int) -> Hashes:
    """Return a key per document and band, which is equal where the whole band is."""
    keys = np.tile(np.arange(1, bands + 1, dtype=np.uint64) << np.uint64(32), (len(signed), 1))
    for row in range(rows):
        keys += signed[:, row : bands * rows : rows]
        keys *= _BAND_MULTIPLIER
        keys ^= keys >> np.uint64(32)
    return keys


def pair_with_best(keys: Hashes, ranks: Hashes, places: Hashes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pair each row with the lowest-ranked other row of its key, if that ranks lower. Returns (bests, members)."""
    order = np.argsort(keys)
    repeated = keys[order[1:]] == keys[order[:-1]]
    order = order[np.append(repeated, False) | np.append(False, repeated)] if len(order) else order
    order = order[np.lexsort((places[order], ranks[order], keys[order]))]
    first = group_starts(keys[order])
    bests = order[first][first.cumsum() - 1]
    return bests[~first], order[~first]


@cache
def _permutations() -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Draw what datasketch draws for the seeds 1 to 4."""
    generators = [np.random.RandomState(seed) for seed in range(1, len(VIEWS) + 1)]
    factors = np.array([each.randint(0, 1 << 31, _PER_VIEW, np.uint32) for each in generators]) * np.uint32(2)
    terms = np.array([each.randint(0, 1 << 32, _PER_VIEW, np.uint32) for each in generators])
    return factors + np.uint32(1), terms


@kernel
def _minimise(
    shingles: Hashes,
    bounds: Bounds,
    fallbacks: Hashes,
    factors: NDArray[np.uint32],
    terms: NDArray[np.uint32],
    minima: NDArray[np.uint32],
) -> None:
    for document in range(len(fallbacks)):
        own = shingles[bounds[document] : bounds[document + 1]]
        if len(own) == 0:
            own = fallbacks[document : document + 1]
        for view in range(len(VIEWS)):
            factor, term, least = factors[view], terms[view], minima[document, view * _PER_VIEW :]
            for shingle in own:
                value = np.uint32((shingle * VIEWS[view]) >> np.uint64(32))
                value = np.uint32((value ^ (value >> np.uint32(16))) * np.uint32(0x85EBCA6B))  # MurmurHash3's finalizer
                value = np.uint32((value ^ (value >> np.uint32(13))) * np.uint32(0xC2B2AE35))
                value = np.uint32(value ^ (value >> np.uint32(16)))
                for n in range(len(factor)):
                    least[n] = min(least[n], np.uint32(factor[n] * value + term[n]))
