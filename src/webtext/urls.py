"""Web addresses: as they were posted, as they are requested, and as they are compared."""

import ipaddress
import re
import socket
from contextlib import suppress
from functools import cache, lru_cache
from itertools import filterfalse
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin

import pyarrow as pa
import pyarrow.compute as pc

from webtext.documents import without_credentials

MAX_URL_CHARACTERS = 8192
REDIRECT_CODES = (301, 302, 303, 307, 308)

_URL = re.compile(
    r"(?i:(https?))://(?:[^/?#\\]*@)?(\[[^]/]+\]|[^/?#:\\]+)(?::([0-9]{0,5}))?(/[^?#]*)?(?:\?([^#]*))?(?:#.*)?"
)
# What follows `www.` in most links, whose key needs no parsing. These are in RE2's syntax.
_PLAIN_HOST = r"^(?:[a-z0-9-]{1,63}\.){1,3}[a-z]{2,24}"
_PLAIN = r"\w~,+=:()'!@*|\-"
_OWN_KEY = rf"{_PLAIN_HOST}(?:/+[{_PLAIN}][{_PLAIN}.]*)*/*$"
_READY_TO_REQUEST = rf"{_PLAIN_HOST}(?:/+[{_PLAIN}][{_PLAIN}.%]*)*/*(?:\?[{_PLAIN}.%/?&]*)?(?:#[!-~]*)?$"
_BARE_HOST = re.compile(r"(?:[\w-]{1,63}\.)+[A-Za-z]{2,}(?::[0-9]+)?(?:[/?#]|$)")
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_WWW = re.compile(r"(?:www\.)+(?=[^.]+\.)")
_CONTROL = re.compile("[\0-\x1f\x7f\ud800-\udfff]")
_AMPERSAND = re.compile("&(?:amp;)+")
_ESCAPE = re.compile("%([0-9A-Fa-f]{2})?")
_UNRESERVED = re.compile(r"[\w.~'()!*,:-]", re.ASCII)  # with the marks that sites spell either way
_SAFE_IN_REQUEST = "%/?:@!$&'()*+,;=[]|"
_TRACKING = re.compile(
    r"(?:utm_\w*|fbclid|gclid|gclsrc|dclid|gbraid|wbraid|msclkid|yclid|twclid|ttclid|igshid|mc_[ce]id|_ga|_gl|_hsenc"
    r"|_hsmi|mkt_tok|ref_src|ref_url|cmpid|ncid|ocid|smid|smtyp|wt\.mc_id|phpsessid|jsessionid)(?:=|$)",
    re.IGNORECASE,
)


class Address(NamedTuple):
    """A URL in the parts that a request needs, all in ASCII."""

    scheme: str
    host: str  # an IP address has its usual spelling, and no brackets
    port: str  # with its colon, or empty for the scheme's own
    path: str
    query: str  # with its question mark, or empty

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{_bracketed(self.host)}{self.port}"

    @property
    def url(self) -> str:
        return self.origin + self.path + self.query

    @property
    def site(self) -> str:
        """The host without `www.`, which is what gets paced."""
        return self.host[www.end() :] if (www := _WWW.match(self.host)) else self.host


def as_posted(url: str) -> str:
    """Return the link that its author meant, without credentials.

    Reddit escapes three characters. `html.unescape` would also turn `&copy=2` into `©=2`.
    """
    url = url.strip()
    if "&" in url:
        url = _AMPERSAND.sub("&", url).replace("&lt;", "<").replace("&gt;", ">")
    if not url.startswith(("https://", "http://")) and _BARE_HOST.match(url):
        url = f"http://{url}"
    return without_credentials(url) if "@" in url else url


def parse_url(url: str) -> Address | None:
    """Return None for anything but a well-formed http or https address."""
    match = _URL.fullmatch(url) if len(url) <= MAX_URL_CHARACTERS and not _CONTROL.search(url) else None
    if not match or not (host := _ascii_host(match[2])):
        return None
    scheme, port = match[1].lower(), int(match[3] or -1)
    if port == 0 or port > 65535:
        return None
    own_port = port in (-1, 443 if scheme == "https" else 80)
    path = _without_dot_segments(quote(match[4] or "/", _SAFE_IN_REQUEST))
    query = "" if match[5] is None else f"?{quote(match[5], _SAFE_IN_REQUEST)}"
    address = Address(scheme, host, "" if own_port else f":{port}", path, query)
    return address if len(address.url) <= MAX_URL_CHARACTERS else None


