"""Turns a page's bytes into its main text."""

import re
import warnings
from dataclasses import dataclass
from typing import cast

import numpy as np
import turbohtml

from webtext.filters.wikipedia import has_tagline
from webtext.pipeline.extract import fast
from webtext.pipeline.extract.outline import Outline, outline
from webtext.pipeline.extract.tree import MAX_DEPTH, read_tree

CODE = ("pipeline/extract/*", "filters/wikipedia.py")
LIBRARIES = ("turbohtml", "trafilatura")

MAX_PAGE_BYTES = 10_000_000
MAX_TAGS = 200_000

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE | re.ASCII)
# The reader of the tree relies on these being gone: the text of some is serialised without escapes.
_NEVER_TEXT = """head, title, script, style, template, svg, iframe, noembed, noframes, select, textarea, datalist,
    dialog, video, audio, canvas, rt, rp, annotation, annotation-xml"""


class PageRefused(Exception):
    """The page is past a limit. `reason` and `detail` go into its row of `dropped/`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True, slots=True)
class Extracted:
    text: str  # empty when the page has no main text
    metas: list[tuple[str, str]]  # name and content of each <meta>
    wikipedia_tagline: bool


def extract_page(html: bytes, content_type: str | None, extractor: str) -> Extracted:
    """Return a page's main text, or raise PageRefused. `content_type` is the HTTP header's value."""
    document = parse(html, content_type)
    whole = document.html if extractor == "trafilatura" else None
    page, metas = read_page(document)
    text = _trafilatura_text(whole) if whole else fast.main_text(page, fast.shipped_model())
    return Extracted(text, metas, has_tagline(page.text.tobytes()))


def warm_up(extractor: str) -> None:
    """Load the extractor's code and model."""
    extract_page(b"<p>A page.</p>", None, extractor)


def parse(html: bytes, content_type: str | None = None) -> turbohtml.Document:
    if len(html) > MAX_PAGE_BYTES:
        raise PageRefused("page_too_large", f"{len(html)} bytes > {MAX_PAGE_BYTES}")
    if (tags := np.count_nonzero(np.frombuffer(html, np.uint8) == ord("<"))) > MAX_TAGS:
        raise PageRefused("page_too_many_tags", f"{tags} tags > {MAX_TAGS}")
    charset = _CHARSET.search(content_type or "")
    try:
        document = turbohtml.parse(
            html,
            encoding=charset[1] if charset else None,
            detect_encoding=True,
            positions=False,
            allow_declarative_shadow_roots=False,
        )
    except LookupError:  # the HTML standard ignores a charset that it does not know
        return parse(html)
    # The parser opens an unclosed <b> again in every paragraph, so a tag can make a dozen elements or more.
    if tags > MAX_TAGS // 20 and (elements := int(cast(float, document.xpath("count(//*)")))) > MAX_TAGS:
        raise PageRefused("page_too_many_tags", f"{elements} elements > {MAX_TAGS}")
    return document


def read_page(document: turbohtml.Document) -> tuple[Outline, list[tuple[str, str]]]:
    """Return a document's outline and its meta tags. What is never text is removed from it."""
    titles, metas = [], []
    for element in list(document.iter_elements(("title", "meta", "xmp", "plaintext"))):
        if element.tag == "title":
            titles.append(element.text)
        elif element.tag != "meta":
            element.tag = "pre"
        elif name := element.attr("name") or element.attr("http-equiv") or element.attr("property"):
            metas.append((name, element.attr("content") or ""))
    descriptions = [content for name, content in metas if name.lower() in ("description", "og:description")]
    markup = np.frombuffer(document.remove(_NEVER_TEXT).encode(), np.uint8)
    tree = read_tree(markup)
    if tree.elements["depth"].max() > MAX_DEPTH:
        raise PageRefused("page_too_deep", f"elements nested > {MAX_DEPTH} deep")
    return outline(markup, tree, "".join(titles[:1]), "".join(descriptions[:1])), metas


def _trafilatura_text(html: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # about SOCKS, for a downloader that we do not use
        import trafilatura

    # Its `deduplicate` remembers earlier pages, so a page's text would depend on them.
    return trafilatura.extract(html, include_comments=False, deduplicate=False) or ""
