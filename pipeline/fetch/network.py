"""The way out: which proxy to use, and whether the network is up, judged only from the requests that are due anyway."""

import asyncio
import time
from enum import Enum, auto
from urllib.request import getproxies_environment

import msgspec

from webtext.errors import UsageError, WebtextError

MAX_SILENT_HOSTS = 20


class Sign(Enum):
    """What a request shows about the network."""

    ANSWER = auto()
    NOTHING = auto()
    REFUSAL = auto()  # by a closed port, or by a firewall that lets nothing out
    UNKNOWN_HOST = auto()  # to the resolver or the proxy, some of which say the same when they are cut off
    SILENCE = auto()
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


class Situation(msgspec.Struct, frozen=True):
    """What a task knows before its first request."""

    answered: bool  # some host has, in this run
    resumed: bool  # an earlier run has fetched
    retrying: bool  # then it is no surprise if all hosts are dead
    alone: bool  # no other task is fetching


class NetworkWatch:
    """Holds back each failure that an outage could explain, until another host answers or none is left to try."""

    def __init__(self, strict: bool, situation: Situation) -> None:
        self.held = 0
        self._strict = strict
        self._situation = situation
        self._answered = situation.answered
        self._last_answer = 0.0
        self._failed: set[str] = set()  # the hosts that have failed since
        self._doubtful: set[str] = set()  # those of them that are not plainly dead
        self._offline = False
        self._cause = ""
        self._released = asyncio.Event()

    def holds(self, sign: Sign, site: str, started: float, was_alive: bool, cause: str) -> bool:
        """Take note of a request, and tell whether its outcome must wait for `released` before it is recorded."""
        if sign is Sign.NO_PROXY:
            raise WebtextError(f"the network is down: the proxy in HTTP_PROXY or HTTPS_PROXY fails ({cause})")
        if sign is Sign.ANSWER:
            self._answered, self._last_answer, self._offline = True, time.monotonic(), False
            self._failed.clear()
            self._doubtful.clear()
            self._release()
        if sign in (Sign.ANSWER, Sign.NOTHING) or not self._strict or self._last_answer >= started:
            return False
        believed = (sign is Sign.REFUSAL and self._ever_up) or (sign is Sign.UNKNOWN_HOST and self._answered)
        self._failed.add(site)
        if was_alive or not believed:
            self._doubtful.add(site)
        self._offline |= sign is Sign.OFFLINE and (was_alive or not self._answered)
        self._cause = cause
        return True

    async def released(self) -> None:
        self.held += 1
        await self._released.wait()

    def judge(self, all_tried: bool) -> None:
        """Decide about the held failures, when no request can clear them: all hosts are tried, or too many wait."""
        silent = self._doubtful if all_tried else self._failed
        nothing_works = self._situation.alone and not self._ever_up
        if self._offline or nothing_works or (len(silent) >= MAX_SILENT_HOSTS and not self._situation.retrying):
            raise WebtextError(
                f"the network seems to be down: {len(self._failed)} host(s) in a row gave no answer ({self._cause})."
                " What was fetched is kept; run again once it is back. If the hosts are really dead,"
                " use --set fetch.stop_when_offline=false."
            )
        self._release()

    @property
    def _ever_up(self) -> bool:
        return self._answered or self._situation.resumed

    def _release(self) -> None:
        if self.held:
            self._released.set()
            self.held, self._released = 0, asyncio.Event()
