"""Works through the hosts that one task owns: many at a time, and one request at a time on each."""

import asyncio
import resource
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from webtext.pipeline.fetch.client import Client, Reply, open_client
from webtext.pipeline.fetch.frontier import Frontier
from webtext.pipeline.fetch.network import NetworkWatch, Sign
from webtext.pipeline.fetch.robots import MAX_ROBOTS_REDIRECTS, ROBOTS_LIFETIME, Robots
from webtext.pipeline.fetch.settings import Fetch
from webtext.pipeline.fetch.store import REDIRECT, ROBOTS, Outcome, Recorder, may_pass
from webtext.urls import Address, canonical_key, well_formed

MAX_FAILURES_IN_A_ROW = 50
MAX_PAUSE = 7 * 86_400
_PARKED_PER_CONNECTION = 10
_MIN_PARKED = 1000
_TICK_SECONDS = 0.05
_FILES_PER_CONNECTION = 4  # a socket, a spool file, and idle sockets


@dataclass
class _Host:
    site: str
    delay: float
    ready_at: float
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    robots: dict[str, tuple[float, Robots | Outcome]] = field(default_factory=dict)  # by origin, with their time
    queued: int = 0  # requests that hold the lock or wait for it
    alive: set[str] = field(default_factory=set)  # the origins that have answered
    failures: Counter[str] = field(default_factory=Counter)  # in a row, by origin


