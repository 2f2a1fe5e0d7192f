"""The line structure of wikitext: headings, paragraphs, lists and tables, and the appendices after them."""

import re
from dataclasses import dataclass, field

# XML cannot hold these characters, so they can mark where links were: around a wiki link, and before an external one.
LINK, EXTERNAL = "\x01", "\x02"

_APPENDIX_TITLES = """
    see also, references, reference, external links, external link, further reading, notes, footnotes, endnotes,
    citations, sources, bibliography, works cited, notes and references, references and notes, explanatory notes,
    general references, general and cited references, cited sources, related pages, other websites,
    siehe auch, weblinks, einzelnachweise, literatur, anmerkungen, quellen, fußnoten,
    voir aussi, notes et références, références, liens externes, articles connexes, bibliographie, annexes,
    véase también, referencias, enlaces externos, bibliografía, notas, ver também, referências, ligações externas,
    voci correlate, note, collegamenti esterni, altri progetti, bibliografia, vegeu també, referències,
    enllaços externs, zie ook, externe links, externe link, bronnen, referenties, se även, referenser, källor,
    externa länkar,
    se også, referanser, referencer, eksterne lenker, eksterne henvisninger, katso myös, lähteet, aiheesta muualla,
    zobacz też, przypisy, linki zewnętrzne, odkazy, externí odkazy, související články, jegyzetek, források,
    további információk, vezi și, legături externe, ayrıca bakınız, kaynakça, dış bağlantılar,
    см. также, примечания, ссылки, литература, источники, див. також, примітки, посилання, джерела, література,
    вижте също, източници, външни препратки, бележки, види још, референце, спољашње везе,
    δείτε επίσης, παραπομπές, εξωτερικοί σύνδεσμοι, ראו גם, הערות שוליים, קישורים חיצוניים, לקריאה נוספת,
    انظر أيضًا, انظر أيضا, مراجع, المراجع, وصلات خارجية, جستارهای وابسته, منابع, پیوند به بیرون,
    इन्हें भी देखें, सन्दर्भ, बाहरी कड़ियाँ, lihat pula, referensi, pranala luar, xem thêm, tham khảo, liên kết ngoài,
    ดูเพิ่ม, อ้างอิง, แหล่งข้อมูลอื่น, 関連項目, 脚注, 出典, 参考文献, 外部リンク, 같이 보기, 각주, 외부 링크,
    参见, 參見, 參考文獻, 参考资料, 參考資料, 注释, 註釋, 外部链接, 外部連結
"""
_APPENDICES = frozenset(title.strip() for title in _APPENDIX_TITLES.split(","))
_POINTER = re.compile(rf"{EXTERNAL}|ISBN|https?://")
_BARE_LINK = re.compile(rf"{LINK}[^{LINK}]*{LINK}\W*")

# What is left of a sentence when a pronunciation, a citation or the like is taken out of it.
_HOLES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"  +", " "),
        (r"^ ?[.,;] (?!\.)", ""),
        (r"([(（]) ?(?:(?:[,;:，；、]|or(?= ?[,;)])) ?)++|([(（]) ", r"\1\2"),
        (r"([,;])(?: ?[,;])+", r"\1"),
        (r"[ ,;][ ,;]?\)", ")"),
        (r" \(\)|（）", ""),
        (r" ([,.])(?![\w.])(?! \.)", r"\1"),
    )
]
_MAY_HAVE_HOLE = re.compile(r"[ (（,;][ ,;:.)），；、](?<![,;] )|\(or")


@dataclass
class _Section:
    level: int
    title: str
    lines: list[tuple[bool, str]] = field(default_factory=list)  # with True for an item of a list


def article_text(text: str) -> str:
    """Lay out wikitext whose inline markup is gone, leaving out tables and headings with nothing under them."""
    blocks: list[str] = []
    headings: list[_Section] = []  # those that wait for some content
    for section in _without_appendices(_sections(text)):
        headings = [*(outer for outer in headings if outer.level < section.level), section]
        if body := _body(section.lines):
            blocks += [*(heading.title for heading in headings if heading.title), body]
            headings = []
    return "\n\n".join(blocks)


def _sections(text: str) -> list[_Section]:
    sections = [_Section(7, "")]
    tables = 0
    for line in text.split("\n"):
        line = line.strip(" \t\r")
        first = line[:1]
        if first == "=" and line.endswith("=") and (not tables or line[2:3] != "="):
            # A table that a template closes would otherwise never end.
            tables, level = 0, min(len(line) - len(line.lstrip("=")), len(line) - len(line.rstrip("=")), 6)
            sections.append(_Section(level, _tidy(line.strip("="))))
        elif line.lstrip(": ").startswith("{|"):
            tables += not line.endswith("|}")
            sections[-1].lines.append((False, ""))
        elif tables:
            tables -= line.startswith("|}") or line.endswith("|}")
        elif first in ("|", "!") or line.startswith("----"):  # rows of a table that a template opens
            sections[-1].lines.append((False, ""))
        else:
            sections[-1].lines.append((bool(first) and first in "*#:;", line))
    return sections


def _without_appendices(sections: list[_Section]) -> list[_Section]:
    """Know an appendix by its title, or in other languages by its place at the end and its links."""
    groups = [[sections[0]]]
    for section in sections[1:]:
        if len(groups) > 1 and section.level > groups[-1][0].level:
            groups[-1].append(section)
        else:
            groups.append([section])
    named = [group[0].title.casefold().rstrip(":") in _APPENDICES for group in groups]
    kept: list[list[_Section]] = []
    see_also_may_follow = False
    for group, is_named in zip(reversed(groups[1:]), reversed(named[1:]), strict=True):
        lines = [(is_item, line) for section in group for is_item, line in section.lines if line.strip("*#:; ")]
        items = [line.lstrip("*#:; ") for is_item, line in lines if is_item]
        has_prose = any(len(line) > 200 for is_item, line in lines if not is_item)
        if is_named and not (kept and has_prose):  # "Sources" and "Literature" can also be an article's subject
            continue
        if not kept and not has_prose and 2 * sum(bool(_POINTER.search(line)) for _, line in lines) >= len(lines):
            see_also_may_follow = not any(named)
        elif not kept and see_also_may_follow and len(lines) == len(items) and all(map(_BARE_LINK.fullmatch, items)):
            see_also_may_follow = False
        else:
            kept.append(group)
    return [sections[0], *(section for group in reversed(kept) for section in group)]


def _body(lines: list[tuple[bool, str]]) -> str:
    pieces: list[str] = []
    previous = None  # whether the last line was an item, or None after a blank line
    for is_item, line in lines:
        text = line.lstrip("*#:; ") if is_item else line
        bullet = "- " if is_item and line[: -len(text)].strip(":; ") else ""
        if not (text := _tidy(text)) or not any(map(str.isalnum, text)):
            previous = previous if is_item else None
            continue
        pieces += "\n\n" if previous is None else "\n" if is_item or previous else " ", bullet + text
        previous = is_item
    return "".join(pieces[1:])


def _tidy(line: str) -> str:
    line = line.replace(LINK, "").replace(EXTERNAL, "").replace("&nbsp;", " ").replace("\t", " ")
    if "&#10;" in line:
        line = "&#10;".join([part.strip() for part in line.split("&#10;")]).removeprefix("&#10;").removesuffix("&#10;")
    if line.startswith((". ", ", ", "; ")) or _MAY_HAVE_HOLE.search(line):
        for pattern, replacement in _HOLES:
            line = pattern.sub(replacement, line)
    return line.strip()
