"""Splits text into words and hashes them, for the heuristics, MinHash and n-gram matching alike."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from webtext.documents import utf8_of
from webtext.filters import characters
from webtext.filters.characters import LETTER, MARK, SILENT, UNSEEN, UNSPACED
from webtext.hashing import Hashes
from webtext.jit import kernel

CODE = ("filters/words.py", "filters/characters.py")  # for the `Stage.code` of whoever uses words

Bytes = NDArray[np.uint8]
Bounds = NDArray[np.int64]
Offsets = NDArray[np.int32]

# Filled in as characters are met: describing all of Unicode would take seconds in every process.
_KINDS = np.zeros(0x110000, np.uint8)
_STEPS = np.zeros((0x110000, 2), np.uint64)
_GRAM_MULTIPLIER = np.uint64(0xD1342543DE82EF95)


class Words(NamedTuple):
    """The words of a batch of documents. Document i has the words `bounds[i]:bounds[i + 1]`."""

    bounds: Bounds
    hashes: Hashes
    starts: Offsets  # in bytes, from the start of the word's own document
    ends: Offsets
    kinds: Bytes  # UNSPACED, LETTER if the word has one, or else DIGIT


def split_words(texts: pa.Array | pa.ChunkedArray) -> Words:
    """Find the runs of letters and digits, or single characters with their marks in scripts without spaces.

    Hashes are blind to case, Unicode form, accents, invisible characters and apostrophes.
    """
    data, offsets = utf8_of(texts)
    for point in _find_unseen(data[offsets[0] : offsets[-1]], _KINDS):
        kind, *_STEPS[point] = characters.describe(chr(point))
        _KINDS[point] = kind
    most = (offsets[-1] - offsets[0]) // 2 + len(offsets)  # pages that stay untouched cost no memory
    columns = [np.empty(most, dtype) for dtype in (np.uint64, np.int32, np.int32, np.uint8)]
    bounds = _split(data, offsets, _KINDS, _STEPS, *columns)
    for column in columns:
        column.resize(bounds[-1], refcheck=False)
    return Words(bounds, *columns)


def ngram_hashes(words: Words, n: int) -> tuple[Hashes, Bounds]:
    """Hash each run of n words inside a document. Gram j of a document starts at its word j."""
    bounds = np.zeros_like(words.bounds)
    np.cumsum(np.maximum(np.diff(words.bounds) - (n - 1), 0), out=bounds[1:])
    grams = np.empty(bounds[-1], np.uint64)
    _roll(words.hashes, words.bounds, n, np.uint64(pow(int(_GRAM_MULTIPLIER), n, 2**64)), grams)
    return grams, bounds


def word_steps(texts: pa.Array | pa.ChunkedArray, words: Words) -> Hashes:
    """Return each word's factor and term. `hash * factor + term` hashes on past it as if no gap came before it."""
    return _compose(*utf8_of(texts), words.bounds, words.starts, words.ends, _STEPS)


def text_draws(texts: pa.Array | pa.ChunkedArray, words: Words) -> Hashes:
    """Hash each document's words, or its bytes if it has none."""
    draws = np.empty(len(texts), np.uint64)
    _fold(words.hashes, words.bounds, draws)
    for row in np.flatnonzero(np.diff(words.bounds) == 0).tolist():
        draws[row] = xxhash.xxh3_64_intdigest((texts[row].as_py() or "").encode())
    return draws


@kernel
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return value ^ (value >> np.uint64(32))


@kernel
def _decode(data: Bytes, at: int) -> tuple[int, int]:
    """Return the code point that starts with a byte above 127, and its size."""
    size = 2 + (data[at] >= 0xE0) + (data[at] >= 0xF0)
    point = data[at] & (0x7F >> size)
    for following in range(at + 1, at + size):
        point = point << 6 | data[following] & 0x3F
    return point, size


@kernel
def _find_unseen(data: Bytes, kinds: Bytes) -> Bounds:
    met = np.zeros(len(kinds), np.bool_)
    points = np.empty(128 + min(len(data), len(kinds)), np.int64)
    count = 0
    for point in range(128):
        points[count] = point
        count += kinds[point] == UNSEEN
    for at in range(len(data)):
        if data[at] >= 0xC0:
            point, _ = _decode(data, at)
            if kinds[point] == UNSEEN and not met[point]:
                met[point] = True
                points[count] = point
                count += 1
    return points[:count]


@kernel
def _split(
    data: Bytes,
    offsets: Bounds,
    kind_of: Bytes,
    steps: Hashes,
    hashes: Hashes,
    starts: Offsets,
    ends: Offsets,
    kinds: Bytes,
) -> Bounds:
    bounds = np.zeros(len(offsets), np.int64)
    count = 0
    for document in range(len(offsets) - 1):
        text = data[offsets[document] : offsets[document + 1]]
        at = 0
        while at < len(text):
            point, size = (int(text[np.uint64(at)]), 1) if text[np.uint64(at)] < 0x80 else _decode(text, at)
            word_kind = kind_of[np.uint64(point)]
            start, at = at, at + size
            if word_kind < UNSPACED:
                continue
            value, end = steps[np.uint64(point), 1], at
            while at < len(text):
                point, size = (int(text[np.uint64(at)]), 1) if text[np.uint64(at)] < 0x80 else _decode(text, at)
                kind = kind_of[np.uint64(point)]
                if (kind >= LETTER and word_kind != UNSPACED) or kind == MARK:
                    value = value * steps[np.uint64(point), 0] + steps[np.uint64(point), 1]
                    word_kind = kind if kind == LETTER else word_kind
                    end = at + size
                elif kind != SILENT:
                    break
                at += size
            hashes[count], starts[count], ends[count], kinds[count] = _mix(value), start, end, word_kind
            count += 1
        bounds[document + 1] = count
    return bounds


@kernel
def _roll(hashes: Hashes, bounds: Bounds, n: int, leaving_factor: np.uint64, grams: Hashes) -> None:
    count = 0
    for document in range(len(bounds) - 1):
        words = hashes[bounds[document] : bounds[document + 1]]
        value = np.uint64(0)
        for at in range(len(words)):
            value = value * _GRAM_MULTIPLIER + words[at]
            if at >= n:
                value -= words[at - n] * leaving_factor
            if at >= n - 1:
                grams[count] = _mix(value)
                count += 1


@kernel
def _fold(hashes: Hashes, bounds: Bounds, draws: Hashes) -> None:
    for document in range(len(draws)):
        value = np.uint64(0)
        for word in hashes[bounds[document] : bounds[document + 1]]:
            value = ((value ^ (value >> np.uint64(29))) + word) * _GRAM_MULTIPLIER
        draws[document] = _mix(value)


@kernel
def _compose(data: Bytes, offsets: Bounds, bounds: Bounds, starts: Offsets, ends: Offsets, steps: Hashes) -> Hashes:
    composed = np.empty((len(starts), 2), np.uint64)
    for document in range(len(bounds) - 1):
        text = data[offsets[document] : offsets[document + 1]]
        for word in range(bounds[document], bounds[document + 1]):
            factor, term, at = np.uint64(1), np.uint64(0), int(starts[word])
            while at < ends[word]:
                point, size = (int(text[np.uint64(at)]), 1) if text[np.uint64(at)] < 0x80 else _decode(text, at)
                factor *= steps[np.uint64(point), 0]
                term = term * steps[np.uint64(point), 0] + steps[np.uint64(point), 1]
                at += size
            composed[word, 0], composed[word, 1] = factor, term
    return composed
