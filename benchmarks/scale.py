"""Cost per document and memory at 500,000 and 5 million documents, and the gain from a second worker.

Takes about 15 minutes and 20 GB of disk.
"""

import json
import random
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import xxhash

from harness import WEBTEXT, build, measure, real_texts, report, scratch, warm_caches, write_texts

FILTERS = ["wikipedia", "language", "gopher", "c4", "fineweb", "personal_data"]


def documents(count: int) -> Iterator[str]:
    """Five real sentences each. One in twenty is a copy of an earlier document, and one in twenty a near copy."""
    texts = real_texts("reference/c4/*", "reference/wikipedia/*.jsonl.gz")
    sentences = [each for text in texts for each in re.findall(r"\b[A-Z][^.\n]{60,160}\.", text)]
    chance = random.Random(0)
    for number in range(count):
        fate = chance.random()
        seed = chance.randrange(number + 1) if fate < 0.1 else number
        picks = (xxhash.xxh3_64_intdigest(b"%d" % seed, place) % len(sentences) for place in range(5))
        yield " ".join(sentences[pick] for pick in picks) + " Read more." * (fate < 0.05)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def lookups(corpus: Path) -> dict[str, float]:
    shard = json.loads((corpus / "manifest.json").read_text())["shards"][-1]["path"]
    commands = {"inspect": [], "why": ["https://a.example/400000"], "trace": [shard, "1000"]}
    return {f"{name}_s": round(measure([WEBTEXT, name, corpus, *rest]).wall_s, 2) for name, rest in commands.items()}


def run(folder: Path, path: Path, workers: int) -> dict[str, object]:
    corpus = folder / "corpus"
    source = {"kind": "documents", "paths": path, "filters": FILTERS}
    figures = build(corpus, f"--workers={workers}", sources={"a": source})
    sizes = {entry.name: folder_bytes(entry) >> 20 for entry in [*corpus.glob("*/"), *corpus.glob("work/*/")]}
    figures |= {"cpu_us_per_document": round(1e6 * figures["cpu_s"] / figures["read"], 1), **lookups(corpus)}
    details = {"input_mb": path.stat().st_size >> 20, "tasks": len(list(corpus.glob("work/*/*.done"))), "mb": sizes}
    shutil.rmtree(corpus)
    return figures | details


def main() -> None:
    with scratch() as folder:
        warm_caches(folder)
        small = run(folder, write_texts(folder / "input.jsonl", documents(500_000)), 2)
        path = write_texts(folder / "input.jsonl", documents(5_000_000))
        report({"500k": small, "5M": run(folder, path, 2), "5M_one_worker": run(folder, path, 1)})


if __name__ == "__main__":
    main()
