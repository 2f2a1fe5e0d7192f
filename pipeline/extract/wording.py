"""Reads the text of blocks: their words as hashes, their punctuation, and what they share with the page's title."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.tree import Array

VOCABULARY = 1 << 20  # slots for the weights of hashed words, and as many for names

_MAX_WORDS = 64  # a block's start tells what it is
_PAIR_SLOTS = 8192


class _Ending(IntEnum):
    DIGIT = 0
    LETTER = 1
    SIGN = 2
    COLON = 3
    ELLIPSIS = 4
    QUOTE = 5
    STOP = 6


class Wording(NamedTuple):
    words: Array  # hashes of each block's first words and signs
    ends: Array  # where each block's words end
    digests: Array  # a hash of each block's text
    features: Array


def read_wording(text: Array, blocks: Array, title: str, description: str) -> Wording:
    words, ends, digests, counts = _read_words(text, blocks["start"].copy(), blocks["end"].copy())
    hints = np.frombuffer(bytearray((title + description).encode()), np.uint8)
    bounds = np.array([0, len(title.encode()), len(hints)], np.int32)
    hint_words, hint_ends, _, _ = _read_words(hints, bounds[:2], bounds[1:])
    return Wording(words, ends, digests, np.concatenate((counts, _overlaps(words, ends, hint_words, hint_ends))))


@kernel
def weigh(hashes: Array, ends: Array, weights: Array) -> Array:
    """Score each bag of hashes by its weights."""
    scores = np.empty(len(ends), np.float32)
    start = 0
    for bag, end in enumerate(ends):
        total = 0
        for index in range(start, end):
            total += weights[hashes[index] & (VOCABULARY - 1)]
        scores[bag] = total / np.sqrt(end - start + 1.0)
        start = end
    return scores


@kernel
def _ending(code: int, before: int) -> _Ending:
    if code in (ord("."), ord("!"), ord("?"), ord("。"), ord("！"), ord("？"), ord("।")):
        return _Ending.ELLIPSIS if before == code else _Ending.STOP
    if code in (ord('"'), ord(")"), ord("”"), ord("“"), ord("」")):
        return _Ending.QUOTE
    if code >= 0x80:
        return _Ending.ELLIPSIS if code == ord("…") else _Ending.LETTER
    return _Ending.DIGIT if ord("0") <= code <= ord("9") else _Ending.COLON if code == ord(":") else _Ending.SIGN


@kernel
def _read_words(text: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
    words, word_ends = np.empty(len(text) + len(starts), np.int32), np.empty(len(starts), np.int32)
    digests, counts = np.empty(len(starts), np.int64), np.empty((8, len(starts)), np.float32)
    count = 0
    for block in range(len(starts)):
        start, end, first = starts[block], ends[block], count
        word = digest = capitals = digits = stops = commas = lines = label = 0
        ending = _Ending.LETTER
        for at in range(start, end + 1):
            byte = text[at] if at < end else ord(" ")
            digest = (digest ^ byte) * 0x100000001B3
            if ord("a") <= byte | 32 <= ord("z") or byte >= 0x80:
                capitals += byte < ord("a")
                word = (word * 0x2F0B4C47 + (byte | 32 if byte < 0x80 else byte)) & 0x7FFFFFFF
                ending = _Ending.LETTER
                if byte >= 0x80 and at >= start + 2 and text[at - 2] >= 0xE0:
                    code = (text[at - 2] & 15) << 12 | (text[at - 1] & 63) << 6 | byte & 63
                    ending = _ending(code, 0)
                    stops += ending == _Ending.STOP and code != ord("।")
                    commas += code == ord("、") or code == ord("，")
                continue
            if word and count < first + _MAX_WORDS:
                words[count] = word ^ word >> 15
                count += 1
            word = 0
            if byte <= ord(" "):
                lines += byte == ord("\n")
                stops += ending == _Ending.STOP
                label = at - start if ending == _Ending.COLON and not label else label
                continue
            previous, ending = ending, _ending(byte, text[max(at - 1, 0)])
            digits += ending == _Ending.DIGIT
            commas += byte == ord(",")
            if count < first + _MAX_WORDS and not previous == ending == _Ending.DIGIT:
                words[count] = 0 if ending == _Ending.DIGIT else byte
                count += 1
        if count > first:  # "Share" or "Read" means more as the first word
            words[count] = words[first] ^ 0x5A5A5
            count += 1
        word_ends[block], digests[block] = count, digest
        for row, amount in enumerate((capitals, digits, commas, stops)):
            counts[row, block] = amount / max(end - start, 1)
        counts[4, block], counts[5, block], counts[6, block], counts[7, block] = stops, lines, label, ending.value
    return words[:count], word_ends, digests, counts


@kernel
def _overlaps(words: Array, ends: Array, hint_words: Array, hint_ends: Array) -> Array:
    """Return the share of each block's word pairs that the title has, and the description, and the reverse."""
    seen = np.zeros(_PAIR_SLOTS, np.uint8)
    for index in range(1, len(hint_words)):
        seen[(hint_words[index - 1] * 31 + hint_words[index]) % _PAIR_SLOTS] |= 1 if index < hint_ends[0] else 2
    out = np.empty((4, len(ends)), np.float32)
    start = 0
    for block, end in enumerate(ends):
        in_title = in_description = 0
        for index in range(start + 1, end):
            found = seen[(words[index - 1] * 31 + words[index]) % _PAIR_SLOTS]
            in_title += found & 1
            in_description += found >> 1
        out[0, block], out[1, block] = in_title / (end - start + 1), in_description / (end - start + 1)
        out[2, block] = in_title / (hint_ends[0] + 1)
        out[3, block] = in_description / (hint_ends[1] - hint_ends[0] + 1)
        start = end
    return out
