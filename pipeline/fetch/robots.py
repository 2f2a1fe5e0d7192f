"""What a robots.txt asks of this product."""

import re

from protego import Protego

PRODUCT = "webtext"
MAX_ROBOTS_BYTES = 512 << 10
MAX_ROBOTS_REDIRECTS = 5
ROBOTS_LIFETIME = 86_400

_AGENT_LINE = re.compile(r"^[ \t]*user-agent[ \t]*:[ \t]*([a-z_-]+)[^\r\n]*", re.IGNORECASE | re.MULTILINE)


class Robots:
    def __init__(self, content: bytes) -> None:
        # Protego would take a group for `web` as ours, and miss one for `webtext/1.0`.
        self._rules = Protego.parse(_AGENT_LINE.sub(_ours_or_not, content.decode("utf-8-sig", "replace")))
        self.delay = self._rules.crawl_delay(PRODUCT) or 0.0

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, PRODUCT)


def _ours_or_not(line: re.Match[str]) -> str:
    return f"User-agent: {PRODUCT if line[1].lower() == PRODUCT else 'another'}"
