"""Makes a book's file read like a book: no Project Gutenberg wrapping, no hard line breaks, no mojibake."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

_MARGIN = 60_000  # characters at each end of a book in which Gutenberg's own text can stand
_FRONT = 3000  # characters after the header in which its editors' notes can stand
_FLAGS = re.IGNORECASE | re.MULTILINE
_START = re.compile(
    r"^[ \t]*\*{3}[ \t]?START OF TH(?:E|IS) (?:COPYRIGHTED )?PROJECT GUTENBERG(?:[^*]{0,400}\*{3})?.*", _FLAGS
)
_OLD_START = re.compile(r"^[ \t]*\*+ ?END\W{1,3}THE SMALL PRINT.*", _FLAGS)
_END = re.compile(
    r"^[ \t*]{0,20}(?:(?:THE )?END OF (?:TH(?:E|IS) )?(?:COPYRIGHTED )?PROJECT GUTENBERG"
    r"|Ende dieses Proje[ck]t Gutenberg|Fin (?:de|du) (?:ce )?Proje(?:c?t) Gutenberg|START: FULL LICENSE"
    r"|START\W+THE SMALL PRINT)",
    _FLAGS,
)
_CREDIT = re.compile(
    r"\A\W*(?:(?:produced|prepared|transcribed|scanned|digiti[sz]ed|proofread|typed)(?: and \w+)? (?:by|from)\b"
    r"|credits:)|project\s+gutenberg|gutenberg\.(?:org|net)|pgdp\.net|distributed\s+proofread"
    r"|\be-?(?:text|book)\b|\bhtml\s+version|anonymous\s+volunteer|david\s+widger|archive\.org",
    re.IGNORECASE,
)
_NOTE = re.compile(r"Project\s+Gutenberg|gutenberg\.(?:org|net)|pgdp\.net")
_PARAGRAPH = re.compile(r"(?:^[^\S\n]*+\S.*+\n?)++", re.MULTILINE)
_DECLARED = re.compile(
    rb"^Character set encoding: *(?:ISO[- ]?(?:8859-1|Latin-1)|Latin-?1|(?:CP|Windows)-?1252)\b", _FLAGS
)

# UTF-8's lead and continuation bytes as Windows-1252 or Latin-1 show them, then the usual signs of other code pages.
_MOJIBAKE = re.compile("[Â-ô][\x80-¿ŒœŠšŸŽžƒˆ˜–—‘-„†-•…‰‹›€™]|‚Ä|√[^\0-\x7f]|вЂ|ΓÇ|├[^─ ]")

_COLUMNS = re.compile(r"\S {3,}\S.*\S {3,}\S|[^\s.!?:;\"'”’)_] {3,}\S|\t\S|\||\.{5}|(?:\. ){5}|[-=_+*]{6}")
_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)]|[IVXLC]+\.|(?:CHAPTER|Chapter) \w+\.?) ")
_UNSPACED = re.compile("[\u2e80-\u9fff\uff00-\uffef]")
_OPENERS = " \t\"'“‘_([«"
_MAX_WRAP = 110
_MIN_WRAP = 36


def decode_book(content: bytes) -> str:
    """Older Gutenberg files are Latin-1, and say so in their header."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        if not _DECLARED.search(content, 0, _MARGIN):
            raise
        return content.decode("cp1252")


