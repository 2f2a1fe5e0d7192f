"""Reads labelled pages, and adds plain ones, which the sets of modern pages lack."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from webtext.pipeline.extract.outline import Outline
from webtext.pipeline.extract.page import parse, read_page
from webtext.pipeline.extract.training import labels
from webtext.pipeline.extract.tree import Array

_PLAIN_SHARE = 0.3
_PLAIN_WEIGHT, _EMPTY_WEIGHT = 0.5, 5
_PARAGRAPHS = ("<p>{}</p>", "<p>{}</p>", "<p>{}</p>", "<div>{}</div>", "{}<br><br>", "<p><font>{}</font></p>", "{}<br>")
_FRAMES = (
    "{text}",
    "{menu}{text}",
    "{text}<hr>{menu}",
    "<nav>{menu}</nav><article>{text}</article>",
    "<header>{menu}</header><main>{text}</main><footer>{notice}</footer>",
    "<form><div>{menu}</div><div>{text}</div><div>{notice}</div></form>",
    "<table><tr><td><p>{menu}</td><td>{text}</td></tr></table><center>{notice}</center>",
    "<blockquote>{text}</blockquote><p>{menu}",
    "<pre>{bare}</pre>",
    '{menu}<div class="post">{text}</div><div id="comments"><h3>Comments</h3>{comments}</div>',
    '{menu}<article>{text}</article><section class="comments">{comments}</section>{notice}',
)
_LINKS = ("Home", "News", "About us", "Contact", "Links", "Back", "Archive", "Kontakt", "Accueil", "首页")
_NOTICES = ("", "Copyright 2004. All rights reserved.", "© 2019", '<a href="/privacy">Privacy</a>')


@dataclass(frozen=True)
class Example:
    site: str
    page: Outline
    labels: Array  # for each block, how much of it is main text
    weights: Array


def read_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield `url`, `html`, and either the gold `text` or the snippets `must_have` and `must_not_have`."""
    for batch in pq.ParquetFile(path).iter_batches(32):
        yield from batch.to_pylist()


def site_of(url: str) -> str:
    """Return the name that a publisher's hosts share: `bbc` for `news.bbc.co.uk` and `www.bbc.com`."""
    original = re.sub(r"^.*/web/\d+\w*/", "", url.lower())  # of a page in the Wayback Machine
    host = re.split("//|::", original, maxsplit=1)[-1].split("/")[0]
    if "//" not in url:  # some pages are named like `bbc.com-story.html`
        return host.removeprefix("www.").split(".")[0]
    *names, _ = host.split(".")
    if len(names) > 1 and names[-1] in ("co", "com", "org", "net", "ac", "edu", "gov", "or", "ne"):
        names.pop()
    return names[-1] if names else host


def examples_of(row: dict[str, Any]) -> Iterator[Example]:
    """Yield the page and, for some pages, its text again in old-fashioned markup."""
    site, draw = site_of(row["url"]), random.Random(row["url"])
    page, texts = _read(row["html"])
    if texts and row["text"] is None:
        yield Example(site, page, *labels.from_snippets(texts, page.peers, row["must_have"], row["must_not_have"]))
    elif texts:
        yield Example(site, page, *labels.from_text(texts, row["text"]))
    if row["text"] and row["page_type"] == "article" and draw.random() < _PLAIN_SHARE:
        paragraphs, count = row["text"].split("\n\n"), draw.choice((0, 1, 2, 3, 5, 8, 20))
        page, texts = _read(_plain_page(paragraphs[:count], paragraphs[count : count + 8], draw))
        if texts:
            marks, weights = labels.from_text(texts, "\n".join(paragraphs[:count]))
            yield Example(site, page, marks, weights * (_PLAIN_WEIGHT if count else _EMPTY_WEIGHT))


def _read(html: bytes) -> tuple[Outline, list[str]]:
    page, _ = read_page(parse(html))
    return page, [page.text[start:end].tobytes().decode() for start, end in page.blocks[["start", "end"]].tolist()]


def _plain_page(paragraphs: list[str], comments: list[str], draw: random.Random) -> bytes:
    wrapper, links = draw.choice(_PARAGRAPHS), draw.sample(_LINKS, draw.randint(1, 5))
    html = draw.choice(_FRAMES).format(
        text="".join(wrapper.format(escape(paragraph)) for paragraph in paragraphs),
        bare=escape("\n\n".join(paragraphs)),
        menu="<div>" + " | ".join(f'<a href="/">{link}</a>' for link in links) + "</div>",
        comments="".join(f'<div class="comment"><p>{escape(comment)}</p></div>' for comment in comments),
        notice=draw.choice(_NOTICES),
    )
    return html.encode()
