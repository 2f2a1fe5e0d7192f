"""Builds crawl files byte by byte, so that tests can break them, and serves them on loopback."""

import gzip
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from webtext import storage
from webtext.manifests.schema import Damage, Findings
from webtext.pipeline.sources.slices import whole
from webtext.pipeline.sources.warc import CrawlReader, Page
from webtext.pipeline.stages import extract

from support import dropped_rows, html_page, kept_rows, make_run, prose


def record(url, block, kind="response", content_type="application/http; msgtype=response", length=None, extra=""):
    length = len(block) if length is None else length
    header = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\nContent-Type: {content_type}\r\n{extra}"
    return f"{header}Content-Length: {length}\r\n\r\n".encode() + block + b"\r\n\r\n"


def response(url, body, headers="Content-Type: text/html\r\n", status="200 OK", **options):
    return record(url, f"HTTP/1.1 {status}\r\n{headers}\r\n".encode() + body, **options)


def url(number):
    return f"http://site.test/{number}"


def page(number, **options):
    return response(url(number), html_page(prose(number)), **options)


def members(records, level=1):
    return b"".join(gzip.compress(each, level, mtime=0) for each in records)


def read(path, content=None):
    """Return the pages and the damage of a whole file, after writing it if `content` is given."""
    if content is not None:
        path.write_bytes(content)
    items = list(CrawlReader(whole(storage.describe(str(path)))))
    return [item for item in items if isinstance(item, Page)], [item for item in items if isinstance(item, Damage)]


def urls(pages):
    return [each.url for each in pages]


def crawl_run(folder, paths, source=None, **settings):
    return make_run(folder, sources={"web": {"kind": "crawl", "paths": paths, **(source or {})}}, **settings)


def extracted(run):
    """Run the stage, and return its kept rows, dropped rows and findings."""
    extract.check(run)
    parts = extract.extract_crawls(run)
    findings = Findings()
    for note in (note for part in parts for note in part.notes):
        findings.add(run.work.read_json(note, Findings))
    kept, dropped = kept_rows(run, parts), dropped_rows(run, parts)
    assert sum(part.read for part in parts) == len(kept) + len(dropped)
    return kept, dropped, findings


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.log.append((self.command, self.path, dict(self.headers), time.monotonic()))
        trouble = server.trouble.pop(0) if server.trouble and self.command == "GET" else {}
        content = server.files.get(self.path)
        status = trouble.get("status") or (404 if content is None else None)
        if status or (self.command == "HEAD" and not server.heads):
            return self._answer(status or 405, {"Content-Length": 0, **trouble.get("headers", {})})
        first, last, headers = 0, len(content) - 1, {"ETag": f'"{hash(content)}"'}
        ranged = server.ranges and "Range" in self.headers
        if ranged:
            start, _, end = self.headers["Range"].removeprefix("bytes=").partition("-")
            first, last = int(start), int(end or last)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
        self._answer(206 if ranged else 200, headers | ({"Content-Length": last + 1 - first} if server.sizes else {}))
        if self.command == "GET":
            self.wfile.write(content[first : last + 1][: trouble.get("cut")])
        return None

    do_HEAD = do_GET

    def _answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    """Serves `files` by path. Each GET first uses up an entry of `trouble`: a `status`, or where to `cut` the body."""

    ranges = heads = sizes = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.trouble, self.log = {}, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, request, address):
        pass  # readers hang up when they have what they need

    def gets(self):
        return [entry for entry in self.log if entry[0] == "GET"]


@contextmanager
def file_server(tls=None):
    with _Server() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
