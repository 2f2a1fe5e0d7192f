"""Inputs behind http(s) URLs: streamed, resumed by range, and patient with a busy server."""

import io
import time
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from itertools import count
from typing import TYPE_CHECKING, Any

import xxhash

from webtext.documents import without_credentials
from webtext.errors import WebtextError
from webtext.storage import InputFile

if TYPE_CHECKING:
    from requests import Response

UNSEEN = "listed"  # the fingerprint of a file that is known only by its line in a list; its size is given as 0

PATIENCE_S = 420  # with a busy server; a task that is silent for ten minutes counts as hung
MAX_FAILURES = 7  # connections in a row that bring nothing
MAX_LOOKUP_FAILURES = 2  # a wrong address should be refused within seconds
MIN_RETRY_S = 1.0
MAX_RETRY_S = 30
MIN_GAP_S = 0.05  # between the requests of one process
TIMEOUT_S = (10, 60)  # to connect, and for the next bytes

_BUSY = {408, 429, 500, 502, 503, 504}
_ADVICE = {
    401: " It wants a user name and password.",
    403: " Either the address is wrong or private, or the server has blocked you for asking too fast."
    " Check the URL (for Common Crawl, `base_url`), or wait and run again with fewer --workers.",
}
_last_request = 0.0


def is_http(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def describe_url(url: str) -> InputFile:
    """Return a file's size and fingerprint, without downloading it if the server tells them."""
    for method in ("HEAD", "GET"):  # signed URLs and some servers refuse HEAD
        with _request(method, url, {} if method == "HEAD" else {"Range": "bytes=0-0"}, MAX_LOOKUP_FAILURES) as response:
            size = _size(response)
            if response.ok and size is not None and (size or method == "GET"):
                return InputFile(url, size, f"{size}-{_stamp(response)}")
    _require_success(response, url)
    with HttpFile(InputFile(url, 0, UNSEEN)) as stream:
        state = xxhash.xxh3_128()
        while block := stream.read(1 << 20):
            state.update(block)
        return InputFile(url, stream.tell(), f"{stream.tell()}-{_stamp(response)}#{state.hexdigest()}")


class HttpFile(io.RawIOBase):
    """One streaming request, made anew from the current position after a seek or a broken transfer."""

    def __init__(self, file: InputFile) -> None:
        self._url = file.path
        self._size = None if file.fingerprint == UNSEEN else file.size
        self._stamp = file.fingerprint.partition("-")[2].partition("#")[0]
        self._position = 0
        self._response: Response | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            offset += describe_url(self._url).size if self._size is None else self._size
        elif whence == io.SEEK_CUR:
            offset += self._position
        if offset != self._position:
            self._disconnect()
            self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        from urllib3.exceptions import HTTPError

        if self._size is not None and self._position >= self._size:
            return 0
        for attempt in range(MAX_FAILURES):
            with suppress(HTTPError):
                data = (self._response or self._connect()).raw.read1(len(buffer))
                if data or self._size is None:
                    buffer[: len(data)] = data
                    self._position += len(data)
                    return len(data)
            self._disconnect()
            time.sleep(_pause(attempt))
        raise WebtextError(
            f"{without_credentials(self._url)}: the transfer keeps breaking off at byte {self._position:,}."
            " Run again to go on with the unfinished files."
        )

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _connect(self) -> "Response":
        headers = {"Range": f"bytes={self._position}-"} if self._position else {}
        self._response = response = _request("GET", self._url, headers, MAX_FAILURES)
        _require_success(response, self._url)
        size, stamp = _size(response), _stamp(response)
        resized = None not in (size, self._size) and size != self._size
        if resized or (stamp and self._stamp and stamp != self._stamp):
            raise WebtextError(f"{without_credentials(self._url)} changed during the run. Run again.")
        self._size, self._stamp = self._size or size, self._stamp or stamp
        start = _range(response)[0]
        if start > self._position:
            raise WebtextError(f"{without_credentials(self._url)}: the server sent another range than was asked for")
        while start < self._position and (data := response.raw.read1(min(self._position - start, 1 << 20))):
            start += len(data)  # the server ignores ranges
        return response

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None


def _request(method: str, url: str, headers: dict[str, str], max_failures: int) -> "Response":
    """Return the first answer that does not mean "try later"."""
    import requests

    global _last_request
    headers = headers | {"User-Agent": "webtext", "Accept-Encoding": "identity"}
    failures, waited = 0, 0.0
    for attempt in count():
        time.sleep(max(0, _last_request + MIN_GAP_S - time.monotonic()))
        _last_request = time.monotonic()
        pause = _pause(attempt)
        try:
            response = requests.request(method, url, headers=headers, stream=True, timeout=TIMEOUT_S)
        except (requests.RequestException, ValueError) as error:
            failures += 1
            lasting = isinstance(error, requests.exceptions.SSLError | requests.TooManyRedirects | ValueError)
            if lasting or failures == max_failures:
                raise WebtextError(f"{without_credentials(url)}: {_first_cause(error, url)}") from None
        else:
            if response.status_code not in _BUSY:
                return response
            response.close()
            failures, pause = 0, max(pause, seconds_to_wait(response.headers.get("Retry-After", "").strip()))
            if waited + pause > PATIENCE_S:
                break
        time.sleep(pause)
        waited += pause
    raise WebtextError(
        f"{without_credentials(url)}: the server is too busy (status {response.status_code}, after waiting"
        f" {waited:.0f} s). Run again later to go on with the unfinished files."
    )


def _pause(attempt: int) -> float:
    return min(MIN_RETRY_S * 1.5**attempt, MAX_RETRY_S)


def _first_cause(error: BaseException, url: str) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error).replace(url, without_credentials(url))


def _require_success(response: "Response", url: str) -> None:
    if (status := response.status_code) not in (200, 206):
        raise WebtextError(f"{without_credentials(url)}: the server answered {status}.{_ADVICE.get(status, '')}")


def seconds_to_wait(retry_after: str) -> float:
    """Read a Retry-After header, which holds seconds or a date. Junk asks for no wait."""
    with suppress(ValueError, OverflowError):
        if retry_after.replace(".", "", 1).isdecimal():
            return float(retry_after)
        date = parsedate_to_datetime(retry_after)
        return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
    return 0


def _range(response: "Response") -> tuple[int, str]:
    """Return where in the file a response's body begins, and the size that it gives for the whole file."""
    if response.status_code != 206:
        return 0, response.headers.get("Content-Length", "")
    span, _, total = response.headers.get("Content-Range", "").removeprefix("bytes").partition("/")
    start = span.partition("-")[0].strip()
    if not start.isdecimal():
        raise WebtextError(f"{without_credentials(response.url)}: the server sent a range without saying which")
    return int(start), total


def _size(response: "Response") -> int | None:
    total = _range(response)[1].strip()
    return int(total) if total.isdecimal() else None


def _stamp(response: "Response") -> str:
    stamp = response.headers.get("ETag") or response.headers.get("Last-Modified") or ""
    return stamp.removeprefix("W/").replace('"', "").replace("#", "")
