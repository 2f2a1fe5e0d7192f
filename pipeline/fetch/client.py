"""One HTTP request, guarded and bounded. Pacing, robots.txt, retries and redirects are the fetcher's."""

import asyncio
import errno
import socket
from asyncio import sslproto
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from tempfile import SpooledTemporaryFile
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError
from yarl import URL

from webtext import __version__
from webtext.pipeline.extract.page import MAX_PAGE_BYTES
from webtext.pipeline.fetch.guard import Guard, PrivateAddress, is_local_name
from webtext.pipeline.fetch.network import Sign, proxies
from webtext.pipeline.fetch.robots import MAX_ROBOTS_BYTES, PRODUCT
from webtext.pipeline.fetch.settings import Fetch
from webtext.pipeline.fetch.store import NOT_HTML, PAGE, PRIVATE_ADDRESS, REDIRECT, ROBOTS, Outcome
from webtext.pipeline.sources.http import seconds_to_wait
from webtext.pipeline.sources.http_bodies import CorruptBody, decode_body
from webtext.urls import REDIRECT_CODES, Address, redirect_target

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_RETRIED_CODES = (408, 429, 500, 502, 503, 504)
_GATEWAY_CODES = (502, 503, 504)  # how a proxy says that it cannot get through
_PRINTABLE = bytes(range(32, 127)) + b"\t"
_MAX_HEADER_BYTES = 1 << 16
_TLS_BUFFER_BYTES = 32 << 10
_SPOOLED_BYTES = 128 << 10  # more of a body waits on disk, so that a thousand transfers fit in memory
_TOO_LARGE = Outcome("fetch_too_large", f"its size > {MAX_PAGE_BYTES} bytes")


class Reply(NamedTuple):
    outcome: Outcome
    sign: Sign = Sign.ANSWER
    worth_retrying: bool = False
    retry_after: float = 0


class _Response(aiohttp.ClientResponse):
    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        """Never reuse a connection that was to be closed: some servers close it without saying so."""
        if self.request_info.headers.get("Connection") == "close" and connection.protocol is not None:
            connection.protocol.force_close()
        return await super().start(connection)


class Client:
    def __init__(self, settings: Fetch, direct: aiohttp.ClientSession, proxied: aiohttp.ClientSession) -> None:
        self._timeout = settings.timeout
        self._guard = Guard(settings.allow_networks)
        self._proxies = proxies()
        self._direct = direct
        self._proxied = proxied

    async def get(self, address: Address, robots: bool, last: bool) -> Reply:
        """Request a page or a robots.txt. The connection is kept for the host's next request, unless this is `last`."""
        proxy = self._proxies.get(address.scheme)
        if proxy and proxy_bypass_environment(address.host + address.port, self._proxies):
            proxy = None
        try:
            if proxy:
                await self._check_for_proxy(address.host)
            async with (self._proxied if proxy else self._direct).get(
                URL(address.url, encoded=True),
                allow_redirects=False,
                proxy=proxy,
                headers={"Connection": "close"} if last else None,
            ) as response:
                if proxy and response.status == 407:
                    return Reply(Outcome("fetch_connection", "the proxy wants credentials"), Sign.NO_PROXY)
                outcome = await _outcome(address, response, robots)
        except (aiohttp.ClientError, HttpProcessingError, OSError, UnicodeError) as error:
            return self._failure(error, address, bool(proxy))
        retry_after = seconds_to_wait(response.headers.get("Retry-After", "")) if response.status >= 300 else 0
        sign = Sign.UNKNOWN_HOST if proxy and response.status in _GATEWAY_CODES else Sign.ANSWER
        return Reply(outcome, sign, response.status in _RETRIED_CODES, retry_after)

    async def _check_for_proxy(self, host: str) -> None:
        """The proxy makes the connection, so the most that can be checked is what the name means from here."""
        try:
            answers = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if is_local_name(host):
                raise PrivateAddress("") from None
        else:
            for *_, (address, *_) in answers:
                self._guard.require(str(address))

    def _failure(self, error: Exception, address: Address, proxied: bool) -> Reply:
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        words = str(getattr(cause, "strerror", None) or getattr(cause, "message", None) or cause)
        lost = Outcome("fetch_connection", words)
        match error, cause:
            case _, PrivateAddress(address=private):
                detail = f"{private or 'a local name'} is not a public address, nor in fetch.allow_networks"
                return Reply(Outcome(PRIVATE_ADDRESS, detail, private), Sign.NOTHING)
            case aiohttp.ClientProxyConnectionError() | aiohttp.ClientConnectorDNSError(), _ if proxied:
                return Reply(lost, Sign.NO_PROXY, worth_retrying=True)
            case aiohttp.ConnectionTimeoutError(), _ if proxied and address.scheme == "http":  # no tunnel to wait for
                return Reply(lost, Sign.NO_PROXY)
            case aiohttp.ClientHttpProxyError(status=status), _:
                refused = Outcome("fetch_connection", f"the proxy answered {status}")
                return Reply(refused, Sign.NO_PROXY if status == 407 else Sign.UNKNOWN_HOST)
            case aiohttp.ClientSSLError(), _:
                return Reply(Outcome("fetch_tls", words))
            case aiohttp.ConnectionTimeoutError(), _:
                return Reply(Outcome("fetch_timeout", f"no connection in {self._timeout / 2:g} s"), Sign.SILENCE)
            case TimeoutError(), _:
                late = Outcome("fetch_timeout", f"not complete after {self._timeout:g} s")
                return Reply(late, Sign.SILENCE if proxied else Sign.NOTHING)
            case _, socket.gaierror(errno=code):
                sign = Sign.OFFLINE if code == socket.EAI_AGAIN else Sign.UNKNOWN_HOST
                return Reply(Outcome("fetch_dns", words), sign)
            case _, OSError(errno=errno.ECONNREFUSED):
                return Reply(Outcome("fetch_connection", "the connection was refused"), Sign.REFUSAL)
            case _, OSError(errno=errno.ENETUNREACH | errno.ENETDOWN):
                return Reply(lost, Sign.OFFLINE)
            case _, OSError(errno=errno.EMFILE | errno.ENFILE | errno.ENOSPC | errno.ENOMEM | errno.ENOBUFS):
                raise error  # this machine's trouble says nothing about the link
            case aiohttp.ClientConnectorError(), _:
                return Reply(lost, Sign.SILENCE)
        return Reply(lost, Sign.SILENCE if proxied else Sign.ANSWER, worth_retrying=True)


