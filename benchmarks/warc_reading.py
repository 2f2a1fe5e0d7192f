"""CPU time to get the decoded bodies out of the shared pages' WARC files: webtext, warcio, and inflating alone."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from isal import igzip
from warcio import ArchiveIterator

from webtext import storage
from webtext.pipeline.extract.page import MAX_PAGE_BYTES
from webtext.pipeline.sources.http_bodies import decode_body
from webtext.pipeline.sources.slices import whole
from webtext.pipeline.sources.warc import CrawlReader, Page

from harness import DATA, TOOLS, report

ROUNDS = 3


def with_webtext(path: Path) -> int:
    pages = (item for item in CrawlReader(whole(storage.describe(str(path)))) if isinstance(item, Page))
    return sum(len(decode_body(page.payload, page.headers, MAX_PAGE_BYTES)) for page in pages)


def with_warcio(path: Path) -> int:
    with path.open("rb") as file:
        return sum(len(record.content_stream().read()) for record in ArchiveIterator(file))


def inflating_alone(path: Path) -> int:
    with igzip.open(path) as file:
        return sum(map(len, iter(lambda: file.read(1 << 18), b"")))


def cost(read: Callable[[Path], int], paths: list[Path]) -> dict[str, float]:
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        size = sum(map(read, paths))
        times.append(time.process_time() - start)
    return {"bytes": size, "cpu_s": round(min(times), 3), "mb_per_cpu_s": round(size / 1e6 / min(times))}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pages = sorted(DATA.glob("pages/*.parquet"))
        subprocess.run([sys.executable, TOOLS / "make_warcs.py", folder, "4", *pages], check=True, capture_output=True)
        paths = sorted(Path(folder).iterdir())
        report({read.__name__: cost(read, paths) for read in (with_webtext, with_warcio, inflating_alone)})
