"""What the quality classifier sees of a text: words and sentence marks, alone and in pairs.

Case, spacing, line breaks, bullets and the style of quotation marks are invisible to it, since they mostly tell which
tool prepared a text. Its straight quotes alone would tell WebText from much of the web.
All numbers look alike, since years tell when a text was collected.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.documents import utf8_of
from webtext.filters.characters import DIGIT
from webtext.filters.words import Bounds, Bytes, Offsets, Words, ngram_hashes, split_words
from webtext.hashing import Hashes
from webtext.jit import kernel

_IS_MARK = np.isin(np.arange(256), list(b'.,;:?!"()$%&@/'))
_QUOTE, _STOP = ord('"'), ord(".")


class Features(NamedTuple):
    """Document i has the tokens `tokens.bounds[i]:tokens.bounds[i + 1]`, and likewise for pairs."""

    tokens: Words  # a mark's hash is its ASCII code, and every number's is that of 0
    pairs: Hashes
    pair_bounds: Bounds

    @property
    def hashes(self) -> Hashes:
        return np.concatenate([self.tokens.hashes, self.pairs])

    @property
    def owners(self) -> NDArray[np.int64]:
        """The document of each hash."""
        documents = np.arange(len(self.pair_bounds) - 1)
        return np.repeat(np.tile(documents, 2), np.r_[np.diff(self.tokens.bounds), np.diff(self.pair_bounds)])


def features_of(texts: pa.Array) -> Features:
    words, (data, offsets) = split_words(texts), utf8_of(texts)
    words.hashes[words.kinds == DIGIT] = ord("0")
    most = offsets[-1] - offsets[0]  # pages that stay untouched cost no memory
    columns = [np.empty(most, dtype) for dtype in (np.uint64, np.int32, np.int32)]
    bounds = _add_marks(data, offsets, _IS_MARK, words.bounds, words.hashes, words.starts, words.ends, *columns)
    hashes, starts, ends = (column[: bounds[-1]] for column in columns)
    tokens = words._replace(bounds=bounds, hashes=hashes, starts=starts, ends=ends)
    return Features(tokens, *ngram_hashes(tokens, 2))


def spell(texts: pa.Array, features: Features, places: NDArray[np.int64]) -> list[str]:
    """Write out some of `features.hashes`, such as `the` or `said_.`, so that `hashes_of` finds them again."""
    tokens, (data, offsets) = features.tokens, utf8_of(texts)
    owners, view = features.owners[places], data.data
    is_pair = places >= len(tokens.hashes)
    firsts = places + is_pair * (tokens.bounds[owners] - features.pair_bounds[owners] - len(tokens.hashes))

    def spellings(chosen: NDArray[np.int64]) -> list[str]:
        spans = (tokens.hashes[chosen], offsets[owners] + tokens.starts[chosen], offsets[owners] + tokens.ends[chosen])
        return [
            chr(code) if code < 128 else str(view[start:end], "utf-8").lower().replace("’", "'")
            for code, start, end in zip(*(column.tolist() for column in spans), strict=True)
        ]

    both = zip(spellings(firsts), spellings(firsts + is_pair), is_pair.tolist(), strict=True)
    return [f"{first}_{second}" if pair else first for first, second, pair in both]


def hashes_of(spellings: list[str]) -> Hashes:
    tokens, pairs, pair_bounds = features_of(pa.array(spellings, pa.large_string()))
    hashes = tokens.hashes[tokens.bounds[:-1]]
    is_pair = np.diff(pair_bounds) > 0
    hashes[is_pair] = pairs[pair_bounds[:-1][is_pair]]
    return hashes


@kernel
def _add_marks(
    data: Bytes,
    offsets: Bounds,
    is_mark: NDArray[np.bool_],
    word_bounds: Bounds,
    word_hashes: Hashes,
    word_starts: Offsets,
    word_ends: Offsets,
    hashes: Hashes,
    starts: Offsets,
    ends: Offsets,
) -> Bounds:
    """Copy the words, with the marks between them. A repeated mark counts once."""
    bounds = np.zeros(len(offsets), np.int64)
    count = 0
    for document in range(len(offsets) - 1):
        text = data[offsets[document] : offsets[document + 1]]
        gap, last = 0, word_bounds[document + 1]
        for word in range(word_bounds[document], last + 1):
            previous = 0
            for at in range(gap, word_starts[word] if word < last else len(text)):
                mark = int(text[at])
                if mark == 0xC2 and (text[at + 1] == 0xAB or text[at + 1] == 0xBB):  # « »
                    mark = _QUOTE
                elif mark == 0xE2 and text[at + 1] == 0x80:  # “ ” „ ‟ …
                    mark = _QUOTE if 0x9C <= text[at + 2] <= 0x9F else _STOP if text[at + 2] == 0xA6 else 0
                if is_mark[mark] and mark != previous:
                    hashes[count], starts[count], ends[count] = mark, at, at
                    count, previous = count + 1, mark
            if word < last:
                hashes[count], starts[count], ends[count] = word_hashes[word], word_starts[word], word_ends[word]
                count, gap = count + 1, word_ends[word]
        bounds[document + 1] = count
    return bounds
