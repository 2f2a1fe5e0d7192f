"""The way out: which proxy to use, and whether the network is up, judged only from the requests that are due anyway."""

import asyncio
import time
from enum import Enum, auto
from urllib.request import getproxies_environment

from webtext.errors import UsageError, WebtextError

MAX_SILENT_HOSTS = 20


class Sign(Enum):
    """What a request shows about the network."""

    ANSWER = auto()
    NOTHING = auto()
    SILENCE = auto()  # no such name, no reply, or a refusal, which can be a firewall's
    OFFLINE = auto()  # no resolver or no route, which a single dead host can also cause
    NO_PROXY = auto()


def proxies() -> dict[str, str]:
    """Return the proxy for each scheme, and the exceptions under `no`, from the usual variables."""
    found = getproxies_environment()
    for scheme in ("http", "https"):
        if proxy := found.get(scheme) or found.get("all"):
            found[scheme] = proxy = proxy if "://" in proxy else f"http://{proxy}"
            if not proxy.lower().startswith(("http://", "https://")):
                kind = proxy.partition("://")[0]
                raise UsageError(f"the fetcher cannot use a {kind} proxy. Set {scheme.upper()}_PROXY to an HTTP one.")
    return found


class NetworkWatch:
    """Holds back each failure that an outage could explain, until another host answers or none is left to try."""

    def __init__(self, strict: bool, answered: bool, retrying: bool) -> None:
        self.held = 0
        self._answered = answered  # any host, in this run
        self._retrying = retrying  # then it is no surprise if all hosts are dead
        self._strict = strict
        self._last_answer = 0.0
        self._silent: set[str] = set()  # the hosts that have failed since
        self._offline = False
        self._cause = ""
        self._released = asyncio.Event()

    async def witness(self, sign: Sign, site: str, started: float, was_alive: bool, cause: str) -> None:
        """Take note of a request, and return when its outcome may be recorded."""
        if sign is Sign.NO_PROXY:
            raise WebtextError(f"the network is down: the proxy in HTTP_PROXY or HTTPS_PROXY fails ({cause})")
        if sign is Sign.ANSWER:
            self._answered, self._last_answer, self._offline = True, time.monotonic(), False
            self._silent.clear()
            self._release()
        elif sign is not Sign.NOTHING and self._strict and self._last_answer < started:
            self._silent.add(site)
            self._offline |= sign is Sign.OFFLINE and (was_alive or not self._answered)
            self._cause = cause
            self.held += 1
            await self._released.wait()

    def judge(self) -> None:
        """Decide about the held failures, when no request is left that could clear them."""
        if self._offline or (len(self._silent) >= MAX_SILENT_HOSTS and not self._retrying):
            raise WebtextError(
                f"the network seems to be down: {len(self._silent)} host(s) in a row gave no answer ({self._cause})."
                " What was fetched is kept; run again once it is back. If the hosts are really dead,"
                " use --set fetch.stop_when_offline=false."
            )
        self._release()

    def _release(self) -> None:
        if self.held:
            self._released.set()
            self.held, self._released = 0, asyncio.Event()
