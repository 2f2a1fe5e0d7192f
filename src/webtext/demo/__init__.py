"""A tiny, invented web that gives every stage something to do."""

import gzip
import io
import json
import random
from collections.abc import Iterator
from html import escape
from pathlib import Path

from warcio import StatusAndHeaders, WARCWriter

from webtext import storage
from webtext.errors import UsageError

_HERE = Path(__file__).parent
_LINKED = 28  # articles that Reddit links to; the others are only in the crawl

_PAGE = """<!doctype html><html><head><meta charset="utf-8"><title>{title}</title>{head}</head><body>
<nav><a href="/">Home</a> <a href="/archive">Archive</a> <a href="/about">About</a></nav>
<main><article>{paragraphs}</article></main>
<footer><a href="/privacy">Privacy</a> <a href="/contact">Contact</a></footer></body></html>"""

_GERMAN = (
    "Der Nebel lag noch über dem Fluss, als die erste Fähre ablegte. Auf dem Deck standen nur wenige Leute, und "
    "niemand sprach ein Wort. Erst in der Mitte des Stroms kam die Sonne heraus, und man sah das andere Ufer."
)

_WARES = [
    "watches",
    "sneakers",
    "vitamins",
    "mattresses",
    "loans",
    "headphones",
    "handbags",
    "blenders",
    "insurance",
    "sunglasses",
    "laptops",
]
_PRAISE = [
    "best",
    "cheapest",
    "hottest",
    "top",
    "amazing",
    "exclusive",
    "premium",
    "unbeatable",
    "awesome",
    "incredible",
]
_PITCHES = (
    "Buy the {praise} {ware} online today and save big with free shipping!",
    "Click here now to get your {praise} discount code for {ware}.",
    "Our store offers {praise} deals on {ware} that you will love.",
    "Order {ware} now and claim your {praise} bonus gift!",
    "Hurry, this {praise} sale of {ware} ends tonight!",
    "You deserve {praise} {ware} at our guaranteed low price.",
    "Subscribe today to win {praise} coupons and {ware} every week!",
    "Shop {praise} brands of {ware} with our easy checkout.",
    "Customers rate us the {praise} supplier of cheap {ware}.",
    "Do not miss our {praise} limited offer, so add {ware} to your cart!",
)


def write_demo(folder: Path) -> Path:
    """Write the sample and its recipe, and return the recipe's path. Files that are there already are left alone."""
    files = dict(_files())
    for name, content in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise UsageError(
                f"{folder / name} is not the demo's own. Name another folder, or use `webtext run` on a changed demo."
            )
    for name, content in files.items():
        if not (folder / name).exists():
            storage.write_bytes(str(folder / name), content)
    return folder / "recipe.yaml"


def _files() -> Iterator[tuple[str, bytes]]:
    for name in ("recipe.yaml", "book.txt", "wikipedia.xml"):
        yield name, (_HERE / name).read_bytes()
    articles = dict(block.split("\n", 1) for block in (_HERE / "articles.txt").read_text("utf-8").strip().split("\n\n"))
    urls = [f"https://notes.example/{title.lower().replace(' ', '-')}" for title in articles]
    texts = list(articles.values())
    pages = {url: _page(text, title) for url, (title, text) in zip(urls, articles.items(), strict=True)}
    linked = dict(list(pages.items())[:_LINKED])
    # Long enough to leave pieces on both sides of the benchmark's sentence, which is in the middle.
    linked[urls[0]] = _page("\n".join(texts[-3:]))
    linked[urls[1]] = _page(f"{texts[1]} Send your corrections to editor@notes.example.")
    yield "RS_sample.ndjson", _json_lines(_posts(urls[:_LINKED]))
    yield "linked-pages.warc.gz", _warc(linked)
    yield "crawl.warc.gz", _warc(dict(list(pages.items())[_LINKED:-3]) | _rest_of_the_web(texts))
    yield "quiz.jsonl", _json_lines([{"question": texts[-2].partition(". ")[0], "answer": "true"}])


def _posts(urls: list[str]) -> list[dict[str, object]]:
    links = [
        *((url, 3 + number) for number, url in enumerate(urls)),
        (f"{urls[2]}?utm_source=feed#comments", 8),
        ("https://notes.example/nobody-liked-this", 1),
        ("https://notes.example/long-gone", 12),
        ("https://notes.example/holiday.jpg", 250),
        ("https://en.wikipedia.org/wiki/Sundial", 40),
    ]
    post = {"subreddit": "explainers", "is_self": False, "over_18": False, "created_utc": 1_500_000_000}
    return [post | {"id": f"p{number}", "url": url, "score": score} for number, (url, score) in enumerate(links)]


def _rest_of_the_web(texts: list[str]) -> dict[str, str]:
    return {f"https://shop{number}.example/": _page(_advertisement(number)) for number in range(32)} | {
        "https://mirror.example/exact": _page(texts[3]),
        "https://mirror.example/near": _page(f"{texts[4]} Reprinted."),
        "https://private.example/": _page(texts[0], head='<meta name="robots" content="noai">'),
        "https://en.wikipedia.org/wiki/Bread": _page(texts[0]),
        "https://fluss.example/": _page(_GERMAN),
        "https://stub.example/": _page("This page is not written yet. Please come back another day. Thank you."),
        "https://echo.example/": _page("The same line is printed here again and again, to fill the page. " * 20),
    }


def _advertisement(seed: int) -> str:
    chance = random.Random(seed)
    pitches = chance.sample(_PITCHES, 7)
    return " ".join(pitch.format(praise=chance.choice(_PRAISE), ware=chance.choice(_WARES)) for pitch in pitches)


def _page(text: str, title: str = "Untitled", head: str = "") -> str:
    paragraphs = "".join(f"<p>{escape(line)}</p>" for line in text.splitlines())
    return _PAGE.format(title=escape(title), head=head, paragraphs=paragraphs)


def _json_lines(rows: list[dict[str, object]]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def _warc(pages: dict[str, str]) -> bytes:
    """Fix the date and the record ids, so that the demo can recognise its own files."""
    members = []
    for number, (url, page) in enumerate(pages.items()):
        sink, body = io.BytesIO(), page.encode()
        writer = WARCWriter(sink, gzip=False)
        http = StatusAndHeaders("200 OK", [("Content-Type", "text/html")], protocol="HTTP/1.1")
        fixed = {"WARC-Date": "2017-07-14T00:00:00Z", "WARC-Record-ID": f"<urn:webtext-demo:{number}>"}
        record = writer.create_warc_record(url, "response", io.BytesIO(body), len(body), "", fixed, http_headers=http)
        writer.write_record(record)
        members.append(gzip.compress(sink.getvalue(), mtime=0))
    return b"".join(members)
