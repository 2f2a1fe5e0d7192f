"""Turns benchmark examples into the n-grams that give them away."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, permutations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.filters.spans import Grams, Readings, reading_grams, spell

OVERLAP_WORDS = 8  # GPT-2's measure
MAX_PAIRED_TEXTS = 8

# An n-gram of a passage, and how far into it. The hash is odd for an 8-gram, which is only counted.
ENTRIES = pa.schema([("hash", pa.uint64()), ("passage", pa.uint32()), ("start", pa.uint32())])
# A text of an example, or several read together.
PASSAGES = pa.schema([("example", pa.uint32()), ("length", pa.uint32())])

_LABEL = re.compile(r"\s*\w+:\s")  # "Question: ", which a harness adds and the web page lacks
_UNKNOWN_WORD = "<unk>"  # of WikiText and the Penn Treebank, which HTML takes for a tag


class Example(NamedTuple):
    """The texts of a benchmark's row, and the field of each. The items of a list share a field."""

    fields: Sequence[str]
    texts: Sequence[str]

    @property
    def size(self) -> int:
        return len("".join(self.texts).encode())


class ExampleGrams(NamedTuple):
    entries: pa.Table
    passages: pa.Table
    ngrams: int
    too_short: int


def example_grams(
    examples: Sequence[Example], first_example: int, first_passage: int, ngram: int, min_words: int
) -> ExampleGrams:
    """Return the index entries of some examples, numbering examples and passages on from the given ones."""
    texts = [text for example in examples for text in example.texts]
    counts = np.array([len(example.texts) for example in examples])
    text_examples = np.repeat(np.arange(len(examples)), counts)
    respelled = [(number, other) for number, text in enumerate(texts) for other in _other_spellings(text, ngram)]
    spelling = spell(pa.array(texts + [other for _, other in respelled], pa.large_string()))

    # Each text alone comes first, then its other spellings, then the readings of several texts.
    orders = [_orders(tuple(example.fields), _longest(example.texts)) for example in examples]
    alone = len(texts) + len(respelled)
    order_examples = np.repeat(np.arange(len(examples)), [len(each) for each in orders])
    sizes = np.fromiter(map(len, chain.from_iterable(orders)), np.int64)
    members = np.fromiter(chain.from_iterable(chain.from_iterable(orders)), np.int64)
    members += np.repeat((counts.cumsum() - counts)[order_examples], sizes)
    readings = Readings(np.r_[np.arange(alone + 1), alone + sizes.cumsum()], np.r_[np.arange(alone), members])
    owners = np.r_[text_examples, text_examples[[number for number, _ in respelled]], order_examples]

    grams = reading_grams(spelling, readings, ngram, min_words)
    as_given = Readings(readings.bounds[: len(texts) + 1], readings.members[: len(texts)])
    overlap = reading_grams(spelling, as_given, OVERLAP_WORDS, OVERLAP_WORDS)
    return ExampleGrams(
        entries=pa.concat_tables([_entries(grams, first_passage, 0), _entries(overlap, first_passage, 1)]),
        passages=pa.table([owners + first_example, grams.lengths], PASSAGES.names).cast(PASSAGES),
        ngrams=len(grams.hashes),
        too_short=len(examples) - len(np.unique(owners[np.diff(grams.bounds) > 0])),
    )


def _entries(grams: Grams, first_passage: int, last_bit: int) -> pa.Table:
    passages = np.arange(first_passage, first_passage + len(grams.lengths), dtype=np.uint32)
    columns = [grams.hashes | np.uint64(last_bit), np.repeat(passages, np.diff(grams.bounds)), grams.starts]
    return pa.table(columns, schema=ENTRIES)


def _other_spellings(text: str, ngram: int) -> list[str]:
    others = []
    # Without them, a text that is largely unknown words becomes a stock phrase such as "1, 2, 3, 4".
    if _UNKNOWN_WORD in text and 4 * text.count(_UNKNOWN_WORD) < text.count(" "):
        others.append(text.replace(_UNKNOWN_WORD, " "))
    if (label := _LABEL.match(text)) and len(text.split(None, ngram)) <= ngram:
        others.append(text[label.end() :])
    return others


def _longest(texts: Sequence[str]) -> Sequence[int]:
    if len(texts) <= MAX_PAIRED_TEXTS:
        return range(len(texts))
    return tuple(sorted(sorted(range(len(texts)), key=lambda number: -len(texts[number]))[:MAX_PAIRED_TEXTS]))


@lru_cache(1024)
def _orders(fields: tuple[str, ...], paired: Sequence[int]) -> list[tuple[int, ...]]:
    """List the orders in which a page may run an example's texts together.

    Files name their fields in any order, so these are any two texts of different fields, such as a question and one
    choice, and all texts with the fields forwards and backwards.
    """
    place = {field: number for number, field in enumerate(dict.fromkeys(fields))}
    forwards = range(len(fields))
    backwards = sorted(forwards, key=lambda number: -place[fields[number]])
    pairs = [(one, other) for one, other in permutations(paired, 2) if fields[one] != fields[other]]
    return list(dict.fromkeys([*pairs, tuple(forwards), tuple(backwards)])) if len(fields) > 1 else []
