"""Times inputs of other shapes than the main benchmark's, small and large, through the command line and Python."""

import bz2
import gzip
import json
import random
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import scale

from webtext.pipeline.sources.settings import WEB_FILTERS

from harness import DATA, WEBTEXT, build, make_warcs, measure, real_texts, report, scratch, warm_caches, write_texts

# Each writes an input into a folder, ten times as much with `times` at 10, and returns the recipe.
Workload = Callable[[Path, int], dict]


def source(kind: str, paths: Path, **settings: object) -> dict:
    return {"sources": {"a": {"kind": kind, "paths": paths, **settings}}}


def one_huge_file(folder: Path, times: int) -> dict:
    return source("documents", write_texts(folder / "a.jsonl", scale.documents(50_000 * times)))


def one_parquet_file(folder: Path, times: int) -> dict:
    pq.write_table(pa.table({"text": list(scale.documents(20_000 * times))}), folder / "a.parquet", 10_000)
    return source("documents", folder)


def tiny_files(folder: Path, times: int) -> dict:
    for number, text in enumerate(scale.documents(2000 * times)):
        (folder / f"{number}.txt").write_text(text)
    return source("documents", folder)


def very_short_documents(folder: Path, times: int) -> dict:
    words, chance = " ".join(real_texts("reference/c4/*")).split(), random.Random(0)
    texts = (" ".join(chance.choices(words, k=8)) for _ in range(100_000 * times))
    return source("documents", write_texts(folder / "a.jsonl", texts))


def books(folder: Path, times: int) -> dict:
    for path in DATA.glob("reference/books/*"):
        for copy in range(times):
            shutil.copy(path, folder / f"{copy}-{path.name}")
    return source("books", folder) | {"dedup": False}


def wikipedia_dump(folder: Path, times: int) -> dict:
    """A multistream dump, with ten pages in each stream."""
    xml = bz2.decompress((DATA / "reference/wikipedia/enwiki-pages-articles-shortened.xml.bz2").read_bytes())
    pages = re.findall(rb"  <page>.*?</page>\n", xml, re.DOTALL)
    streams = b"".join(bz2.compress(b"".join(pages[start : start + 10])) for start in range(0, len(pages), 10))
    ends = bz2.compress(xml[: xml.index(b"  <page>")]), bz2.compress(b"</mediawiki>\n")
    (folder / "multistream.xml.bz2").write_bytes(ends[0] + streams * 2 * times + ends[1])
    return source("wikipedia", folder) | {"dedup": False}


def other_languages(folder: Path, times: int) -> dict:
    """Documents of ten sentences, in 75 languages."""
    sentences = real_texts("langid/*.jsonl.gz")
    texts = [" ".join(sentences[start : start + 10]) for start in range(0, len(sentences), 10)] * 2 * times
    path = write_texts(folder / "a.jsonl", texts)
    return source("documents", path, filters=WEB_FILTERS) | {"language": "any", "dedup": False}


def mostly_duplicates(folder: Path, times: int) -> dict:
    """One crawl file with ten captures of each page."""
    files = sorted(make_warcs(folder / "all", 20).iterdir())[:times]
    (folder / "a.warc.gz").write_bytes(b"".join(path.read_bytes() for path in files) * 10)
    return source("crawl", folder / "a.warc.gz")


def reddit_with_archive(folder: Path, times: int) -> dict:
    urls = [
        url for path in sorted(DATA.glob("pages/*")) for url in pq.read_table(path, columns=["url"])["url"].to_pylist()
    ]
    links = urls[: 220 * times] + [f"https://gone.example/{number}" for number in range(50_000 * times)]
    posts = ({"id": f"{number:x}", "url": url, "score": 5, "created_utc": 1} for number, url in enumerate(links))
    (folder / "RS.ndjson.gz").write_bytes(gzip.compress("".join(f"{json.dumps(post)}\n" for post in posts).encode(), 1))
    return source("reddit", folder / "RS.ndjson.gz", archive=make_warcs(folder / "warcs"))


def trained_vocabulary(folder: Path, times: int) -> dict:
    path = write_texts(folder / "a.jsonl", scale.documents(10_000 * times))
    return source("documents", path) | {"tokenizer": {"train": 32_000}, "shards": {"format": "megatron"}}


def tokenizer_json(folder: Path, times: int) -> dict:
    path = write_texts(folder / "a.jsonl", scale.documents(5000 * times))
    return source("documents", path) | {"tokenizer": "distilbert/distilgpt2", "shards": {"format": "parquet"}}


WORKLOADS: list[Workload] = [
    one_huge_file,
    one_parquet_file,
    tiny_files,
    very_short_documents,
    books,
    wikipedia_dump,
    other_languages,
    mostly_duplicates,
    reddit_with_archive,
    trained_vocabulary,
    tokenizer_json,
]


def time_workload(workload: Workload, times: int) -> dict[str, float]:
    with scratch() as folder:
        (folder / "input").mkdir()
        figures = build(folder / "corpus", **workload(folder / "input", times))
        figures["rerun_s"] = round(measure([WEBTEXT, "run", folder / "corpus.yaml"]).wall_s, 2)
        shutil.rmtree(folder / "corpus")
        script = f"import webtext; webtext.run({str(folder / 'corpus.yaml')!r}, quiet=True)"
        return figures | {"python_cpu_s": round(measure([sys.executable, "-c", script]).cpu_s, 2)}


def main() -> None:
    """Arguments, if any, name the workloads to run."""
    with scratch() as folder:
        warm_caches(folder)
        figures = {name: measure([WEBTEXT, "demo", folder / "demo"]).figures() for name in ("demo", "demo_again")}
    for workload in WORKLOADS:
        for times in (1, 10) if workload.__name__ in sys.argv or len(sys.argv) == 1 else ():
            figures[f"{workload.__name__}_x{times}"] = time_workload(workload, times)
    report(figures)


if __name__ == "__main__":
    main()
