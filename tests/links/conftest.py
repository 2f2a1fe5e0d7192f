import os
import socket

import pytest
from mock_web import Site


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """A resolver that never asks the network. It knows loopback addresses, and what a test adds: name -> address."""
    known, real = {}, socket.getaddrinfo

    def resolve(host, port, *arguments, **keywords):
        address = known.get(host, host if host.startswith("127.") else socket.EAI_NONAME)
        address = address() if callable(address) else address
        if isinstance(address, int):
            raise socket.gaierror(address, "no answer from the test's resolver")
        return real(address, port, socket.AF_INET, socket.SOCK_STREAM, 0, socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    return known


@pytest.fixture
def site():
    """Start sites, each on a loopback address of its own unless one is given."""
    started = []

    def start(routes=None, address=None, tls=None):
        started.append(Site(address or f"127.0.0.{len(started) + 2}", routes or {}, tls))
        return started[-1]

    yield start
    for each in started:
        each.stop()
