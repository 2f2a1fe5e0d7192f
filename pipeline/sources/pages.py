"""Turns a crawled page into a document, or into a drop with its reason."""

from typing import Any

from webtext.filters.opt_out import refusal
from webtext.filters.wikipedia import has_tagline
from webtext.pipeline.engine.parts import PartWriter
from webtext.pipeline.extract import page as extraction
from webtext.pipeline.extract.page import MAX_PAGE_BYTES, Extracted, PageRefused, extract_page
from webtext.pipeline.sources.http_bodies import CorruptBody, decode_body, is_binary
from webtext.pipeline.sources.warc import Page

# For the Stage of any task that reads pages from a crawl and adds them.
CODE = (
    "pipeline/sources/slices.py",
    "pipeline/sources/compression.py",
    "pipeline/sources/streams.py",
    "pipeline/sources/warc*.py",
    "pipeline/sources/http_bodies.py",
    "pipeline/sources/pages.py",
    "filters/opt_out.py",
    *extraction.CODE,
)
LIBRARIES = ("backports-zstd", "brotli", "isal", *extraction.LIBRARIES)


def add_page(writer: PartWriter, page: Page, extractor: str, **columns: Any) -> None:
    """Keep a page's main text or drop the page. The keywords are further columns of DOCUMENTS."""
    body = page.payload
    try:
        if page.oversize:
            raise PageRefused("page_too_large", f"{page.oversize} bytes > {MAX_PAGE_BYTES}")
        if not page.is_text:
            body = decode_body(page.payload, page.headers, MAX_PAGE_BYTES)
        extracted = _extract(page, body, extractor)
    except CorruptBody as error:
        writer.drop(page.url, body, "page_undecodable", str(error))
    except PageRefused as error:
        # How much of an oversized body gets decoded is up to the libraries, and must not show in its id.
        writer.drop(page.url, page.payload if len(body) > MAX_PAGE_BYTES else body, error.reason, error.detail)
    else:
        opt_out = refusal(page.headers, extracted.metas)
        writer.keep(
            page.url, body, extracted.text, opt_out=opt_out, wikipedia_tagline=extracted.wikipedia_tagline, **columns
        )


def _extract(page: Page, body: bytes, extractor: str) -> Extracted:
    if len(body) > MAX_PAGE_BYTES:
        raise PageRefused("page_too_large", f"its decoded size > {MAX_PAGE_BYTES} bytes")
    if page.is_text:
        text = body.decode("utf-8-sig", "replace").replace("\0", "").replace("\r\n", "\n").strip()
        extracted = Extracted(text, [], has_tagline(body))
    elif is_binary(body) or body.startswith(b"%PDF-"):
        raise PageRefused("page_not_html", "it is declared as HTML, but holds binary data")
    else:
        extracted = extract_page(body, page.content_type, extractor)
    if not extracted.text or extracted.text.isspace():
        raise PageRefused("no_text", f"no main text in its {len(body)} bytes")
    return extracted
