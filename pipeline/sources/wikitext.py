"""Wikitext to plain text, in time that is linear in its length however broken it is.

Each pass removes one layer of markup. Text that later passes must leave alone is written as HTML entities, which the
last pass decodes.
"""

import html
import re

from webtext.pipeline.sources.wiki_sections import EXTERNAL, LINK, article_text
from webtext.pipeline.sources.wiki_templates import expand

MAX_NESTING = 40  # as in MediaWiki

_HIDDEN_TAGS = (
    "ref|references|gallery|timeline|imagemap|includeonly|score|graph|mapframe|maplink|templatedata|templatestyles|"
    "inputbox|categorytree|indicator|hiero|table|style|script"
)
_LITERAL_TAGS = "nowiki|pre|source|syntaxhighlight|math|chem|ce|poem"
_OPAQUE = re.compile(rf"<(?:!--|({_HIDDEN_TAGS}|{_LITERAL_TAGS})(?=[\s/>])[^<>]*+>)", re.IGNORECASE)
_CLOSERS = {name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in f"{_HIDDEN_TAGS}|{_LITERAL_TAGS}".split("|")}
_CLOSERS[""] = re.compile("-->")
_AS_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "[]{}|='<>*#:;!_-()\n"}

# Brackets with none inside are by far the most usual, and are taken in one step.
_BRACKETS = re.compile(r"(\[\[[^\[\]{}]*+]]|\{\{[^\[\]{}]*+}}|\[\[(?!\[)|]]|\{\{|}})")
_EXTERNAL_LINK = re.compile(r"\[(?:(?:https?:|ftp:)?//|mailto:)[^\s\[\]]*+ *+((?:[^\[\]\n]++|\[\[[^\[\]\n]*+]])*+)]")
_MEDIA = re.compile(r"\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|wav|mid|flac|mp3|pdf|djvu)$")
_LANGUAGE = re.compile(r"[a-z]{2,3}(?:-[a-z-]+)?|simple")
_CANONICAL_HIDDEN = frozenset({"file", "image", "category"})

_SCRIPT = re.compile(r"<(su[pb])(?: [^<>]*+)?>([^<>]{1,80})</su[pb]>", re.IGNORECASE)
_RAISED = str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻")
_BREAK = re.compile(r"</?(?:br|hr|li|dd|dt)(?=[\s/>])[^<>]*+>", re.IGNORECASE)
_BLOCK = re.compile(r"</?(?:p|blockquote)(?=[\s>])[^<>]*+>", re.IGNORECASE)
_TAG = re.compile(
    r"</?(?:abbr|bd[io]|big|caption|center|cite|code|data|del|dfn|div|[dou]l|em|font|h[1-6]|ins|kbd|mark|noinclude|"
    rf"onlyinclude|[bisqu]|r[bpt]|ruby|samp|section|small|span|strike|strong|su[bp]|t[dhrt]|time|var|wbr|{_HIDDEN_TAGS}|"
    rf"{_LITERAL_TAGS})(?=[\s/>])[^<>]*+>",
    re.IGNORECASE,
)
_EMPHASIS = re.compile("''+")
_SWITCH = re.compile(r"__[^\W\d_a-z]{2}[^\Wa-z]{1,30}?__")
_VARIANTS = re.compile(r"-\{(?:([A-Za-z])\|)?\s*+(?:[a-z]{2}(?:-\w+)?:([^{};]*+);?[^{}]*+|([^{}]*+))}-")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")


def plain_text(wikitext: str, title: str = "", hidden_links: frozenset[str] = frozenset()) -> str:
    """Return an article's headings, paragraphs and lists. `hidden_links` are the wiki's words for File and Category."""
    text = _resolve_opaque(wikitext.replace(LINK, "").replace(EXTERNAL, ""))
    text = _EXTERNAL_LINK.sub(rf"{EXTERNAL}\1", text)
    if "-{" in text:  # Chinese and Serbian spell some words once for each script
        text = _VARIANTS.sub(lambda match: "" if match[1] in ("H", "T") else match[2] or match[3] or "", text)
    text = _resolve_brackets(text, title, hidden_links | _CANONICAL_HIDDEN)
    text = _TAG.sub("", _BLOCK.sub("\n\n", _BREAK.sub("&#10;", _SCRIPT.sub(_script, text))))
    text = "\n".join([_without_emphasis(line) if "''" in line else line for line in _SWITCH.sub("", text).split("\n")])
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), article_text(text))
    return text.replace("\xa0", " ")


