"""Web sites on loopback addresses, with a log of what they were asked."""

import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from threading import Thread
from typing import NamedTuple

from support import html_page, prose


class Request(NamedTuple):
    time: float
    path: str
    headers: dict


def answer(status, body=b"", **headers):
    """A route that always gives one response. Underscores in header names stand for hyphens."""

    def route(handler):
        handler.send_response(status)
        for name, value in ({"Content_Type": "text/html", "Content_Length": len(body)} | headers).items():
            if value is not None:
                handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        handler.wfile.write(body)

    return route


def page(seed, **headers):
    return answer(200, html_page(prose(seed)), **headers)


def redirect(location, **headers):
    return answer(302, Location=location, **headers)


def robots(text):
    return answer(200, text.encode(), Content_Type="text/plain")


def in_turn(*routes):
    """Answer with each route once, and with the last from then on."""
    waiting = list(routes)
    return lambda handler: (waiting.pop(0) if len(waiting) > 1 else waiting[0])(handler)


def slow(seconds, route):
    return lambda handler: (time.sleep(seconds), route(handler))


def streamed(chunk, count, gap=0.0):
    """A page of unknown length, sent piece by piece."""

    def route(handler):
        answer(200, Content_Length=None, Connection="close")(handler)
        for _ in range(count):
            handler.wfile.write(chunk)
            time.sleep(gap)

    return route


def hang_up(handler):
    handler.close_connection = True


class Site(ThreadingHTTPServer):
    """Serves `routes` by path. Any other path is a page of its own, except robots.txt, which is missing."""

    request_queue_size = 128

    def __init__(self, address, routes, tls=None):
        super().__init__((address, 0), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"http{'s' if tls else ''}://{address}:{self.server_port}"
        self.routes = {"/robots.txt": answer(404)} | routes
        self.log = []
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_bind(self):
        self.socket.bind(self.server_address)  # the standard one also looks the address up
        self.server_address = self.socket.getsockname()
        self.server_port = self.server_address[1]

    def stop(self):
        self.shutdown()
        self.server_close()

    @property
    def paths(self):
        return [request.path for request in self.log]


def gaps(*sites):
    """Return the seconds between one request and the next."""
    return [later - earlier for earlier, later in pairwise(sorted(each.time for site in sites for each in site.log))]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.log.append(Request(time.time(), self.path, dict(self.headers)))
        (self.server.routes.get(self.path) or page(self.server.server_address[0] + self.path))(self)

    def handle(self):
        with suppress(OSError):  # the fetcher hangs up on pages that it does not want
            super().handle()

    def log_message(self, *arguments):
        pass
