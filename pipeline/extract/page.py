"""Turns a page's bytes into its main text."""

import re
from dataclasses import dataclass

import turbohtml

from webtext.filters.wikipedia import has_tagline

CODE = ("pipeline/extract/*", "filters/wikipedia.py")
LIBRARIES = ("turbohtml", "trafilatura")

MAX_PAGE_BYTES = 10_000_000

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)


class PageRefused(Exception):
    """The page is past a limit. `reason` and `detail` go into its row of `dropped/`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@dataclass(frozen=True, slots=True)
class Extracted:
    text: str  # empty when the page has no main text
    metas: list[tuple[str, str]]  # name and content of each named <meta>
    wikipedia_tagline: bool


def extract_page(html: bytes, content_type: str | None, extractor: str) -> Extracted:
    """Return a page's main text, or raise PageRefused. `content_type` is the HTTP header's value."""
    if len(html) > MAX_PAGE_BYTES:
        raise PageRefused("page_too_large", f"{len(html)} bytes > {MAX_PAGE_BYTES}")
    charset = _CHARSET.search(content_type or "")
    try:
        document = turbohtml.parse(html, encoding=charset and charset[1], detect_encoding=True, positions=False)
    except LookupError:
        document = turbohtml.parse(html, detect_encoding=True, positions=False)
    metas = [
        (name, meta.attr("content") or "") for meta in document.iter_elements("meta") if (name := meta.attr("name"))
    ]
    document.remove("head, script, style, noscript, template, svg")
    return Extracted(document.main_text(), metas, has_tagline(document.text.encode()))


def warm_up(extractor: str) -> None:
    """Load the extractor's code and model."""
    extract_page(b"<p>A page.</p>", None, extractor)
