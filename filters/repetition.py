"""Measures how much of a document its repeated word n-grams make up."""

import numpy as np
from numpy.typing import NDArray

from webtext.filters.rejections import Values
from webtext.filters.words import Bounds, Offsets, Words
from webtext.hashing import Hashes
from webtext.jit import kernel

LONGEST_TOP_GRAM, LONGEST_GRAM = 4, 10

# Repetition grows with length, and Gopher's limits were set for documents up to this size. It also bounds memory.
_WINDOW_WORDS = 100_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def repeated_bytes(words: Words, bounds: Bounds, spans: Bounds) -> Values:
    """Return a row for each n up to 10 and a column for each document, whose words `bounds` delimits.

    Up to n = 4 it holds the bytes in all copies of the commonest n-gram, and beyond that the bytes in every n-gram that
    occurred before. `spans` says for each document how many of its words count as one.
    """
    sums = np.zeros((len(spans), LONGEST_GRAM + 1))
    _measure_documents(words.hashes, words.starts, words.ends, bounds, spans, sums)
    return sums.T


@kernel
def _measure_documents(
    hashes: Hashes, starts: Offsets, ends: Offsets, bounds: Bounds, spans: Bounds, sums: Values
) -> None:
    before = np.zeros(_WINDOW_WORDS + 1, np.int64)  # the bytes of the words before each word
    keys = np.empty(_WINDOW_WORDS, np.uint64)
    scratch = np.empty((3, _WINDOW_WORDS), np.int32)
    places, firsts, counts = scratch[0], scratch[1], scratch[2]
    table = np.empty(8 * _WINDOW_WORDS, np.int32)
    for document, span in enumerate(spans):
        for start in range(bounds[document], bounds[document + 1], _WINDOW_WORDS):
            alive = min(_WINDOW_WORDS, bounds[document + 1] - start)
            for at in range(alive):
                places[at], keys[at] = at, hashes[start + at]
                before[at + 1] = before[at] + ends[start + at] - starts[start + at]
            # A gram can repeat only if both of its shorter grams do, so few places stay alive past the first rounds.
            for n in range(2, LONGEST_GRAM * span + 1):
                grams = 0
                for at in range(alive - 1):
                    place = places[at]
                    places[grams], keys[grams] = place, keys[at] * _MULTIPLIER + hashes[start + place + n - 1]
                    grams += places[at + 1] == place + 1
                _count(keys[:grams], table, firsts, counts)
                alive = top = top_size = repeated = free = 0
                for at in range(grams):
                    if counts[firsts[at]] > 1:
                        place = places[at]
                        size = before[place + n] - before[place]
                        if counts[at] > top:
                            top, top_size = counts[at], size + (n - 1) * (span == 1)
                        if firsts[at] < at and place >= free:
                            repeated, free = repeated + size, place + n
                        places[alive], keys[alive] = place, keys[at]
                        alive += 1
                if n % span == 0:
                    sums[document, n // span] += top * top_size if n <= LONGEST_TOP_GRAM * span else repeated


@kernel
def _count(keys: Hashes, table: NDArray[np.int32], firsts: NDArray[np.int32], counts: NDArray[np.int32]) -> None:
    """Find where each key occurs first, and count its occurrences there."""
    size = 1
    while size < 4 * len(keys):
        size *= 2
    for slot in range(size):
        table[slot] = -1
    for at, key in enumerate(keys):
        slot = int(np.int64(key >> np.uint64(32))) & (size - 1)
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & (size - 1)
        if table[slot] < 0:
            table[slot] = at
        firsts[at], counts[at] = table[slot], 0
        counts[table[slot]] += 1
