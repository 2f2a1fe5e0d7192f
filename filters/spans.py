"""Hashes runs of words by their letters alone, and finds the runs whose hashes a Bloom filter holds.

A hash is blind to where its words begin and end, so "well-known", "well known" and "wellknown" agree, and so do
"don't" and "do n't". Lengths are in half words, because a character of a script without spaces counts as one half.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.documents import utf8_of
from webtext.filters.characters import UNSPACED
from webtext.filters.words import Bounds, Bytes, Offsets, split_words, word_steps
from webtext.hashing import Hashes
from webtext.jit import kernel

WORD = 2

_SCAN_WORDS = 1 << 15


class Spelling(NamedTuple):
    """The words of a batch of texts. Text i has the words `bounds[i]:bounds[i + 1]`."""

    bounds: Bounds
    steps: Hashes
    lengths: Bytes
    starts: Offsets
    ends: Offsets


class Readings(NamedTuple):
    """Reading i is the texts `members[bounds[i]:bounds[i + 1]]`, one after another."""

    bounds: Bounds
    members: Bounds


class Grams(NamedTuple):
    """Reading i has the grams `bounds[i]:bounds[i + 1]`, and is `lengths[i]` long."""

    bounds: Bounds
    hashes: Hashes  # always even, which leaves a bit for the caller
    starts: NDArray[np.uint32]
    lengths: NDArray[np.uint32]


def spell(texts: pa.Array | pa.ChunkedArray) -> Spelling:
    """Split at all punctuation, apostrophes too, so that no other way of counting finds more words in a run."""
    data, offsets = utf8_of(texts)
    blanked = _blank_apostrophes(data[offsets[0] : offsets[-1]])
    texts = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets - offsets[0]), pa.py_buffer(blanked))
    words = split_words(texts)
    lengths = np.uint8(WORD) - (words.kinds == UNSPACED)
    return Spelling(words.bounds, word_steps(texts, words), lengths, words.starts, words.ends)


def reading_grams(spelling: Spelling, readings: Readings, words: int, min_words: int) -> Grams:
    """Hash each run of `words` words, or the whole of a shorter reading that has `min_words`.

    A reading of several texts gives only the runs that pass from one text into another.
    """
    sizes = np.add.reduceat(np.diff(spelling.bounds)[readings.members], readings.bounds[:-1])
    hashes, starts = np.empty(sizes.sum(), np.uint64), np.empty(sizes.sum(), np.uint32)
    bounds, lengths = _hash_readings(
        *spelling[:3], *readings, sizes.max(initial=0), words * WORD, min_words * WORD, hashes, starts
    )
    return Grams(bounds, hashes[: bounds[-1]], starts[: bounds[-1]], lengths)


def bloom_blocks(hashes: Hashes, blocks: int, bucket: int, buckets: int) -> Hashes:
    """Return one bucket's share of a Bloom filter that has so many blocks for each bucket."""
    bloom = np.zeros(blocks, np.uint64)
    _fill(bloom, hashes, np.uint64(blocks * buckets), np.uint64(blocks * bucket))
    return bloom


def likely_spans(
    spelling: Spelling, bloom: Hashes, min_words: int, max_words: int
) -> Iterator[tuple[Hashes, Bounds, Bounds]]:
    """Yield, a stretch at a time, the hash, first word and last word of each run that the filter may hold."""
    hashes = np.empty(_SCAN_WORDS * max_words * WORD, np.uint64)
    firsts, lasts = np.empty((2, len(hashes)), np.int64)
    for start in range(0, len(spelling.lengths), _SCAN_WORDS):
        stop = min(start + _SCAN_WORDS, len(spelling.lengths))
        count = _scan(*spelling[:3], bloom, start, stop, min_words * WORD, max_words * WORD, hashes, firsts, lasts)
        yield hashes[:count], firsts[:count], lasts[:count]


@kernel
def _blank_apostrophes(data: Bytes) -> Bytes:
    blanked = data.copy()
    for at in range(len(data)):
        if data[at] == 0x27:
            blanked[at] = 0x20
        elif data[at] == 0xE2 and data[at + 1] == 0x80 and data[at + 2] == 0x99:
            blanked[at : at + 3] = 0x20
    return blanked


@kernel
def _finish(value: np.uint64) -> np.uint64:
    return (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93) & ~np.uint64(1)


@kernel
def _place(value: np.uint64, blocks: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return a hash's block, which rises with the hash as its bucket does, and its bits in that block."""
    bits = np.uint64(0)
    for shift in (8, 14, 20, 26):
        bits |= np.uint64(1) << (value >> np.uint64(shift) & np.uint64(63))
    return (value >> np.uint64(32)) * blocks >> np.uint64(32), bits


@kernel
def _fill(bloom: Hashes, hashes: Hashes, all_blocks: np.uint64, first_block: np.uint64) -> None:
    for value in hashes:
        block, bits = _place(value, all_blocks)
        bloom[block - first_block] |= bits


@kernel
def _hash_readings(
    text_bounds: Bounds,
    steps: Hashes,
    lengths: Bytes,
    reading_bounds: Bounds,
    members: Bounds,
    most_words: int,
    gram_length: int,
    min_length: int,
    hashes: Hashes,
    starts: NDArray[np.uint32],
) -> tuple[Bounds, NDArray[np.uint32]]:
    bounds, totals = np.zeros_like(reading_bounds), np.zeros(len(reading_bounds) - 1, np.uint32)
    words, owners, reach = (
        np.empty(most_words, np.uint64),
        np.empty(most_words, np.int64),
        np.zeros(most_words + 1, np.int64),
    )
    count = 0
    for reading in range(len(totals)):
        size = 0
        for member in range(reading_bounds[reading], reading_bounds[reading + 1]):
            for word in range(text_bounds[members[member]], text_bounds[members[member] + 1]):
                words[size], owners[size], reach[size + 1] = word, member, reach[size] + lengths[word]
                size += 1
        alone = reading_bounds[reading + 1] - reading_bounds[reading] == 1
        length, end = max(min(reach[size], gram_length), min(min_length, gram_length)), 0
        for first in range(size):
            if reach[size] - reach[first] < length:
                break
            while reach[end] - reach[first] < length:
                end += 1
            if alone or owners[first] != owners[end - 1]:
                value = np.uint64(0)
                for at in range(first, end):
                    value = value * steps[words[at], 0] + steps[words[at], 1]
                hashes[count], starts[count] = _finish(value), reach[first]
                count += 1
        bounds[reading + 1], totals[reading] = count, reach[size]
    return bounds, totals


@kernel
def _scan(
    bounds: Bounds,
    steps: Hashes,
    lengths: Bytes,
    bloom: Hashes,
    start: int,
    stop: int,
    shortest: int,
    longest: int,
    hashes: Hashes,
    firsts: Bounds,
    lasts: Bounds,
) -> int:
    count = text = 0
    for first in range(start, stop):
        while bounds[text] <= first:
            text += 1
        value, length, last, end = np.uint64(0), 0, np.uint64(first), np.uint64(bounds[text])
        while last < end and length < longest:
            value = value * steps[last, 0] + steps[last, 1]
            length += lengths[last]
            if length >= shortest:
                block, bits = _place(_finish(value), np.uint64(len(bloom)))
                if bloom[block] & bits == bits:
                    hashes[count], firsts[count], lasts[count] = _finish(value), first, last
                    count += 1
            last += np.uint64(1)
    return count
