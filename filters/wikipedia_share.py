"""Estimates how much of a text is Wikipedia's, from a sample of n-grams that their own hashes pick."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.filters.characters import UNSPACED
from webtext.filters.contamination import look_up
from webtext.filters.windows import windows
from webtext.filters.words import Bounds, Words, ngram_hashes, split_words
from webtext.hashing import Hashes

GRAM_WORDS = 7
GRAM_CHARACTERS = 20  # in scripts without spaces, where a run of seven is an everyday phrase
MAX_SPACING = 4  # 6 GB for English Wikipedia's 3 billion n-grams; at 8, lightly edited copies of 200 words slip through

_UNSAMPLED_BYTES = 256 << 20


def spacing_for(size: int) -> int:
    """Return the N, a power of two, such that one n-gram in N is indexed of this many bytes of text."""
    return min(1 << (size // _UNSAMPLED_BYTES).bit_length(), MAX_SPACING)


def sample_grams(texts: pa.Array | pa.ChunkedArray, spacing: int) -> Hashes:
    return np.concatenate([_sample(split_words(window.texts), spacing)[0] for window in windows(texts)])


def wikipedia_shares(texts: pa.Array | pa.ChunkedArray, index: Hashes, spacing: int) -> NDArray[np.float64]:
    """Return the share of each text's words that lie in n-grams of a sorted index."""
    counts = np.zeros((2, len(texts)))
    for window in windows(texts):
        counts += _count_words(split_words(window.texts), index, spacing)
    return counts[0, :] / np.maximum(counts[1, :], 1.0)


def _count_words(words: Words, index: Hashes, spacing: int) -> NDArray[np.float64]:
    """Return two rows: each text's words that the index covers, and all of its words.

    A sampled n-gram speaks for the unsampled ones that are nearer to it than to any other. Copies come in runs, so this
    errs only at the ends of a run, far less than the share of the sample that is found.
    """
    grams, firsts = _sample(words, spacing)
    owners = np.searchsorted(words.bounds, firsts, "right") - 1
    starts, ends = words.bounds[owners], words.bounds[owners + 1]
    middles, same_text = (firsts[:-1] + firsts[1:] + 1) // 2, owners[:-1] == owners[1:]
    starts[1:][same_text] = ends[:-1][same_text] = middles[same_text]
    ends += np.where(words.kinds[firsts] == UNSPACED, GRAM_CHARACTERS, GRAM_WORDS) - 1

    found, _ = look_up(index, grams)
    reach = np.maximum.accumulate(np.r_[0, np.minimum(ends, words.bounds[owners + 1])[found]])
    covered = reach[1:] - np.maximum(starts[found], reach[:-1])
    return np.stack([np.bincount(owners[found], covered, len(words.bounds) - 1), np.diff(words.bounds)])


def _sample(words: Words, spacing: int) -> tuple[Hashes, Bounds]:
    """Return the sampled n-grams and the word that each starts at, in order."""
    by_word, picked = np.empty_like(words.hashes), np.zeros(len(words.hashes), bool)
    unspaced = words.kinds == UNSPACED
    for size, starts_one in ((GRAM_WORDS, ~unspaced), (GRAM_CHARACTERS, unspaced)):
        if starts_one.any():
            grams, bounds = ngram_hashes(words, size)
            places = np.flatnonzero(grams & np.uint64(spacing - 1) == 0)
            firsts = places + np.repeat((words.bounds - bounds)[:-1], np.diff(np.searchsorted(places, bounds)))
            wanted = starts_one[firsts]
            by_word[firsts[wanted]], picked[firsts[wanted]] = grams[places[wanted]], True
    return by_word[picked], np.flatnonzero(picked)