def fetch_all(
    frontier: Frontier, recorder: Recorder, settings: Fetch, watch: NetworkWatch, progress: Callable[[int], None]
) -> None:
    """Record an outcome for each address in the frontier, or raise if the network is down."""

    async def work() -> None:
        connections = _possible_connections(settings.connections)
        # Names are resolved in threads, and a queue for those would pass for slow hosts.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(connections))
        async with open_client(settings) as client:
            await _Fetcher(frontier, recorder, client, watch, settings, connections, progress).run()

    try:
        asyncio.run(work())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _possible_connections(wanted: int) -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted * _FILES_PER_CONNECTION + 256
    if 0 <= soft < needed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed := min(needed, hard) if hard >= 0 else needed, hard))
    return max(1, (needed - 256) // _FILES_PER_CONNECTION)


class _Fetcher:
    def __init__(
        self,
        frontier: Frontier,
        recorder: Recorder,
        client: Client,
        watch: NetworkWatch,
        settings: Fetch,
        connections: int,
        progress: Callable[[int], None],
    ) -> None:
        self._frontier = frontier
        self._recorder = recorder
        self._client = client
        self._watch = watch
        self._settings = settings
        self._progress = progress
        self._slots = asyncio.Semaphore(connections)  # for hosts at work
        self._most_begun = max(connections * _PARKED_PER_CONNECTION, _MIN_PARKED)
        self._room = asyncio.Semaphore(self._most_begun)  # for those and the ones in a long wait
        self._hosts: WeakValueDictionary[str, _Host] = WeakValueDictionary()
        self._begun = 0  # queues that are not finished
        self._done = 0  # links that progress has not heard of

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            admitting = group.create_task(self._admit(group))
            while self._begun or not admitting.done():
                await asyncio.sleep(_TICK_SECONDS)
                self._progress(self._done)
                self._done = 0
                self._recorder.upload_if_due()
                if self._watch.held >= (self._begun if admitting.done() else self._most_begun) > 0:
                    self._watch.judge(all_tried=admitting.done())

    async def _admit(self, group: asyncio.TaskGroup) -> None:
        for site, port, links in self._frontier.queues():
            await self._room.acquire()
            await self._slots.acquire()
            self._begun += 1
            group.create_task(self._work_through(self._host(site), port, links))

    async def _work_through(self, host: _Host, port: str, links: int) -> None:
        for number, url in enumerate(self._frontier.urls(host.site, port), 1):
            await self._fetch_link(host, url, last=number == links)
            self._done += 1
            await asyncio.sleep(0)  # a long run of refused links must not starve the other hosts
        self._begun -= 1
        self._slots.release()
        self._room.release()

    async def _fetch_link(self, host: _Host, url: str, last: bool) -> None:
        """Follow redirects only between spellings of one address: any other target may have been fetched already."""
        for hops in range(self._settings.max_redirects + 1):
            address = well_formed(url)
            outcome = await self._refusal(host, address) or await self._request(address, robots=False, last=last)
            respelled = outcome.status == REDIRECT and canonical_key(outcome.target) == canonical_key(url)
            if respelled and hops == self._settings.max_redirects:
                outcome = Outcome("fetch_too_many_redirects", f"its redirects > {hops}")
            self._recorder.record(address.url, outcome, host.ready_at)
            if not respelled:
                return
            url = outcome.target

    async def _refusal(self, host: _Host, address: Address) -> Outcome | None:
        if (failures := host.failures[address.origin]) >= MAX_FAILURES_IN_A_ROW:
            return Outcome("fetch_host_busy", f"the host was put aside after {failures} failures in a row")
        read_at, robots = host.robots.get(address.origin, (0.0, None))
        if robots is None or time.time() - read_at > ROBOTS_LIFETIME:
            _, robots = host.robots[address.origin] = await self._load_robots(host, address)
        if isinstance(robots, Outcome):
            return robots
        return None if robots.allows(address.url) else Outcome("fetch_robots_disallowed", "robots.txt disallows it")

    async def _load_robots(self, host: _Host, address: Address) -> tuple[float, Robots | Outcome]:
        """Return the origin's rules, or the outcome of all its links if the rules cannot be had."""
        location = address._replace(path="/robots.txt", query="")
        read_at, content = self._frontier.robots(address.origin)
        if time.time() - read_at < ROBOTS_LIFETIME:
            robots = Robots(content)
            host.delay = max(host.delay, robots.delay)
            return read_at, robots
        outcome = await self._request_robots(location)
        if outcome.status != ROBOTS:
            status = "fetch_robots_unreachable" if outcome.status_line else outcome.status
            return time.time(), Outcome(status, f"robots.txt: {outcome.detail}", outcome.target)
        robots = Robots(outcome.body)
        host.delay = max(host.delay, robots.delay)
        self._pause(host, host.delay)
        self._recorder.record(location.url, outcome, host.ready_at)
        return time.time(), robots

    async def _request_robots(self, address: Address) -> Outcome:
        for _ in range(MAX_ROBOTS_REDIRECTS + 1):
            if (outcome := await self._request(address, robots=True, last=False)).status != REDIRECT:
                return outcome
            address = well_formed(outcome.target)
        return Outcome(ROBOTS, "too many redirects")  # which RFC 9309 counts as no rules

    async def _request(self, address: Address, robots: bool, last: bool) -> Outcome:
        host, settings = self._host(address.site), self._settings
        reply = None
        for attempt in range(settings.retries + 1):
            async with self._turn(host) as granted:
                if not granted:
                    break
                started = time.monotonic()
                reply = await self._client.get(address, robots, last)
                self._pause(host, max(host.delay * (2**attempt if reply.worth_retrying else 1), reply.retry_after))
            if not reply.worth_retrying:
                break
        if reply is None:
            return Outcome("fetch_host_busy", f"the host asks for a pause > {settings.max_wait:g} s")
        await self._account_for(host, address.origin, reply, started)
        return reply.outcome

    async def _account_for(self, host: _Host, origin: str, reply: Reply, started: float) -> None:
        if self._watch.holds(reply.sign, host.site, started, origin in host.alive, reply.outcome.detail):
            self._slots.release()  # for a host that may show that the network is up
            await self._watch.released()
            await self._slots.acquire()
        if reply.sign is Sign.ANSWER:
            host.alive.add(origin)
        host.failures[origin] = host.failures[origin] + 1 if may_pass(reply.outcome.status) else 0

    @asynccontextmanager
    async def _turn(self, host: _Host) -> AsyncIterator[bool]:
        """Wait until a host may be asked, or yield False if that takes too long. A long wait frees the slot."""
        parked = host.queued > 0 or host.ready_at - time.time() > self._settings.delay + 1
        host.queued += 1
        if parked:
            self._slots.release()
        async with host.lock:
            patience = max(self._settings.max_wait, self._settings.delay)
            while 0 < (wait := host.ready_at - time.time()) <= patience:
                await asyncio.sleep(wait)
            if parked:
                await self._slots.acquire()
            yield wait <= 0
        host.queued -= 1

    def _pause(self, host: _Host, seconds: float) -> None:
        host.ready_at = max(host.ready_at, time.time() + min(seconds, MAX_PAUSE))
        self._frontier.pause(host.site, host.ready_at)

    def _host(self, site: str) -> _Host:
        if not (host := self._hosts.get(site)):
            host = self._hosts[site] = _Host(site, self._settings.delay, self._frontier.ready_at(site))
        return host