@asynccontextmanager
async def open_client(settings: Fetch) -> AsyncIterator[Client]:
    # asyncio gives each TLS connection a 256 KiB buffer, which adds up with thousands of them open or closing.
    sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    async with (
        _session(settings, Guard(settings.allow_networks).open_socket) as direct,
        _session(settings, None) as proxied,  # the user's own proxy may have any address
    ):
        yield Client(settings, direct, proxied)


def _session(settings: Fetch, open_socket: Callable[..., socket.socket] | None) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=open_socket, keepalive_timeout=settings.delay + 2),
        headers={
            "User-Agent": f"{PRODUCT}/{__version__}" + (f" (+{settings.contact})" if settings.contact else ""),
            "Accept": "text/html,application/xhtml+xml,*/*;q=0.1",
            "Accept-Encoding": "gzip, br",
        },
        timeout=aiohttp.ClientTimeout(total=settings.timeout, connect=settings.timeout / 2),
        cookie_jar=aiohttp.DummyCookieJar(),
        trust_env=False,  # or it would send what .netrc holds
        auto_decompress=False,
        response_class=_Response,
        max_line_size=_MAX_HEADER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
    )
    session._retry_connection = False  # or a request whose connection breaks is repeated at once, unpaced
    return session


async def _outcome(address: Address, response: aiohttp.ClientResponse, robots: bool) -> Outcome:
    code = response.status
    headers = [(quote(name, _PRINTABLE), quote(value, _PRINTABLE)) for name, value in response.raw_headers]
    line = f"{code} {ascii(response.reason or '')[1:-1]}"
    if code in REDIRECT_CODES:
        if target := redirect_target(address.url, response.headers.get("Location", "")):
            return Outcome(REDIRECT, "", target, line, headers)
        return Outcome("fetch_bad_redirect", "it redirects to no http or https address", "", line, headers)
    if robots and (200 <= code < 300 or (400 <= code < 500 and code not in _RETRIED_CODES)):
        body = await _read(response, MAX_ROBOTS_BYTES) if code < 300 else b""
        try:
            return Outcome(ROBOTS, f"HTTP {code}", body=_decoded(body, headers, MAX_ROBOTS_BYTES)[:MAX_ROBOTS_BYTES])
        except CorruptBody as error:
            return Outcome("fetch_robots_unreachable", str(error))
    if code != 200:
        return Outcome(f"fetch_http_{code}", f"HTTP {line}", "", line, headers)
    media_type = response.headers.get("Content-Type", "").lower().lstrip("\"'")
    if media_type and not media_type.startswith(_HTML_TYPES):
        return Outcome(NOT_HTML, f"its type is {media_type}")
    if (response.content_length or 0) > MAX_PAGE_BYTES:
        return _TOO_LARGE
    body = await _read(response, MAX_PAGE_BYTES)
    with suppress(CorruptBody):  # extraction reports that
        if len(body) > MAX_PAGE_BYTES or len(_decoded(body, headers, MAX_PAGE_BYTES)) > MAX_PAGE_BYTES:
            return _TOO_LARGE
    return Outcome(PAGE, "", "", line, headers, body)


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """Return the body as it was sent, stopping soon after `limit` bytes."""
    with SpooledTemporaryFile(_SPOOLED_BYTES) as spool:
        while spool.tell() <= limit and spool.write(await response.content.readany()):
            pass
        spool.seek(0)
        return spool.read()


def _decoded(body: bytes, headers: list[tuple[str, str]], limit: int) -> bytes:
    return decode_body(body, [(name.lower(), value) for name, value in headers], limit)
