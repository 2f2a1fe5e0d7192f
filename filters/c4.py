"""The rules of C4 (Raffel et al. 2020) as FineWeb applies them: remove lines, then judge what is left."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.filters.language import WITHOUT_SENTENCE_MARKS
from webtext.filters.lines import CLOSING_MARKS, SENTENCE_MARKS, Lines
from webtext.filters.rejections import Flags, Rejections, Values, enforce, flagged
from webtext.filters.settings import C4
from webtext.filters.strings import matching, replace_rows

# A number in brackets counts only after punctuation, which leaves `items[0]` and `x = [1]` alone.
_CITATIONS = r"([.,;!?”。])(?:\[\d{1,3}\])+|\[edit\]|\[citation needed\]"
# Arabic joins whole sentences with commas of either shape, and Chinese leaves no space between them.
_SENTENCE_BREAK = (
    rf"[{SENTENCE_MARKS}،][{CLOSING_MARKS}]*[\s\pZ]|\p{{Arabic}}\pM* ?[,،؛] ?\pL|[。！？]+[^。！？{CLOSING_MARKS}\s]"
)
_CODE_BRACKET = r"[{] *(?:[^ \p{Arabic}]|$)"  # Arabic sets quotations from the Quran in curly brackets


def without_citations(texts: pa.Array) -> pa.Array:
    suspects = matching(texts, r"\[(?:\d+|edit|citation needed)\]")
    return replace_rows(texts, suspects, pc.replace_substring_regex(texts.filter(suspects), _CITATIONS, r"\1"))


def c4_verdicts(lines: Lines, languages: list[str], settings: C4) -> tuple[Flags, Rejections]:
    """Return the lines that stay, and the documents that do not."""
    unmarked = np.isin(languages, WITHOUT_SENTENCE_MARKS)
    kept = (lines.words >= settings.min_line_words) | _is_code(lines)
    kept &= (lines.longest_word <= settings.max_word_length) | (lines.unspaced > 0)
    if settings.require_end_punctuation:
        kept &= unmarked[lines.document] | (lines.punctuated & ~lines.end_with(r"\.\.\.|…"))

    # One pass over all lines finds the few that each rule then looks at.
    unwanted = [_literal(phrase) for phrase in settings.remove_lines_with]
    suspects = np.flatnonzero(kept & matching(lines.texts, "(?i)" + "|".join([*unwanted, "lorem ipsum", "[{]"])))

    def holding(pattern: str) -> Flags:
        flags = np.zeros(len(kept), np.bool_)
        flags[suspects] = matching(lines.texts.take(suspects), f"(?i){pattern}")
        return flags

    if unwanted:
        kept &= ~holding("|".join(unwanted))
    sentences = np.where(unmarked, np.nan, _sentences(lines, kept, settings.min_sentences))
    rejections = enforce("c4", settings, {"min_sentences": sentences})
    if settings.drop_curly_bracket:
        rejections |= flagged(lines.total(kept & holding(_CODE_BRACKET)) > 0, "c4_curly_bracket", "holds a {")
    if settings.drop_lorem_ipsum:
        rejections |= flagged(lines.total(holding("lorem ipsum")) > 0, "c4_lorem_ipsum", "holds lorem ipsum")
    return kept, rejections


def _is_code(lines: Lines) -> Flags:
    """Mark the paragraphs with an indented line that is no list item. Without its short lines, code is broken."""
    paragraph = np.cumsum(lines.opens_paragraph)
    return np.bincount(paragraph, lines.indented & (lines.markup == 0))[paragraph] > 0


def _sentences(lines: Lines, kept: Flags, enough: int) -> Values:
    """Each line is at least one sentence, so only documents with few lines need a closer count."""
    counts = kept.astype(np.int32)
    doubtful = kept & (lines.total(kept) < enough)[lines.document]
    counts[doubtful] += pc.count_substring_regex(lines.texts.filter(doubtful), _SENTENCE_BREAK).to_numpy()
    return lines.total(counts)


def _literal(phrase: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in phrase)