def clean_book(text: str) -> str:
    text = _mend(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    front, text = _without_gutenberg(text)
    text = front + text  # only now, so that one copy fewer of a long book is alive
    return _unwrap(text)


def _mend(text: str) -> str:
    """Give ftfy only the lines that could need it, since it is slow. It leaves those that only look suspect."""
    if text.isascii() or not _MOJIBAKE.search(text):
        return text
    import ftfy

    return "\n".join(ftfy.fix_encoding(line) if _MOJIBAKE.search(line) else line for line in text.split("\n"))


def _without_gutenberg(text: str) -> tuple[str, str]:
    """Return the opening paragraphs without the producers' notes, and the rest without the licence."""
    start = _START.search(text, 0, _MARGIN)
    if not start and (start := _OLD_START.search(text, 0, _MARGIN)):
        # Some old files have their small print after the book.
        ends = (end for end in _END.finditer(text, 0, start.start()) if "SMALL PRINT" not in end[0].upper())
        start = None if any(ends) else start
    position = start.end() if start else 0  # places rather than slices, since a copy can take 4 bytes a character
    end = _END.search(text, max(position, len(text) - _MARGIN))
    stop = end.start() if end else len(text)
    while start and (first := _PARAGRAPH.search(text, position, min(position + _FRONT, stop))):
        if len(first[0]) > 800 or not _CREDIT.search(first[0]):
            break
        position = first.end()
    *front, unfinished = (opening := text[position : min(position + _FRONT, stop)]).split("\n\n")
    kept = "".join(f"{paragraph}\n\n" for paragraph in front if not (start and _NOTE.search(paragraph)))
    return kept, text[position + len(opening) - len(unfinished) : stop]


def _unwrap(text: str) -> str:
    """Join the lines that were broken only because the next word did not fit."""
    measure = _columns if _UNSPACED.search(text, 0, _MARGIN) else len
    stride = 1 + len(text) // 2_000_000
    widths = sorted(measure(line) for lines in islice(_paragraphs(text), 0, None, stride) for line in lines[:-1])
    width = widths[len(widths) * 9 // 10] if widths else 0
    is_wrapped = _MIN_WRAP <= width <= _MAX_WRAP
    return "\n\n".join(_join(lines, width, measure) if is_wrapped else "\n".join(lines) for lines in _paragraphs(text))


def _paragraphs(text: str) -> Iterator[list[str]]:
    return (list(map(str.rstrip, found[0].removesuffix("\n").split("\n"))) for found in _PARAGRAPH.finditer(text))


def _columns(line: str) -> int:
    return len(line) + len(_UNSPACED.findall(line))


def _join(lines: list[str], width: int, measure: Callable[[str], int]) -> str:
    if len(lines) == 1:
        return lines[0].lstrip()
    texts = [line.lstrip() for line in lines]
    initials = [text.lstrip(_OPENERS)[:1] for text in texts[1:]]
    lower, upper = sum(map(str.islower, initials)), sum(map(str.isupper, initials))
    # The column that each line would have reached with the next word on it.
    reaches = [
        measure(line) + 1 + measure(text.partition(" ")[0][:20]) for line, text in zip(lines, texts[1:], strict=False)
    ]
    longest = max(map(measure, lines))
    if lower > upper and len(lines) > 2 and longest >= 0.7 * width:
        width = min(width, longest)  # a quotation can be set narrower than the book
    full = [reach > 0.88 * width for reach in reaches]
    if not lower and _is_verse(lines, upper, full):
        return "\n".join(lines)
    tabular = [_is_tabular(text) for text in texts]
    if 2 * sum(tabular) > len(lines) or not any(full):
        return "\n".join(lines)
    mostly_full = 2 * sum(full) > len(full)
    pieces = [texts[0]]
    for number, (before, text) in enumerate(pairwise(texts)):
        continues = initials[number].islower()
        indents = len(lines[number]) - len(before), len(lines[number + 1]) - len(text)
        starts_anew = not continues and (
            (_ITEM.match(text) and _ITEM.match(texts[0])) or _opens_paragraph(before, *indents)
        )
        if starts_anew or not (full[number] or (continues and mostly_full)):
            pieces += "\n", lines[number + 1]
        else:
            pieces += _glue(before, text), text
    return "".join(pieces)


def _is_verse(lines: list[str], capitals: int, full: list[bool]) -> bool:
    """Every line opens with a capital. In prose that happens by chance, but then for a few lines, all of them full."""
    return capitals > 0 and (capitals > 3 or not all(full) or (capitals > 1 and all(line[0] == " " for line in lines)))


def _is_tabular(text: str) -> bool:
    return (
        "   " in text or "|" in text or "\t" in text or ". . " in text or "...." in text or "-----" in text
    ) and bool(_COLUMNS.search(text, 0, 200))


def _opens_paragraph(before: str, indent_before: int, indent: int) -> bool:
    """Some books mark a paragraph with an indent alone."""
    return indent > indent_before + 1 and before[-1] in ".!?\"'”’。！？」"


def _glue(before: str, after: str) -> str:
    if before[-1] in "-—":
        return " " if before.rstrip("-—")[-1:] in ("", " ") else ""
    return "" if (before[-1] >= "\u2e80" and _UNSPACED.match(before[-1])) or _UNSPACED.match(after) else " "
