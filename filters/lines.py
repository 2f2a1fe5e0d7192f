"""A batch of documents as lines, measured once for the Gopher, C4 and FineWeb rules."""

from functools import cached_property
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from webtext.documents import utf8_of
from webtext.filters.characters import UNSPACED
from webtext.filters.rejections import Flags, Values, ratio
from webtext.filters.strings import from_utf8, matching, to_flags
from webtext.filters.words import Bounds, Bytes, split_words
from webtext.hashing import Hashes
from webtext.jit import kernel

MAX_LINES = 2_000_000  # of one document; each takes about 150 bytes here

SENTENCE_MARKS = ".!?…。．｡！？؟۔।॥։።፧။។៕།༎᠃᙮"
CLOSING_MARKS = "\"'”’“«»)）」』"
# Some site builders fill their empty paragraphs with a character of no width.
_BLANK = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\u200c\u200d\u2060\ufeff"

# Characters by their first byte. Above ASCII, those that are left out are punctuation, symbols and emoji.
_LETTER, _MARKUP = 1, 2
_CLASSES = np.zeros(256, np.uint8)
_CLASSES[[*range(0x41, 0x5B), *range(0x61, 0x7B), *range(0xC3, 0xE2), *range(0xE3, 0xEE)]] = _LETTER
_CLASSES[list(b"-*|")] = _MARKUP  # standing alone, these mark list items and table cells


class Lines:
    """The lines that are not blank. Arrays have an entry for each line unless they say otherwise."""

    def __init__(self, texts: pa.Array) -> None:
        data, offsets = utf8_of(texts)
        breaks = np.flatnonzero(data[offsets[0] : offsets[-1]] == ord("\n")) + offsets[0] + 1
        edges = np.sort(np.concatenate([offsets, breaks]), kind="stable")
        self._raw = from_utf8(data, edges)
        trimmed = pc.utf8_trim(self._raw, _BLANK)
        self._solid = np.flatnonzero(np.diff(utf8_of(trimmed)[1]))

        self.documents = len(texts)
        self.bounds = np.searchsorted(edges[self._solid], offsets)  # document i has the lines bounds[i]:bounds[i + 1]
        self.document = np.repeat(np.arange(len(texts)), np.diff(self.bounds))
        self.opens_paragraph = (np.diff(self._solid, prepend=-2) > 1) | (np.diff(self.document, prepend=-1) > 0)
        self.indented = np.isin(data[edges[self._solid]], list(b" \t"))
        self.texts = trimmed.take(self._solid)
        del trimmed  # a copy of what may be a very large text
        self.sizes = pc.binary_length(self.texts).to_numpy()
        self.lengths = pc.utf8_length(self.texts).to_numpy()

        self.split = split_words(self.texts)
        self.hashes, counts = _scan(*utf8_of(self.texts), self.split.bounds, self.split.kinds, _CLASSES)
        self.unspaced, self.words, self.lettered_words, self.markup, self.word_characters, self.longest_word = counts
        # The rules were made for words between spaces. In scripts without them, a word has about two characters.
        self.words += self.unspaced // 2
        self.lettered_words += self.unspaced // 2

    def join(self, chosen: Flags) -> pa.Array:
        """Make each document's chosen lines a text again, with their indentation and the breaks between paragraphs."""
        document, paragraph = self.document[chosen], np.cumsum(self.opens_paragraph)[chosen]
        breaks = np.where(np.diff(document, prepend=-1), 0, np.where(np.diff(paragraph, prepend=0), 2, 1))
        separators = pa.array(["", "\n", "\n\n"], pa.large_string())
        lines = pc.utf8_rtrim_whitespace(self._raw.take(self._solid[chosen]))
        data, edges = utf8_of(pc.binary_join_element_wise(separators.take(breaks), lines, separators[0]))
        return from_utf8(data, edges[np.searchsorted(document, np.arange(self.documents + 1))])

    def total(self, values: NDArray[Any]) -> Values:
        """Sum a value of the lines for each document."""
        return cast(Values, np.bincount(self.document, values, self.documents).astype(np.float64))

    def share(self, chosen: Flags, among: NDArray[Any]) -> Values:
        """Return for each document how much of a weight, or of a choice of lines, lies in the chosen lines."""
        return ratio(self.total(chosen * among), self.total(among))

    def start_with(self, characters: str) -> Flags:
        return to_flags(pc.is_in(pc.utf8_slice_codeunits(self.texts, 0, 1), pa.array(list(characters))))

    def end_with(self, pattern: str) -> Flags:
        """Match a pattern against the last few characters."""
        return matching(self._tails, f"(?:{pattern})$")

    @cached_property
    def _tails(self) -> pa.Array:
        return pc.utf8_slice_codeunits(self.texts, -3)

    @cached_property
    def punctuated(self) -> Flags:
        return self.end_with(f"[{SENTENCE_MARKS}][ \u00a0{CLOSING_MARKS}]*")

    @cached_property
    def repeated(self) -> Flags:
        return seen_before(self.hashes, self.document)


def seen_before(hashes: Hashes, document: Bounds) -> Flags:
    """Mark the items that are equal to an earlier one of their document."""
    order = np.argsort(hashes, kind="stable")
    seen = np.zeros(len(order), np.bool_)
    seen[order[1:]] = (np.diff(hashes[order]) == 0) & (np.diff(document[order]) == 0)
    return seen


@kernel
def _scan(data: Bytes, edges: Bounds, bounds: Bounds, kinds: Bytes, classes: Bytes) -> tuple[Hashes, NDArray[np.int32]]:
    """Hash each line, and count what stands between its spaces. Bit operations avoid a branch at each word's end."""
    hashes = np.empty(len(edges) - 1, np.uint64)
    counts = np.empty((6, len(edges) - 1), np.int32)
    for line in range(len(edges) - 1):
        unspaced = words = lettered = markup = characters = longest = length = has_letter = is_markup = 0
        for kind in kinds[bounds[line] : bounds[line + 1]]:
            unspaced += kind == UNSPACED
        text = data[edges[line] : edges[line + 1]]
        value = np.uint64(len(text))
        for at, byte in enumerate(text):
            value = (value ^ np.uint64(byte)) * np.uint64(0x9E3779B97F4A7C15)
            inside = int(byte > 32)
            if byte == 0xC2 and text[at + 1] == 0xA0:  # a no-break space
                inside = 0
            step = inside & (byte & 0xC0 != 0x80)
            opens = step & (length == 0)
            words += opens
            markup += is_markup & ~inside
            is_markup = opens & (classes[byte] == _MARKUP)
            lettered += (classes[byte] == _LETTER) & ~has_letter
            has_letter = (has_letter | (classes[byte] == _LETTER)) & inside
            length = (length + step) & -inside
            characters += step
            longest = max(longest, length)
        hashes[line] = value
        for column, count in enumerate((unspaced, words, lettered, markup + is_markup, characters, longest)):
            counts[column, line] = count
    return hashes, counts
