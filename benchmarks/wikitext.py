"""Wikitext to plain text, against mwparserfromhell's `strip_code`: CPU time, and the markup that is left over."""

import json
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from webtext import storage
from webtext.pipeline.sources.documents import Text
from webtext.pipeline.sources.slices import whole
from webtext.pipeline.sources.streams import no_progress
from webtext.pipeline.sources.wikipedia import read_articles
from webtext.pipeline.sources.wikitext import plain_text

from harness import DATA, ROOT, measure, peer_command, report

LEFTOVER = re.compile(r"thumb\||Category:|<ref|\{\||'''|^\s*External links\s*$", re.MULTILINE)


def figures(cpu_s: float, texts: list[str], megabytes: float) -> dict[str, float]:
    return {
        "mb_per_cpu_s": round(megabytes / cpu_s, 1),
        "articles_with_leftovers": sum(bool(LEFTOVER.search(text)) for text in texts),
    }


def main() -> None:
    dumps = [whole(storage.describe(str(path))) for path in sorted(DATA.glob("reference/wikipedia/enwiki-*.xml.bz2"))]
    records = [record for dump in dumps for record in read_articles(dump, Counter(), no_progress)]
    pages = [record.text for record in records if isinstance(record, Text)]
    megabytes = sum(len(page.encode()) for page in pages) / 1e6

    start = time.process_time()
    texts = [plain_text(page) for page in pages]
    ours = figures(time.process_time() - start, texts, megabytes)

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "pages.json")).write_text(json.dumps(pages))
        peer = json.loads(measure([*peer_command(ROOT / "benchmarks/peers/mwparserfromhell_text.py"), path]).output)
    theirs = figures(peer["cpu_s"], peer["texts"], megabytes)
    report({"articles": len(pages), "mb": round(megabytes, 1), "webtext": ours, "mwparserfromhell": theirs})


if __name__ == "__main__":
    main()
