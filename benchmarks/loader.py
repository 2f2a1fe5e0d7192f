"""Tokens a second of webtext.Loader, nanoGPT's memmap batching and datatrove's dataset, on the same 2 GB of shards."""

import json
import shutil
import subprocess

from harness import DATA, ROOT, build, report, scratch

TOKENS = 1_000_000_000

with scratch() as folder:
    corpus = folder / "corpus"
    source = {"kind": "documents", "paths": [DATA / "reference/wikipedia/enwiki-articles.jsonl.gz"], "filters": []}
    shards = {"format": "datatrove", "tokens": TOKENS, "max_epochs": 1000}
    build(corpus, sources={"wikipedia": source}, dedup=False, shards=shards)
    shutil.rmtree(corpus / "work")
    with (folder / "train.bin").open("wb") as whole:  # nanoGPT reads one file, of the same bare tokens
        for path in sorted(corpus.glob("shards/train/*.ds")):
            with path.open("rb") as shard:
                shutil.copyfileobj(shard, whole)
    command = [ROOT / ".ci/readers", ROOT / "benchmarks/peers/token_batches.py", corpus, folder / "train.bin"]
    report({"tokens": TOKENS} | json.loads(subprocess.check_output(command)))
