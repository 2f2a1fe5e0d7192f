"""How long the reading commands take, as whole processes: on the corpus that is named, or on 5 million documents.

Those are written directly, since lookups depend only on the rows: real URLs made distinct, with a few tokens each.
"""

import csv
import gzip
import hashlib
import statistics
import sys
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext import Corpus
from webtext.documents import parquet_chunks, table_of
from webtext.manifests.schema import Shard, SourceAccount
from webtext.manifests.tables import KEPT, LEFT_OUT, TRACE

from harness import DATA, WEBTEXT, build, measure, report, scratch, warm_caches, write_texts

FILES, KEPT_ROWS, DROPPED_ROWS, SHARDS = 100, 50_000, 10_000, 10
TEXT = "A short text."
REPEATS = 5


def write_corpus(folder: Path) -> Corpus:
    """Build a corpus of one document, and replace its tables and its shard."""
    sources = {"web": {"kind": "documents", "paths": [write_texts(folder / "one.jsonl", [TEXT])]}}
    build(folder / "corpus", sources=sources, shards={"format": "nanogpt"})
    corpus, random = Corpus(folder / "corpus"), np.random.default_rng(0)
    tokens, files = corpus.tokens(0).astype("<u2"), corpus.manifest.files
    dumps = sorted(DATA.glob("reddit/top-2013/*.csv.gz"))
    links = pa.array(row["url"] for path in dumps for row in csv.DictReader(gzip.open(path, "rt")))  # noqa: SIM115
    pages = pc.replace_substring_regex(links, "[?#].*", "")

    def write(path: str, content: bytes) -> str:
        Path(corpus.path, path).write_bytes(content)
        return hashlib.sha256(content).hexdigest()

    def write_table(path: str, schema: pa.Schema, group_rows: int, **columns: object) -> str:
        rows = len(columns["id"])
        whole = {name: pa.repeat(each, rows) if isinstance(each, str | int) else each for name, each in columns.items()}
        return write(path, b"".join(parquet_chunks(schema, [table_of(schema, **whole)], group_rows)))

    def origins(rows: int) -> dict[str, object]:
        ids = pa.array(np.frombuffer(random.bytes(16 * rows).hex().encode(), "S32")).cast(pa.string())
        numbers = pa.array(random.integers(10**9, size=rows)).cast(pa.string())
        urls = pc.binary_join_element_wise(pages.take(random.integers(len(pages), size=rows)), numbers, "/")
        return {"id": ids, "source": "web", "url": urls}

    ids = []
    for number in range(FILES):
        kept, name = origins(KEPT_ROWS), f"web-{number:05}.parquet"
        dropped = origins(DROPPED_ROWS) | {"reason": "exact_duplicate", "kept_id": kept["id"][:DROPPED_ROWS]}
        kept |= {"text": TEXT, "tokens": len(tokens), "split": "train"}
        files[f"documents/{name}"] = write_table(f"documents/{name}", KEPT, 4096, **kept)
        files[f"dropped/{name}"] = write_table(f"dropped/{name}", LEFT_OUT, 4096, **dropped)
        ids.append(kept["id"])
    for path in Path(corpus.path, "shards").iterdir():
        path.unlink()
    shards, documents = [], FILES * KEPT_ROWS
    for number, own in enumerate(np.split(random.permutation(documents), SHARDS)):
        path, trace, size = f"shards/{number}.bin", f"shards/{number}.trace", len(own) * len(tokens)
        rows = {"id": pa.concat_arrays(ids).take(own), "source": "web", "start": np.arange(0, size, len(tokens))}
        companions = {trace: write_table(trace, TRACE, 1 << 16, **rows, tokens=len(tokens), position=0)}
        checksum = write(path, tokens.tobytes() * len(own))
        shards.append(Shard(path, "train", size, checksum, {"web": size}, trace, companions))
    drops, total = {"exact_duplicate": FILES * DROPPED_ROWS}, documents * len(tokens)
    account = SourceAccount(
        "documents", documents + FILES * DROPPED_ROWS, drops, documents, total, 0, 0, 1, total, 0, 1
    )
    write("manifest.json", msgspec.json.encode(replace(corpus.manifest, sources={"web": account}, shards=shards)))
    return Corpus(corpus.path)


def time_command(*arguments: object) -> dict[str, float]:
    costs = [measure([WEBTEXT, *map(str, arguments)]).figures() for _ in range(REPEATS)]
    return {name: statistics.median(cost[name] for cost in costs) for name in ("wall_s", "cpu_s")}


with scratch() as folder:
    warm_caches(folder)
    corpus = Corpus(sys.argv[1]) if sys.argv[1:] else write_corpus(folder)
    sources, shard = corpus.manifest.sources.values(), corpus.manifest.shards[-1]
    (kept,) = corpus.sample(1)
    questions = {
        "inspect": ["inspect"],
        "trace": ["trace", shard.path, shard.tokens - 1],
        "why_id": ["why", kept.id],
        "sample": ["sample"],
        "verify": ["verify"],
    }
    if kept.url:
        questions |= {"why_url": ["why", kept.url], "why_other_spelling": ["why", f"{kept.url}#top"]}
    # The longest search: for the URL, then for the kept copy, then through the traces.
    if reason := next((each for source in sources for each in source.dropped if each.endswith("_duplicate")), None):
        (duplicate,) = corpus.sample(1, reason=reason)
        questions["why_duplicate"] = ["why", duplicate.url or duplicate.id]
    figures = {"help": time_command("--help")}
    figures |= {name: time_command(command, corpus.path, *rest) for name, (command, *rest) in questions.items()}
    counts = {name: sum(getattr(source, name) for source in sources) for name in ("read", "documents")}
    report(counts | figures)
