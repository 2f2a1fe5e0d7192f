"""Builds whole corpora, and reads them back with nothing but NumPy, Arrow and tiktoken."""

import hashlib
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import tiktoken
import yaml
from huggingface_hub import hf_hub_download
from tiktoken.load import data_gym_to_mergeable_bpe_ranks
from tiktoken_ext.openai_public import r50k_pat_str

from webtext.pipeline import graph
from webtext.pipeline.engine.run import Executor, Run
from webtext.pipeline.recipe_file import make_recipe

from support import html_page, prose, write_jsonl, write_warc

END = 50256
WEBTEXT = [sys.executable, "-m", "webtext"]


class Recorder(Executor):
    """Performs tasks in this process, and notes the stages that had any."""

    def __init__(self):
        self.stages = set()

    def run(self, phase):
        self.stages.add(phase.stage.name)
        super().run(phase)


def build(folder, **settings):
    """Build in this process. Returns the names of the stages that had work to do."""
    run = Run(make_recipe(settings), str(folder), Recorder())
    graph.check(run)
    graph.build_corpus(run)
    return run.executor.stages


def text_source(folder, name, texts, **settings):
    write_jsonl(folder / f"{name}.jsonl", texts)
    return {"kind": "documents", "paths": [f"{name}.jsonl"], **settings}


def write_recipe(folder, **settings):
    (folder / "recipe.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return folder / "recipe.yaml"


def command(*arguments, **options):
    return subprocess.run([*WEBTEXT, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


@cache
def gpt2_file(name):
    return hf_hub_download("openai-community/gpt2", name)


@cache
def gpt2():
    """tiktoken's own reading of GPT-2's files."""
    ranks = data_gym_to_mergeable_bpe_ranks(gpt2_file("merges.txt"), gpt2_file("vocab.json"))
    return tiktoken.Encoding("gpt2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={"<|endoftext|>": END})


def manifest_of(corpus):
    return json.loads((corpus / "manifest.json").read_text())


def rows_of(corpus, folder="documents"):
    return pq.read_table(corpus / folder).to_pylist()


def tokens_of(corpus, split="train"):
    manifest = manifest_of(corpus)
    offset, dtype = 1024 * (manifest["shard_format"] == "llmc"), f"<u{manifest['token_bytes']}"
    paths = [corpus / shard["path"] for shard in manifest["shards"] if shard["split"] == split]
    return np.concatenate([np.empty(0, dtype), *(np.fromfile(path, dtype, offset=offset) for path in paths)])


def texts_of(corpus, split="train", encoding=None, end=END):
    """Decode llm.c shards, where the end-of-text token comes before each document."""
    tokens = tokens_of(corpus, split)
    before, *documents = np.split(tokens, np.flatnonzero(tokens == end))
    assert not len(before)
    return [(encoding or gpt2()).decode(ids[1:].tolist()) for ids in documents]


def shard_hashes(corpus):
    files = (path for path in sorted(Path(corpus, "shards").rglob("*")) if path.is_file())
    return {str(path.relative_to(corpus)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def assert_accounted(corpus):
    kept, dropped = rows_of(corpus), rows_of(corpus, "dropped")
    for name, source in manifest_of(corpus)["sources"].items():
        own = [row for row in kept if row["source"] == name]
        assert source["read"] == source["documents"] + sum(source["dropped"].values())
        assert (source["documents"], source["tokens"]) == (len(own), sum(row["tokens"] for row in own))
        assert sum(source["dropped"].values()) == sum(row["source"] == name for row in dropped)


def mixed_recipe(folder):
    """Write a recipe that needs every kind of exchange: copies across sources, a benchmark, weights and validation."""
    for file in range(3):
        pages = [(f"https://a.example/{file}/{n}", html_page(prose(15 * file + n))) for n in range(20)]
        write_warc(folder / "warcs" / f"{file}.warc.gz", pages)
    write_jsonl(folder / "quiz.jsonl", [prose(60, 40)[1500:1700]])
    texts = [prose(n) + " Again." for n in range(40, 60)] + [prose(n, 40) for n in range(60, 80)]
    return write_recipe(
        folder,
        sources={
            "web": {"kind": "crawl", "paths": "warcs", "weight": 3},
            "texts": text_source(folder, "texts", texts, weight=1),
        },
        benchmarks={"quiz": "quiz.jsonl"},
        shards={"shard_tokens": 8000, "validation": 0.05},
    )
