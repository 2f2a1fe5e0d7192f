"""Pages per CPU second beside Scrapy, on 1,000 loopback hosts that serve the shared pages gzipped.

Both obey robots.txt, wait a second between requests to a host and save compressed bodies; neither extracts text. Two
more runs show when the 1,000 hosts are done if one more host has 100,000 links, or is slow.
"""

import asyncio
import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from threading import Thread

HOSTS = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(1000)]
BIG_HOST, SLOW_HOST = "127.2.0.1", "127.2.0.2"
PAGES_PER_HOST = 10
DELAY = 1.0
SLOW_SECONDS = 25
GIVE_UP_SECONDS = 90


class Web:
    """Serves in a thread of this process, whose CPU time counts for neither side."""

    def __init__(self, bodies: list[bytes]) -> None:
        self.log: dict[str, list[tuple[float, str]]] = {}
        self.origins: dict[str, str] = {}
        self._bodies = bodies
        loop = asyncio.new_event_loop()
        for host in (*HOSTS, BIG_HOST, SLOW_HOST):
            server = loop.run_until_complete(asyncio.start_server(self._serve, host, 0))
            self.origins[host] = f"http://{host}:{server.sockets[0].getsockname()[1]}"
        Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = writer.get_extra_info("sockname")[0]
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while path := (await reader.readuntil(b"\r\n\r\n")).split()[1].decode():
                self.log.setdefault(host, []).append((time.monotonic(), path))
                if host == SLOW_HOST:
                    await asyncio.sleep(SLOW_SECONDS)
                if path == "/robots.txt":
                    kind, body = b"text/plain", b"User-agent: *\nDisallow: /closed\n"
                else:
                    kind, body = b"text/html\r\nContent-Encoding: gzip", self._bodies[int(path[1:]) % len(self._bodies)]
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n" % (kind, len(body)))
                writer.write(body)
        writer.close()

    def conduct(self) -> dict[str, float]:
        """Return what the log shows about the ordinary hosts."""
        logs = [self.log.get(host, []) for host in HOSTS]
        times = [moment for log in logs for moment, _ in log]
        return {
            "requests": len(times),
            "disallowed_requests": sum(path == "/closed" for log in logs for _, path in log),
            "shortest_gap_s": round(min(b[0] - a[0] for log in logs for a, b in pairwise(log)), 3),
            "first_to_last_request_s": round(max(times) - min(times), 1),
        }


def fetch(urls: Path) -> None:
    """Everything up to extraction: harvesting, downloading, indexing `fetched/` and looking the links up in it."""
    from webtext.pipeline.engine.run import Run
    from webtext.pipeline.fetch.refusals import Rules
    from webtext.pipeline.recipe_file import make_recipe
    from webtext.pipeline.stages.fetch import complete_fetched
    from webtext.pipeline.stages.links import harvest_links

    settings = {"allow_networks": "127.0.0.0/8", "delay": DELAY, "tasks": 1}
    sources = {"web": {"kind": "urls", "paths": urls}}
    run = Run(make_recipe({"sources": sources, "fetch": settings, "output": urls.with_suffix("")}))
    _, resolved = complete_fetched(run, harvest_links(run)["web"].accepted, {"web": Rules(True, True, None)})
    print(json.dumps({"pages": sum(len(run.work.read_bucket(file, 0)) for file in resolved.found)}))


def main() -> None:
    import pyarrow.parquet as pq

    from harness import DATA, ROOT, measure, peer_command, report

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    scrapy = peer_command(ROOT / "benchmarks/peers/scrapy_fetch.py")
    os.environ["no_proxy"] = "*"
    pages = next(pq.ParquetFile(DATA / "pages/wcxb.parquet").iter_batches(300, columns=["html"]))["html"]
    web = Web([gzip.compress(page.as_py(), 4) for page in pages])

    def listed(pages_per_host: int) -> list[str]:
        ordinary = [f"{web.origins[HOSTS[n % len(HOSTS)]]}/{n}" for n in range(pages_per_host * len(HOSTS))]
        return ordinary + [f"{web.origins[host]}/closed" for host in HOSTS]

    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        urls = Path(folder, "urls.txt")
        urls.write_text("\n".join(listed(PAGES_PER_HOST)))
        ours = [sys.executable, __file__]
        for name, command in ("webtext", [*ours, urls]), ("scrapy", [*scrapy, urls, f"{folder}/out.gz", str(DELAY)]):
            web.log.clear()
            cost = measure(command)
            result = json.loads(cost.output)
            rate = {"pages_per_cpu_s": round(result["pages"] / cost.cpu_s)}
            figures[name] = result | rate | cost.figures() | web.conduct()
        figures["speedup"] = round(figures["webtext"]["pages_per_cpu_s"] / figures["scrapy"]["pages_per_cpu_s"], 2)

        burdens = {"alone": (BIG_HOST, 0), "beside_100k_links": (BIG_HOST, 100_000), "beside_slow_host": (SLOW_HOST, 9)}
        for name, (host, count) in burdens.items():
            web.log.clear()
            urls = Path(folder, f"{name}.txt")
            urls.write_text("\n".join([*(f"{web.origins[host]}/{n}" for n in range(count)), *listed(2)]))
            with subprocess.Popen([*ours, urls], stdout=subprocess.DEVNULL) as process:
                deadline = time.monotonic() + GIVE_UP_SECONDS
                while time.monotonic() < deadline and any(len(web.log.get(each, ())) < 3 for each in HOSTS):
                    time.sleep(0.1)
                process.kill()
            figures[name] = web.conduct()
    report(figures)


if __name__ == "__main__":
    fetch(Path(sys.argv[1])) if sys.argv[1:] else main()
