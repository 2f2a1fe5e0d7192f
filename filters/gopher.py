"""The quality and repetition rules of Gopher (Rae et al. 2021)."""

from functools import cache

import numpy as np
import pyarrow as pa

from webtext.documents import utf8_of
from webtext.filters.lines import Lines, seen_before
from webtext.filters.rejections import Flags, Rejections, Values, enforce, ratio
from webtext.filters.repetition import LONGEST_GRAM, LONGEST_TOP_GRAM, repeated_bytes
from webtext.filters.settings import Gopher
from webtext.filters.words import Bounds, Bytes, split_words
from webtext.hashing import Hashes, redraw
from webtext.jit import kernel

_STOP_WORDS = "the be to of and that have with"
_BULLETS = "-•‣▪●◦"
# Ordinary text in these languages has words that average near or beyond the limits made for English.
_ODD_WORD_LENGTHS = ("am", "fi", "iu", "kl", "kn", "ko", "ml", "nr", "qu", "sa", "ss", "ta", "te", "ti", "xh", "zu")
_UNSPACED_GRAM_SPAN = 3  # characters for each word of an n-gram


def gopher_rejections(lines: Lines, languages: list[str], settings: Gopher) -> Rejections:
    is_unspaced = lines.total(lines.unspaced) > lines.total(np.diff(lines.split.bounds)) / 3
    words = lines.total(lines.words - lines.markup)
    word_length = ratio(lines.total(lines.word_characters - lines.markup), words)
    word_length[is_unspaced | np.isin(languages, _ODD_WORD_LENGTHS)] = np.nan
    data, edges = utf8_of(lines.texts)
    word_bounds = lines.split.bounds[lines.bounds]
    hashes, ellipses, stop_words = _count(data, edges[lines.bounds], lines.split.hashes, word_bounds, _stop_words())
    stop_words[~np.isin(languages, "en")] = np.nan
    every = np.ones(len(lines.document))
    size = np.maximum(lines.total(lines.sizes + 1) - 1, 1)
    grams = repeated_bytes(lines.split, word_bounds, np.where(is_unspaced, _UNSPACED_GRAM_SPAN, 1)) / size
    grams = np.minimum(grams, 1)  # copies can overlap, and a limit of 1 must turn a rule off
    in_repeated_paragraph = _in_repeated_paragraph(lines)
    measures = {
        "min_words": words,
        "max_words": words,
        "min_mean_word_length": word_length,
        "max_mean_word_length": word_length,
        "max_hashes_per_word": ratio(hashes, words),
        "max_ellipses_per_word": ratio(ellipses, words),
        "max_bullet_lines": lines.share(lines.start_with(_BULLETS), every),
        "max_ellipsis_lines": lines.share(lines.end_with(r"\.\.\.|…"), every),
        "min_alphabetic_words": ratio(lines.total(lines.lettered_words), words),
        "min_stop_words": stop_words,
        "max_duplicate_paragraphs": lines.share(in_repeated_paragraph, lines.opens_paragraph),
        "max_duplicate_paragraph_characters": lines.share(in_repeated_paragraph, lines.lengths),
        "max_duplicate_lines": lines.share(lines.repeated, every),
        "max_duplicate_line_characters": lines.share(lines.repeated, lines.lengths),
    }
    for n in range(2, LONGEST_GRAM + 1):
        measures[f"max_top_{n}gram" if n <= LONGEST_TOP_GRAM else f"max_repeated_{n}grams"] = grams[n]
    return enforce("gopher", settings, measures)


def _in_repeated_paragraph(lines: Lines) -> Flags:
    firsts, paragraph = np.flatnonzero(lines.opens_paragraph), np.cumsum(lines.opens_paragraph) - 1
    place = (np.arange(len(paragraph)) - firsts[paragraph]).astype(np.uint64)
    hashes = np.add.reduceat(redraw(lines.hashes + place), firsts)
    return np.take(seen_before(hashes, lines.document[firsts]), paragraph)


@cache
def _stop_words() -> Hashes:
    return split_words(pa.array([_STOP_WORDS])).hashes


@kernel
def _count(data: Bytes, edges: Bounds, words: Hashes, bounds: Bounds, stop_words: Hashes) -> Values:
    """Count each document's hash signs, ellipses and different stop words."""
    counts = np.zeros((3, len(edges) - 1))
    for document in range(len(edges) - 1):
        text = data[edges[document] : edges[document + 1]]
        hashes = ellipses = dots = 0
        for at, byte in enumerate(text):
            hashes += byte == ord("#")
            dots = dots + 1 if byte == ord(".") else 0
            if dots == 3 or (byte == 0xE2 and text[at + 1] == 0x80 and text[at + 2] == 0xA6):
                ellipses, dots = ellipses + 1, 0
        counts[0, document], counts[1, document] = hashes, ellipses
        for stop_word in stop_words:
            for word in words[bounds[document] : bounds[document + 1]]:
                if word == stop_word:
                    counts[2, document] += 1
                    break
    return counts
