import pyarrow as pa
import pytest
from filter_support import outcomes, reasons

from webtext.filters.opt_out import refusal
from webtext.filters.wikipedia import are_wikipedia_urls, has_tagline, have_tagline, is_wikipedia_url

from support import prose

TAGLINE = "From Wikipedia, the free encyclopedia"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://en.m.wikipedia.org/wiki/A", True),
        ("HTTP://user@WIKIPEDIA.ORG.:80", True),
        ("de.wikipedia.org/wiki/A", True),
        ("https://www.wikiwand.com/en/A", True),
        ("https://secure.wikimedia.org/wikipedia/en/wiki/A", True),
        ("https://web.archive.org/web/2017id_/http://en.wikipedia.org/wiki/A", True),
        ("https://translate.google.de/translate?sl=en&u=https%3A%2F%2Fen.wikipedia.org%2Fwiki%2FA", True),
        ("https://en-m-wikipedia-org.translate.goog/wiki/A", True),
        ("https://webcache.googleusercontent.com/search?q=cache:x1:en.wikipedia.org/wiki/A", True),
        ("https://web.archive.org/web/2017/http://blog.example/about/wikipedia.org/", False),
        ("https://blog.example/?from=https://en.wikipedia.org/", False),
        ("https://notwikipedia.org/", False),
        ("https://wikipedia.org.example.com/", False),
        ("https://wikipedia.org@example.com/", False),
        ("https://en.wiktionary.org/wiki/a", False),
        ("http://[", False),
    ],
)
def test_wikipedia_addresses(url, expected):
    assert is_wikipedia_url(url) == are_wikipedia_urls(pa.array([url]))[0] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"Gabbro\n  {TAGLINE}\r\nGabbro is a rock.", True),
        (f"{TAGLINE}. Gabbro is a rock.", True),
        (f"Gabbro {TAGLINE} Jump to navigation", True),
        ("Gabbro\naus Wikipedia, der freien Enzyklopädie\n", True),
        ("辉长岩\n维基百科，自由的百科全书\n", True),
        (f"Each page opens with “{TAGLINE}”. Few notice.", False),
        (f"Each page opens with {TAGLINE}. Few notice.", False),
        (f"{TAGLINE} is a line that everyone knows.", False),
        ("I took this from Wikipedia, the free encyclopedia\n", False),
    ],
)
def test_the_tagline_but_not_a_mention(text, expected):
    assert has_tagline(text.encode()) == have_tagline(pa.array([text]))[0] == expected


def test_the_wikipedia_filter_uses_address_column_and_text():
    texts = [prose(1), prose(2), f"{TAGLINE}\n{prose(3)}", prose(4)]
    columns = {"url": ["http://en.wikipedia.org/", None, None, None], "wikipedia_tagline": [None, True, False, None]}
    assert reasons(texts, ["wikipedia"], **columns) == ["wikipedia"] * 3 + [None]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("NoAI, noimageai", "noai"),
        ("noindex,noml", "noml"),
        ("noimageai, nofollow", None),
        ("otherbot: noindex, noai", None),
        ("otherbot: nofollow, webtext: noai", "noai"),
        ("CCBot/2.0: noai", "noai"),
        ("max-image-preview: none", None),
        ("unavailable_after: 2030-09-21T12:00:00+01:00, noai", "noai"),
        ("none", "none"),
    ],
)
def test_robots_directives(value, expected):
    assert refusal([("X-Robots-Tag", value)], []) == (expected and f"header x-robots-tag: {expected}")
    assert refusal([], [("ROBOTS", value)]) == (expected and f"meta tag robots: {expected}")


def test_other_meta_tags_say_nothing():
    assert refusal([], [("keywords", "noai"), ("googlebot", "noai")]) is None


@pytest.mark.parametrize(
    ("header", "tag", "refused"), [("1", "", True), ("0", " 1", True), ("1", "0", False), ("yes", "", False)]
)
def test_a_tdm_tag_beats_the_header(header, tag, refused):
    assert bool(refusal([("TDM-Reservation", header)], [("tdm-reservation", tag)])) == refused


def test_noindex_drops_a_page_only_on_request_and_refusals_keep_no_excerpt():
    signals = [refusal([], [("robots", value)]) for value in ("noindex, noai", "noindex", "all")]
    texts = [prose(seed) for seed in range(3)]
    rows = outcomes(texts, ["opt_out"], opt_out=signals)
    assert [row["reason"] for row in rows] == ["opt_out", None, None]
    assert (rows[0]["detail"], rows[0]["excerpt"]) == ("meta tag robots: noai", None)
    assert reasons(texts, [{"opt_out": {"noindex": True}}], opt_out=signals) == ["opt_out", "opt_out", None]
