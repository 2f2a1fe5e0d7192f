"""Posts per CPU second from a Reddit dump to distinct links, beside a plain zstandard and json loop, and peak memory.

The dumps repeat the real posts of 2020 to 2024 with fresh ids, URLs and scores. The large one has only the fields that
are read, so that it is quick to make. Usage: links.py [POSTS [POSTS_FOR_MEMORY]]
"""

import csv
import gzip
import io
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import zstandard

SELF_SHARE = 0.35
REPOST_SHARE = 0.1
SCORES = (0, 1, 1, 1, 1, 2, 3, 8, 40, 700)
_READ_FIELDS = ("subreddit", "created_utc", "over_18")


def lines_of(path: Path) -> list[str]:
    with gzip.open(path, "rt", newline="") as file:
        return list(file)


def posts(count: int, whole: bool) -> Iterator[str]:
    from harness import DATA

    real = [json.loads(line) for line in lines_of(DATA / "reddit/pushshift-api-submissions.ndjson.gz")]
    real += [json.loads(line) for line in (DATA / "reddit/RS_mixed-years.ndjson").read_text().splitlines()[-10:]]
    kept = [[name for name in post if name not in ("id", "url", "score", "is_self")] for post in real]
    rests = [
        json.dumps({name: post[name] for name in (names if whole else _READ_FIELDS)}, separators=(",", ":"))[1:]
        for post, names in zip(real, kept, strict=True)
    ]
    tables = (csv.DictReader(lines_of(path)) for path in sorted(DATA.glob("reddit/top-2013/*.csv.gz")))
    urls = [row["url"] for table in tables for row in table if row["is_self"] == "False"]
    # The number goes after the host, so that each URL keeps its own ending, query and fragment.
    parts = [[json.dumps(part)[1:-1] for part in (*url.split("/", 3), "")] for url in urls]
    chance = random.Random(0).random
    for number in range(count):
        link = int(number * chance()) if chance() < REPOST_SHARE else number
        scheme, _, host, rest, *_ = parts[link % len(parts)]
        is_self, score = str(chance() < SELF_SHARE).lower(), SCORES[int(chance() * len(SCORES))]
        yield (
            f'{{"id":"{number:x}","is_self":{is_self},"score":{score},"url":"{scheme}//{host}/{link:x}/{rest}",'
            f"{rests[number % len(rests)]}\n"
        )


def write_dump(path: Path, count: int, whole: bool) -> Path:
    lines = posts(count, whole)
    with zstandard.open(path, "wb", zstandard.ZstdCompressor(level=1)) as file:
        while batch := "".join(islice(lines, 10_000)):
            file.write(batch.encode())
    return path


def plain_loop(dump: Path) -> None:
    """What the usual scripts do. It neither merges spellings nor accounts for what it leaves out."""
    reader = zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(dump.open("rb"))
    with dump.with_suffix(".txt").open("w") as output:
        for line in io.TextIOWrapper(reader, encoding="utf-8"):
            post = json.loads(line)
            if not post["is_self"] and not post["over_18"] and post["score"] >= 3:
                print(post["url"], file=output)


def harvest(dump: Path) -> None:
    from webtext.pipeline.engine.run import Run
    from webtext.pipeline.recipe_file import make_recipe
    from webtext.pipeline.stages import links

    run = Run(make_recipe({"sources": {"web": {"kind": "reddit", "paths": dump}}, "output": dump.with_suffix("")}))
    links.harvest_links(run)
    print(json.dumps(run.findings.counts["web"]))


def main(count: int = 1_000_000, large: int = 10_000_000) -> None:
    from harness import measure, report

    with tempfile.TemporaryDirectory() as folder:
        dump = write_dump(Path(folder, "whole.zst"), count, whole=True)
        ours, plain = (measure([sys.executable, __file__, side, dump]) for side in ("harvest", "plain_loop"))
        peaks = {}
        for size in (large // 5, large):
            slim = write_dump(Path(folder, f"slim{size}.zst"), size, whole=False)
            peaks[size] = measure([sys.executable, __file__, "harvest", slim]).peak_mb
    report(
        {
            "counts": json.loads(ours.output),
            "webtext": ours.figures() | {"posts_per_cpu_s": round(count / ours.cpu_s)},
            "plain_loop": plain.figures() | {"posts_per_cpu_s": round(count / plain.cpu_s)},
            "speedup": round(plain.cpu_s / ours.cpu_s, 2),
            "peak_mb_by_posts": peaks,
        }
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["harvest", path]:
            harvest(Path(path))
        case ["plain_loop", path]:
            plain_loop(Path(path))
        case sizes:
            main(*map(int, sizes))
