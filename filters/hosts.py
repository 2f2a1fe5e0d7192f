"""Host names in the one form in which they are compared."""

import re
from contextlib import suppress
from urllib.parse import unquote

_HOST = re.compile(r"\s*(?:(?:[a-z][a-z0-9+.-]*:)?//)?(?:[^/\\?#]*@)?(\[[^]/]*\]|[^/\\?#:\s]*)", re.IGNORECASE)


def host_of(url: str) -> str:
    """Return the host of a URL, with or without its scheme: lower-case ASCII, with no port and no final dot."""
    match = _HOST.match(url)
    host = unquote(match[1]).lower() if match else ""
    if not host.isascii() and len(host) < 256:
        with suppress(UnicodeError):  # not a name that resolves, so it matches only itself
            host = host.encode("idna").decode()
    return host.rstrip(".")