def well_formed(url: str) -> Address:
    """Parse a URL that is known to have a key."""
    address = parse_url(url)
    assert address, url
    return address


def redirect_target(url: str, location: str) -> str | None:
    """Return the address that a Location header names, or None if it is no web address."""
    with suppress(ValueError):
        # A header that is not UTF-8 arrives with its bytes as surrogates.
        escaped = re.sub("[\udc80-\udcff]+", lambda raw: quote(raw[0], errors="surrogateescape"), location.strip())
        if escaped and (address := parse_url(urljoin(url, escaped))):
            return address.url
    return None


def canonical_key(url: str) -> str | None:
    """Return what all spellings of one page's address share, or None if it is no web address.

    The key ignores the scheme, credentials, `www.`, the host's case, a default port, a final slash, needless percent
    escapes, the fragment, tracking parameters, the order of parameters and `&amp;`.
    """
    address = parse_url(as_posted(url))
    return _key(_bracketed(address.site) + address.port + address.path + address.query) if address else None


def canonical_keys(urls: pa.Array) -> pa.Array:
    """Apply `canonical_key` to a batch."""
    rests = pc.replace_substring_regex(urls, r"^(?:https?://)?(?:www\.)*", "", max_replacements=1)
    lengths = pc.binary_length(urls).to_numpy()
    usual = (lengths - pc.binary_length(rests).to_numpy() <= len("https://www.")) & (lengths < MAX_URL_CHARACTERS // 2)
    other = pc.invert(pc.and_(usual, pc.match_substring_regex(rests, _OWN_KEY)))
    others = rests.filter(other)
    ready = pc.and_(pc.filter(usual, other), pc.match_substring_regex(others, _READY_TO_REQUEST))
    rows = zip(ready.to_pylist(), others.to_pylist(), urls.filter(other).to_pylist(), strict=True)
    keys = [_key(rest) if is_ready else canonical_key(url) for is_ready, rest, url in rows]
    return pc.replace_with_mask(pc.ascii_rtrim(rests, "/"), other, pa.array(keys, urls.type))


def _key(rest: str) -> str:
    """`rest` is an address as it is requested, from after `www.` on."""
    page, _, query = _one_escaping(rest.partition("#")[0]).partition("?")
    page = page.rstrip("/")
    pairs = list(filterfalse(_TRACKING.match, filter(None, query.split("&"))))
    if len(pairs) > 1:
        pairs.sort(key=lambda pair: pair.partition("=")[0])  # the order of a repeated name's values can matter
    return f"{page}?{'&'.join(pairs)}" if pairs else page


@lru_cache(1 << 14)
def _ascii_host(host: str) -> str | None:
    with suppress(ValueError, OSError):
        if host.startswith("["):
            return None if "%" in host else str(ipaddress.IPv6Address(host[1:-1]))
        if not (host := unquote(host)).isascii():
            import idna

            host = idna.encode(host, uts46=True).decode()
        host = host.lower().removesuffix(".")
        if len(host) < 254 and _HOST_NAME.fullmatch(host):
            # Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses.
            return socket.inet_ntoa(socket.inet_aton(host)) if _NUMBER.fullmatch(host.rpartition(".")[2]) else host
    return None


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _without_dot_segments(path: str) -> str:
    """A server would resolve `/open/../closed`, so robots.txt must be asked about the result."""
    if "/." not in path and "/%2" not in path:
        return path
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        dots = unquote(segment)
        if dots == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    return "/" + "/".join([*kept, ""] if dots in (".", "..") else kept)


def _one_escaping(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _respelled(escape[1]), text) if "%" in text else text


@cache
def _respelled(digits: str | None) -> str:
    character = chr(int(digits, 16)) if digits else "%"
    return character if _UNRESERVED.match(character) else f"%{ord(character):02X}"
