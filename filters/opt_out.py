"""Reads the headers and meta tags by which a page refuses to be used for AI or text mining."""

import re
from collections.abc import Iterable

_AGENTS = ("robots", "*", "webtext", "ccbot")  # everyone, this crawler, and Common Crawl's, whose archives it reads
_AI_REFUSALS = ("noai", "noml")
_SEARCH_REFUSALS = ("noindex", "none")
# In `name: value` the name is a bot's, unless it starts like one of these or is part of a time.
_VALUED_DIRECTIVES = ("unavailable_after", "max-")
_TOKEN = re.compile(r"([\w*-]+)(?:/[\d.]+)?\s*(:?)")


def refusal(headers: Iterable[tuple[str, str]], metas: Iterable[tuple[str, str]]) -> str | None:
    """Return the strongest signal that binds this crawler, such as `header x-robots-tag: noai`, or None.

    A plain `noindex` is returned too, so that the filter can decide about it without the page being read again.
    """
    signals: dict[str, str] = {}
    reservation = None
    for place, pairs in (("header", headers), ("meta tag", metas)):
        for name, value in pairs:
            name = name.strip().lower()
            if name == "tdm-reservation" and value.strip() in ("0", "1"):  # the last one counts: a tag beats a header
                reservation = f"{place} tdm-reservation: 1" if value.strip() == "1" else None
            elif name == "x-robots-tag" or (place == "meta tag" and name in _AGENTS):
                signals |= {word: f"{place} {name}: {word}" for word in _directives(value)}
    found = [*map(signals.get, _AI_REFUSALS), reservation, *map(signals.get, _SEARCH_REFUSALS)]
    return next(filter(None, found), None)


def _directives(value: str) -> Iterable[str]:
    """Yield the directives that are addressed to us. A bot's name holds until the next one."""
    binding, is_argument = True, False
    for word, colon in _TOKEN.findall(value.lower()):
        if colon and not word.startswith(_VALUED_DIRECTIVES) and not word[0].isdigit():
            binding = word in _AGENTS
        elif binding and not is_argument:
            yield word
        is_argument = word.startswith(_VALUED_DIRECTIVES)  # `max-image-preview: none` is not `none`


def is_about_search(signal: str) -> bool:
    return signal.endswith(_SEARCH_REFUSALS)
