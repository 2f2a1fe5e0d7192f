"""What each code point does to a word: its kind, and its step in the word's hash."""

import re
import unicodedata

UNSEEN, SEPARATOR, SILENT, MARK, UNSPACED, LETTER, DIGIT = range(7)

_MULTIPLIER = 0x9E3779B97F4A7C15
_APOSTROPHES = "'`´‘’‛′ʹʻʼ＇｀"
# Accents of the Latin, Greek and Cyrillic alphabets, and variation selectors.
_ACCENTS = re.compile("[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\ufe00-\ufe0f\U000e0100-\U000e01ef]")
# Thai, Lao, Tibetan, Burmese, Khmer and Tai; kana, Chinese and Yi.
_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf"
    "\u3005-\u312f\u31f0-\u31ff\u3400-\ua4cf\U00020000-\U0003ffff]"
)
# Thai and Lao AM decompose into a mark and this vowel, so both forms give one cluster only if it joins too.
_JOINING_VOWELS = "\u0e32\u0eb2"


def describe(character: str) -> tuple[int, int, int]:
    """Return a character's kind, and the factor and term that take a word's hash past it.

    The hash is a polynomial over the folded text, so one step can stand for several characters: ß for ss, ﬁ for fi.
    """
    folded = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold()))
    if character in _APOSTROPHES or unicodedata.category(character) == "Cf":
        return SILENT, 1, 0
    factor, term = 1, 0
    for part in folded:
        if unicodedata.combining(part):  # added without a shift, since normal forms reorder such marks
            term += pow(_MULTIPLIER, ord(part), 2**64)
        else:
            factor, term = factor * _MULTIPLIER, term * _MULTIPLIER + ord(part)
    return _kind(folded), factor % 2**64, term % 2**64


def _kind(folded: str) -> int:
    if not folded or folded[0] in _JOINING_VOWELS:
        return MARK
    match unicodedata.category(folded[0])[0]:
        case "M":
            return MARK
        case "L":
            return UNSPACED if _UNSPACED.match(folded) else LETTER
        case "N":
            return DIGIT
    return SEPARATOR