def _resolve_opaque(text: str) -> str:
    """Remove comments, references and the like, and protect the content of tags that is not wikitext."""
    pieces, position = [], 0
    never_closed = set()  # or each of many unclosed tags would search to the end
    while opening := _OPAQUE.search(text, position):
        pieces.append(text[position : opening.start()])
        name, position = (opening[1] or "").lower(), opening.end()
        if opening[0].endswith("/>") or name in never_closed:
            pieces.append("<span>" if name == "nowiki" else "")  # it parts quotes or brackets that must not pair up
        elif closing := _CLOSERS[name].search(text, position):
            pieces.append(_tag_text(name, text[position : closing.start()]))
            position = closing.end()
            if not name and pieces[-2].endswith("\n") and text.startswith("\n", position):
                position += 1  # a comment on a line of its own does not end the paragraph
        elif not name:
            return "".join(pieces)
        else:
            never_closed.add(name)
    return "".join([*pieces, text[position:]])


def _tag_text(name: str, content: str) -> str:
    if name == "poem":
        return "\n\n" + _resolve_opaque(content.strip()).replace("\n", "<br>") + "\n\n"
    if name in ("math", "chem", "ce"):
        formula = " ".join(content.split()).translate(_AS_ENTITIES)
        return f"${formula}$" if name == "math" and formula else formula
    if name in ("pre", "source", "syntaxhighlight") and "\n" in content:
        return "\n\n" + content.strip("\n").translate(_AS_ENTITIES).replace(" ", "&#32;") + "\n\n"
    return content.translate(_AS_ENTITIES) if name in _LITERAL_TAGS.split("|") else ""


def _resolve_brackets(text: str, title: str, hidden_links: frozenset[str]) -> str:
    """Replace links and templates by their text, inner ones first. A bracket without a partner is left out."""
    pieces: list[str] = []
    opened: list[tuple[str, int]] = []  # each open bracket, and where its content begins in `pieces`
    tokens = iter(_BRACKETS.split(text))
    pieces.append(next(tokens))
    for token, following in zip(tokens, tokens, strict=True):
        content, kind = token[2:-2], "[[" if token[0] in "[]" else "{{"
        if token == kind:
            if len(opened) < MAX_NESTING:
                opened.append((kind, len(pieces)))
            pieces.append(following)
            continue
        if token == "}}":
            while opened and opened[-1][0] != kind:
                opened.pop()
        if len(token) == 2 and opened and opened[-1][0] == kind:
            start = opened.pop()[1]
            content = "".join(pieces[start:])
            del pieces[start:]
        shown = _link_text(content, hidden_links) if kind == "[[" else expand(content, title)
        # An enclosing template must not take these for its own separators.
        pieces += shown.replace("|", "&#124;").replace("=", "&#61;") if opened else shown, following
    return "".join(pieces)


def _link_text(content: str, hidden_links: frozenset[str]) -> str:
    target, bar, label = content.partition("|")
    prefix, colon, name = target.strip().partition(":")
    if colon and prefix:
        is_translation = not bar and _LANGUAGE.fullmatch(prefix)
        if is_translation or prefix.strip().casefold() in hidden_links or _MEDIA.search(name.lower()):
            return ""
    return f"{LINK}{label or target.strip().lstrip(':')}{LINK}" if content else ""


def _script(match: re.Match[str]) -> str:
    """Keep 10<sup>6</sup> from reading as 106."""
    text = match[2].replace("&minus;", "−")
    if match[1].lower() == "sub" or text in ("st", "nd", "rd", "th", "e", "er", "re"):
        return text
    if not text.strip("0123456789+-−"):
        return text.translate(_RAISED)
    return f"^{text}" if len(text) == 1 else f"^({text})"


def _without_emphasis(line: str) -> str:
    """In `''Iliad'''s` and `l'''amour''` one of the three quotes is an apostrophe, as the odd counts show."""
    runs = _EMPHASIS.findall(line)
    if "'''" in runs and (runs.count("''") + runs.count("'''''")) % 2 and (runs.count("'''") + runs.count("'''''")) % 2:
        line = re.sub(r"(?<=[^\s'])'''(?=[^\W_]|\x01)", "&#39;''", line, count=1)
    return _EMPHASIS.sub(lambda run: "'" if len(run[0]) in (4, 6) else "", line)
