"""Finds benchmark n-grams in documents, and cuts them out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.filters.examples import OVERLAP_WORDS
from webtext.filters.spans import WORD, likely_spans, spell
from webtext.filters.windows import windows
from webtext.filters.words import Bounds
from webtext.hashing import Hashes

Numbers = NDArray[np.uint32]

QUOTE_CHARACTERS = 200

_LONGEST_MATCH_BYTES = 1 << 16  # that is sure to be found in a text of several megabytes


class Matches(NamedTuple):
    """Where n-grams were found, in order of text and then of start. Starts and ends count bytes."""

    texts: Bounds
    grams: Bounds
    starts: Bounds
    ends: Bounds

    def take(self, which: Bounds | NDArray[np.bool_] | slice) -> "Matches":
        return Matches(*(column[which] for column in self))

    def of_text(self, text: int) -> "Matches":
        return self.take(slice(*np.searchsorted(self.texts, [text, text + 1])))

    def once_per_text(self) -> "Matches":
        """Keep each text's first match of each gram."""
        return self.take(first_of_each(self.texts, self.grams))

    def quote(self, text: bytes, match: int) -> str:
        return " ".join(text[self.starts[match] : self.ends[match]].decode().split())[:QUOTE_CHARACTERS]


@dataclass(frozen=True)
class BenchmarkIndex:
    """The columns of `examples.ENTRIES`, sorted by hash, and of `PASSAGES`. A gram's number is its first entry's."""

    ngram: int
    min_words: int
    bloom: Hashes
    hashes: Hashes
    passages: Numbers
    starts: Numbers
    passage_examples: Numbers
    passage_lengths: Numbers

    def find(self, texts: pa.Array | pa.ChunkedArray) -> tuple[Matches, Bounds]:
        """Return the matches that call for a cut, and the numbers of the 8-grams that the texts hold."""
        # Other hyphens and spaces give the same letters fewer words, or more.
        fewest = min(self.min_words, self.ngram, OVERLAP_WORDS) // 2
        most = max(self.ngram, OVERLAP_WORDS) * 3 // 2 + 1
        found, overlap = [np.empty((4, 0), np.int64)], [np.empty(0, np.int64)]
        for window in windows(texts, _LONGEST_MATCH_BYTES):
            spelling = spell(window.texts)
            for hashes, firsts, lasts in likely_spans(spelling, self.bloom, fewest, most):
                overlap.append(np.unique(look_up(self.hashes, hashes | np.uint64(1))[1]))
                known, grams = look_up(self.hashes, hashes)
                numbers = np.searchsorted(spelling.bounds, firsts[known], "right") - 1
                starts, ends = spelling.starts[firsts[known]], spelling.ends[lasts[known]]
                matches = np.stack([numbers, grams, starts + window.skipped[numbers], ends + window.skipped[numbers]])
                found.append(matches[:, starts < window.limits[numbers]])
        return Matches(*np.hstack(found)), np.concatenate(overlap)

    def entries_of(self, grams: Bounds) -> tuple[Bounds, Bounds]:
        """Return all entries of some grams, and for each entry which of the grams it belongs to."""
        counts = np.searchsorted(self.hashes, self.hashes[grams], "right") - grams
        owners = np.repeat(np.arange(len(grams)), counts)
        return np.arange(len(owners)) + (grams - counts.cumsum() + counts)[owners], owners

    def examples_of(self, grams: Bounds) -> tuple[Numbers, Bounds]:
        """Do as `entries_of` does, but return each entry's example."""
        entries, owners = self.entries_of(grams)
        return self.passage_examples[self.passages[entries]], owners

    def of_examples_mostly_held(self, grams: Bounds) -> Bounds:
        """Return those of a document's distinct grams whose example has a passage that they cover more than half of."""
        entries, owners = self.entries_of(grams)
        order = np.lexsort((self.starts[entries], self.passages[entries]))
        passages, starts = self.passages[entries[order]], self.starts[entries[order]]
        firsts = np.flatnonzero(np.r_[True, passages[1:] != passages[:-1]])
        newly_covered = np.minimum(np.diff(starts, prepend=starts[:1]), self.ngram * WORD)
        newly_covered[firsts] = self.ngram * WORD
        held = 2 * np.add.reduceat(newly_covered, firsts) > self.passage_lengths[passages[firsts]]
        examples = self.passage_examples[passages]
        return grams[owners[order][np.isin(examples, examples[firsts[held]])]]


def look_up(index: Hashes | Bounds, hashes: Hashes | Bounds) -> tuple[NDArray[np.bool_], Bounds]:
    """Return which hashes a sorted array holds, and the first place of each of those."""
    if not len(index):
        return np.zeros(len(hashes), bool), np.empty(0, np.int64)
    order = np.argsort(hashes)  # searches in order share their way through the index
    places = np.empty(len(hashes), np.int64)
    places[order] = np.searchsorted(index, hashes[order])
    known = index.take(places, mode="clip") == hashes
    return known, places[known]


def first_of_each(left: Bounds | Numbers, right: Bounds | Numbers) -> Bounds:
    """Return, in order, the place where each pair of numbers first occurs."""
    return np.sort(np.unique(left.astype(np.int64) * (int(right.max(initial=0)) + 1) + right, return_index=True)[1])


class Piece(NamedTuple):
    text: str
    match: int  # one of the matches beside it


def cut_out(text: bytes, matches: Matches, window: int) -> list[Piece]:
    """Return what is left of a text without its matches and `window` characters on each side of them."""
    gap_starts = np.r_[0, np.maximum.accumulate(matches.ends)]
    gap_ends = np.r_[matches.starts, len(text)]
    last = len(matches.starts)
    pieces = []
    for number in np.flatnonzero(gap_ends > gap_starts).tolist():
        gap = text[gap_starts[number] : gap_ends[number]].decode()
        start, end = window if number else 0, len(gap) - (window if number < last else 0)
        if start < end:
            pieces.append(Piece(gap[start:end], min(number, last - 1)))
    return pieces
