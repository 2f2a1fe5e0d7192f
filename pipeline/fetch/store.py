"""`fetched/`: WARC files with one record for each address that was tried, and its status.

Records are only ever added. A local file is named `.warc.gz.open` while it grows, so a kill loses no finished page and
every `.warc.gz` is whole. An object store cannot append, so there the records are uploaded every few seconds.
"""

import io
import os
import secrets
import time
from collections import deque
from collections.abc import Sequence
from typing import BinaryIO

import msgspec
from isal import igzip
from warcio import StatusAndHeaders, WARCWriter

from webtext import storage
from webtext.documents import without_credentials
from webtext.manifests.schema import Damage
from webtext.pipeline.engine.work import Job
from webtext.pipeline.sources.slices import open_input, whole
from webtext.pipeline.sources.warc_records import RecordReader
from webtext.storage import InputFile

PAGE, REDIRECT, ROBOTS = "page", "redirect", "robots"  # any other status is a failure, and the reason of a drop
PRIVATE_ADDRESS = "fetch_private_address"
NOT_HTML = "fetch_not_html"

FILE_BYTES = 32 << 20
UPLOAD_SECONDS = 10
_WHOLE, _OPEN = ".warc.gz", ".open"
_MAX_DETAIL_CHARACTERS = 300
_PASSING = {
    *(f"fetch_{cause}" for cause in ("connection", "dns", "host_busy", "robots_unreachable", "timeout", "tls")),
    *(f"fetch_http_{code}" for code in (408, 425, 429, *range(500, 600))),
}


class Outcome(msgspec.Struct, frozen=True):
    """What came of one address."""

    status: str
    detail: str = ""
    target: str = ""  # where a redirect leads, or the private address that was refused
    status_line: str = ""  # such as `200 OK`, if there is a response worth keeping
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""


def may_pass(status: str) -> bool:
    """Tell whether `--retry-failed` tries a failure again."""
    return status in _PASSING


def fetched_files(corpus: str) -> list[InputFile]:
    return _listed(corpus, _WHOLE)


def unsealed_files(corpus: str) -> list[InputFile]:
    return _listed(corpus, _WHOLE + _OPEN)


def _listed(corpus: str, ending: str) -> list[InputFile]:
    return [file for name, file in sorted(storage.list_folder(f"{corpus}/fetched").items()) if name.endswith(ending)]


def seal(job: Job, file: InputFile) -> None:
    """Finish a file that a killed task left open. Only the record that was being written can be torn."""
    if not os.path.exists(file.path):  # an earlier attempt has done it
        return
    with open_input(file) as raw:
        last = deque(RecordReader(raw, whole(file)), maxlen=1)
    length = last[0].offset if last and isinstance(last[0], Damage) else file.size
    if length:
        os.truncate(file.path, length)
        os.rename(file.path, file.path.removesuffix(_OPEN))
    else:
        os.unlink(file.path)


class Recorder:
    """Writes one attempt's files, under names that no other attempt has."""

    def __init__(self, corpus: str) -> None:
        self.names: list[str] = []
        self._folder = f"{corpus}/fetched"
        self._file: BinaryIO | None = None
        self._opened_at = 0.0

    def record(self, url: str, outcome: Outcome, ready_at: float) -> None:
        """Add a record. `ready_at` is when the host may next be asked, which later tasks must know too."""
        member = igzip.compress(_warc_record(url, outcome, ready_at), 2, mtime=0)
        file = self._file or self._open()
        file.write(member)
        file.flush()
        if file.tell() >= FILE_BYTES:
            self.close()

    def upload_if_due(self) -> None:
        if isinstance(self._file, io.BytesIO) and time.monotonic() - self._opened_at > UPLOAD_SECONDS:
            self.close()

    def close(self) -> None:
        if (file := self._file) is None:
            return
        self._file, location = None, f"{self._folder}/{self.names[-1]}"
        with file:
            if isinstance(file, io.BytesIO):
                storage.write_bytes(location, file.getvalue())
            else:
                file.flush()  # after a failed write this fails too, and the file is left for `seal`
                os.fsync(file.fileno())
                os.rename(location + _OPEN, location)

    def _open(self) -> BinaryIO:
        self.names.append(f"{time.strftime('%Y%m%d%H%M%S', time.gmtime())}-{secrets.token_hex(8)}{_WHOLE}")
        self._opened_at = time.monotonic()
        if storage.is_local(self._folder):
            os.makedirs(self._folder, exist_ok=True)
            self._file = open(f"{self._folder}/{self.names[-1]}{_OPEN}", "xb")  # noqa: SIM115
        else:
            self._file = io.BytesIO()
        return self._file


def _warc_record(url: str, outcome: Outcome, ready_at: float) -> bytes:
    detail = "".join(filter(str.isprintable, outcome.detail[:_MAX_DETAIL_CHARACTERS]))
    fields = {
        "WebText-Status": outcome.status,
        "WebText-Detail": detail,
        "WebText-Target": outcome.target,
        "WebText-Time": repr(time.time()),
        "WebText-Ready-At": repr(ready_at),
        "WARC-Truncated": "unspecified" if outcome.status_line and outcome.status != PAGE else "",
    }
    output = io.BytesIO()
    writer = WARCWriter(output, gzip=False)
    head = StatusAndHeaders(outcome.status_line, _stored_headers(outcome), protocol="HTTP/1.1")
    record = writer.create_warc_record(
        url,
        "response" if outcome.status_line else "metadata",
        io.BytesIO(outcome.body),
        len(outcome.body),
        warc_content_type="" if outcome.status_line else "text/plain",
        warc_headers_dict={name: value for name, value in fields.items() if value},
        http_headers=head if outcome.status_line else None,
    )
    writer.write_record(record)
    return output.getvalue()


def _stored_headers(outcome: Outcome) -> list[tuple[str, str]]:
    """Headers that do not describe the stored body are renamed, as Common Crawl does."""
    stale = ("transfer-encoding",) if outcome.status == PAGE else ("transfer-encoding", "content-length")
    return [
        (f"X-Crawler-{name}" if name.lower() in stale else name, without_credentials(value))
        for name, value in outcome.headers
        if name.lower() != "set-cookie"
    ]
