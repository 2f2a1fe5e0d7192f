"""Rules out the URLs that cannot have a given canonical key. Python would take seconds to key millions of them."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# What may stand between the words of a URL in one of its spellings.
_GAP = r"(?:[^a-z0-9]|%..|:[0-9]+|amp;|[lg]t;)*"
_MOST_WORDS, _MOST_LETTERS = 8, 24  # that a pattern holds, so that RE2's automaton stays small
_PROBED_LETTERS = 4
_BLOCK_BYTES = 1 << 18  # larger temporary arrays cost more in page faults than the search does


def spelling_sieve(key: str) -> Callable[[pa.Array], pa.Array]:
    """Return a function that keeps all URLs with this key, and few others."""
    patterns, longest = _patterns(key), max(_words(_comparable(key)), key=len, default="")

    def sieve(urls: pa.Array) -> pa.Array:
        urls = _may_hold(urls, longest[-_PROBED_LETTERS:])  # several times quicker than a pattern
        for pattern in patterns:
            urls = urls.filter(pc.match_substring_regex(urls, pattern))
        return urls

    return sieve


def _may_hold(urls: pa.Array, letters: str) -> pa.Array:
    """Return the URLs that have these letters in either case, or an escape that could stand for one."""
    offsets = np.frombuffer(urls.buffers()[1], np.int32, len(urls) + 1, 4 * urls.offset)
    content = np.frombuffer(urls.buffers()[2] or b"", np.uint8, offsets[-1])
    hits = []
    for start in range(0, len(content) + 1, _BLOCK_BYTES):
        block = content[start : start + _BLOCK_BYTES + len(letters)]
        found, folded = np.ones(max(len(block) - len(letters) + 1, 0), bool), block | 0x20
        for shift, letter in enumerate(letters.lower().encode()):
            found &= folded[shift : shift + len(found)] == letter
        hits += [start + np.flatnonzero(found), start + np.flatnonzero(block == ord("%"))]
    return urls.filter(np.diff(np.searchsorted(np.sort(np.concatenate(hits)), offsets)) > 0)


def _comparable(key: str) -> str:
    """Return a key without its host, if the host has spellings that share no letters with it."""
    host, _, rest = key.partition("/")
    return rest if "xn--" in host or "[" in host else key


def _words(text: str) -> list[str]:
    return re.findall("[A-Za-z0-9]+", re.sub("%..", " ", text))


def _patterns(key: str) -> list[str]:
    """Return patterns that every URL with this key matches: one for its host and path, then one per parameter."""
    page, _, query = key.partition("?")
    parameters = [f"(?is){_ending(pair)}(?:[&#]|$)" for pair in query.split("&")[:_MOST_WORDS] if pair]
    return [rf"(?is){_ending(_comparable(page))}(?:[?#]|$)|/(?:\.|%2e){{2}}", *parameters]


def _ending(text: str) -> str:
    """Return a pattern for the last words of a text, with any letter or digit escaped or not."""
    pattern = ""
    for word in reversed(_words(text)[-_MOST_WORDS:]):
        pattern = "".join(f"(?:{letter}|%{ord(letter):02x})" for letter in word[-_MOST_LETTERS:]) + _GAP + pattern
        if len(word) > _MOST_LETTERS:
            break
    return pattern
