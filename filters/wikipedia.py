"""Recognises Wikipedia and its mirrors by address or by tagline."""

import re
from urllib.parse import unquote

import pyarrow as pa

from webtext.filters.hosts import host_of
from webtext.filters.rejections import Flags
from webtext.filters.strings import matching

_OWN_HOSTS = "wikipedia.org wikipedia.com w.wiki enwp.org"
_MIRRORS = """alchetron.com dbpedia.org everipedia.org thefullwiki.org wiki2.org wikibrief.org wikiless.org wikimili.com
    wikivisually.com wikiwand.com wikizero.com"""
# Archives, caches and translators, whose addresses hold the address of the page that they show.
_WRAPPERS = """archive.org archive.today archive.is archive.ph archive.li archive.md archive.vn archive-it.org
    archive.fo arquivo.pt webarchive.org.uk webarchive.loc.gov webcitation.org googleusercontent.com
    translate.google.com translatetheweb.com microsofttranslator.com translated.turbopages.org
    translate.yandex.com translate.yandex.ru"""


def _on_label_boundary(domains: str, *patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|\.)(?:{'|'.join([*map(re.escape, domains.split()), *patterns])})$")


_WIKIPEDIA_HOST = _on_label_boundary(f"{_OWN_HOSTS} {_MIRRORS}", r"[a-z-]{2,40}-wikipedia-org\.translate\.goog")
_WRAPPER_HOST = _on_label_boundary(_WRAPPERS, r"translate\.google\.(?:com?\.)?[a-z]{2}")
_INNER_HOST = re.compile(r"[/=:]((?:[a-z0-9-]+\.)+[a-z]{2,})(?=[/:&?]|$)")
_MAX_URL_CHARACTERS = 2048  # the wrapped host comes early
_SUSPECT_URL = "(?i)wikimedia|wikipedia|" + "|".join(f"{_OWN_HOSTS} {_MIRRORS}".split())

_TAGLINES = (
    "From Wikipedia, the free encyclopedia",
    "From Simple English Wikipedia, the free encyclopedia",
    "[Aa]us Wikipedia, der freien Enzyklopädie",
    "De Wikipedia, la enciclopedia libre",
    "Un article de Wikipédia, l'encyclopédie libre",
    "Da Wikipedia, l'enciclopedia libera",
    "Origem: Wikipédia, a enciclopédia livre",
    "Uit Wikipedia, de vrije encyclopedie",
    "Z Wikipedii, wolnej encyklopedii",
    "Материал из Википедии — свободной энциклопедии",
    "出典: フリー百科事典『ウィキペディア（Wikipedia）』",
    "维基百科，自由的百科全书",
    "維基百科，自由的百科全書",
    "من ويكيبيديا، الموسوعة الحرة",
)
_ANY_TAGLINE = "(?:" + "|".join(_TAGLINES).replace(" ", "(?:\\s|\u00a0)+").replace("'", "(?:'|’)") + ")"
# The tagline is a line or a sentence of its own, or runs into the article where line breaks were lost. Inside a
# sentence or in quotation marks it is a mention. This syntax means the same to Python and to Arrow.
_TAGLINE_PATTERN = rf"(?m)^[ \t*_>]*{_ANY_TAGLINE}[ \t\r*_.]*(?:$|[A-Z(])|{_ANY_TAGLINE}(?: *[A-Z]| *\(Redirected)"
_TAGLINE = re.compile(_TAGLINE_PATTERN.encode())
_NAMES = [name.encode() for name in ("ikip", "Википедии", "基百科", "ويكيبيديا")]


def is_wikipedia_url(url: str) -> bool:
    """Tell whether an address is on Wikipedia or a known mirror, directly or through an archive or a translator."""
    host = host_of(url)
    if _WIKIPEDIA_HOST.search(host):
        return True
    if host == "secure.wikimedia.org":
        return "/wikipedia/" in url
    if not _WRAPPER_HOST.search(host):
        return False
    inner_hosts = _INNER_HOST.findall(unquote(url[:_MAX_URL_CHARACTERS]).lower())
    shown = next((inner for inner in inner_hosts if not _WRAPPER_HOST.search(inner)), "")
    return _WIKIPEDIA_HOST.search(shown) is not None


def has_tagline(visible_text: bytes) -> bool:
    """Tell whether UTF-8 text, with a line for each block of the page, shows Wikipedia's tagline."""
    return any(name in visible_text for name in _NAMES) and _TAGLINE.search(visible_text) is not None


def are_wikipedia_urls(urls: pa.Array) -> Flags:
    """Apply `is_wikipedia_url` to a batch."""
    flags = matching(urls, _SUSPECT_URL)
    flags[flags] = [is_wikipedia_url(url) for url in urls.filter(flags).to_pylist()]
    return flags


def have_tagline(texts: pa.Array) -> Flags:
    """Apply `has_tagline` to a batch."""
    return matching(texts, _TAGLINE_PATTERN)
