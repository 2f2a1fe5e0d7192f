"""Identifies languages with CLD2 or a fastText model."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import pyarrow as pa
import pycld2

from webtext.documents import utf8_of
from webtext.filters import fasttext_models
from webtext.filters.rejections import Rejections
from webtext.filters.settings import Language

ANY, UNKNOWN = "any", "und"
WITHOUT_SENTENCE_MARKS = ("bo", "dz", "lo", "th")  # of any kind that ends most paragraphs

# CLD2's own codes and other common ones, as ISO 639 has them today.
_STANDARD = {
    "fil": "tl",
    "iw": "he",
    "jw": "jv",
    "nb": "no",
    "un": UNKNOWN,
    "xx-Bugi": "bug",
    "xx-Goth": "got",
    "zh-Hant": "zh",
}
_CLD2_MIN_SHARE, _MODEL_MIN_PROBABILITY = 0.5, 0.65
_EXCERPTS, _EXCERPT_BYTES = 5, 250
_NONCHARACTERS = "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
_REFUSED_BY_CLD2 = re.compile(f"[\0-\x1f\x7f-\x9f\ufdd0-\ufdef{_NONCHARACTERS}]")


def standard_code(code: str) -> str:
    return _STANDARD.get(code.lower(), code.lower())


def cld2_codes() -> dict[str, str]:
    """Return the code of each language that CLD2 knows, by its English name."""
    detected = set(pycld2.DETECTED_LANGUAGES)
    return {name.lower(): _STANDARD.get(code, code) for name, code in pycld2.LANGUAGES if name in detected}


def identify(texts: pa.Array, wanted: Sequence[str], settings: Language) -> tuple[list[str], Rejections]:
    """Return each text's language, and reject those not in a wanted one. A model must be a local path by now."""
    if settings.model:
        labels, chances = fasttext_models.predict(settings.model, _samples(texts))
        found = [[(label or UNKNOWN, chance)] for label, chance in zip(labels, chances.tolist(), strict=True)]
        limit, codes = _MODEL_MIN_PROBABILITY, {code.lower() for code in wanted}
    else:
        found = [_detect(sample, best_effort=True) for sample in _samples(texts)]
        limit, codes = _CLD2_MIN_SHARE, set(map(standard_code, wanted))
    limit = limit if settings.min_score is None else settings.min_score
    languages: list[str] = []
    rejections: Rejections = {}
    for row, scores in enumerate(found):
        matches = [(code, score) for code, score in scores if ANY in codes or code.lower() in codes]
        languages.append((matches or scores)[0][0])
        if not matches:
            rejections[row] = "language", f"{scores[0][0]} ({scores[0][1]:.2f}), not {' or '.join(wanted)}"
        elif ANY not in codes and (score := round(sum(score for _, score in matches), 4)) < limit:
            rejections[row] = "language", f"score of {matches[0][0]}: {score:g} < {limit:g}"
    return languages, rejections


def guess(texts: pa.Array, fallback: str) -> list[str]:
    """Return each text's language where CLD2 is sure of it, for the rules that depend on the language."""
    codes = (_detect(sample, best_effort=False)[0][0] for sample in _samples(texts))
    return [fallback if code == UNKNOWN else code for code in codes]


def _samples(texts: pa.Array) -> Iterator[str]:
    """Take excerpts from all over each text, since an opening is often a menu, an abstract or a quotation."""
    data, offsets = utf8_of(texts)
    view = data.data
    for start, end in pairwise(offsets.tolist()):
        if end - start <= _EXCERPTS * _EXCERPT_BYTES:
            yield str(view[start:end], "utf-8")
        else:
            stride = (end - start) // _EXCERPTS
            places = range(start + (stride - _EXCERPT_BYTES) // 2, end, stride)[:_EXCERPTS]
            yield b" ".join([view[at : at + _EXCERPT_BYTES] for at in places]).decode(errors="ignore")


def _detect(sample: str, best_effort: bool) -> list[tuple[str, float]]:
    """Return up to three languages with their shares of the text."""
    try:
        details = pycld2.detect(sample, isPlainText=True, bestEffort=best_effort)[2]
    except pycld2.error:
        details = pycld2.detect(_REFUSED_BY_CLD2.sub(" ", sample), isPlainText=True, bestEffort=best_effort)[2]
    return [(_STANDARD.get(code, code), percent / 100) for _, code, percent, _ in details]
