"""A fetching task's queue and its memory of hosts, on disk so that one task can take any number of links."""

import sqlite3
from collections.abc import Iterable, Iterator

import pyarrow as pa

from webtext.urls import well_formed

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -65536;
    CREATE TABLE links (site TEXT, port TEXT, key BLOB, url TEXT, PRIMARY KEY (site, port, key)) WITHOUT ROWID;
    CREATE TABLE pauses (site TEXT PRIMARY KEY, ready_at REAL) WITHOUT ROWID;
    CREATE TABLE robots (origin TEXT PRIMARY KEY, time REAL, content BLOB);"""


class Frontier:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file, which goes with the process
        self._database.executescript(_TABLES)

    def add_links(self, links: pa.Table) -> None:
        """Queue addresses. Of those that share a key, one is requested."""
        for batch in links.to_batches(10_000):
            keys, urls = batch["key"].to_pylist(), batch["url"].to_pylist()
            rows = zip(map(well_formed, urls), keys, urls, strict=True)
            self._database.executemany(
                "INSERT INTO links VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET url = max(url, excluded.url)",
                ((address.site, address.port, key, url) for address, key, url in rows),
            )

    def queues(self) -> Iterable[tuple[str, str, int]]:
        """Yield each site and port with its number of links. The longest queues start first, since they end last.

        Ports have queues of their own, so that a dead one does not keep a live one from being tried.
        """
        return self._database.execute("SELECT site, port, count(*) FROM links GROUP BY site, port ORDER BY 3 DESC")

    def urls(self, site: str, port: str) -> Iterator[str]:
        rows = self._database.execute("SELECT url FROM links WHERE site = ? AND port = ?", (site, port))
        return (url for (url,) in rows)

    def pause(self, site: str, ready_at: float) -> None:
        self._database.execute(
            "INSERT INTO pauses VALUES (?, ?) ON CONFLICT DO UPDATE SET ready_at = max(ready_at, excluded.ready_at)",
            (site, ready_at),
        )

    def ready_at(self, site: str) -> float:
        row = self._database.execute("SELECT ready_at FROM pauses WHERE site = ?", (site,)).fetchone()
        return row[0] if row else 0.0

    def remember_robots(self, origin: str, time: float, content: bytes) -> None:
        self._database.execute(
            "INSERT INTO robots VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
            " SET time = excluded.time, content = excluded.content WHERE excluded.time > time",
            (origin, time, content),
        )

    def robots(self, origin: str) -> tuple[float, bytes]:
        """Return when an origin's robots.txt was read, or 0, and what it said."""
        row = self._database.execute("SELECT time, content FROM robots WHERE origin = ?", (origin,)).fetchone()
        return row or (0.0, b"")

    def close(self) -> None:
        self._database.close()
