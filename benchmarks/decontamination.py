"""Measures evaluation hygiene: speed against datatrove, planted examples, memory, and Wikipedia copies.

Name some of `speed`, `planted`, `memory` and `wikipedia` to run only those.
"""

import csv
import gzip
import json
import random
import re
import sys
import tempfile
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tiktoken.load
from huggingface_hub import hf_hub_download

from webtext.filters import wikipedia_share
from webtext.pipeline.engine.parts import coalesce
from webtext.pipeline.engine.run import Run
from webtext.pipeline.recipe_file import make_recipe
from webtext.pipeline.stages import decontaminate, read

from harness import DATA, ROOT, WEBTEXT, measure, peer_command, report

EVALS = {path.stem.replace(".", "-") + "-" + path.parent.name: path for path in sorted(DATA.glob("evals/**/*.*"))}
BENCHMARKS = {name: str(path) for name, path in EVALS.items()}
# The two ways in which a checker may ignore punctuation. Neither shares code with webtext.
SPLITTERS: list[Callable[[str], list[str]]] = [
    lambda text: re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()),
    lambda text: re.sub(r"[^\w\s]|_", "", unicodedata.normalize("NFKC", text).casefold()).split(),
]


def examples_in(path: Path) -> list[str]:
    """Return each example as a page would show it."""
    lines = [line for line in path.read_text().split("\n") if line.strip()]
    if path.suffix == ".txt":
        return lines
    return [
        f"{row['query']} {row['choices'][row['gold']]}"
        if "query" in row
        else f"{row['context_options'][row['gold']]} {row['continuation']}"
        if "continuation" in row
        else row["text"]
        for row in map(json.loads, lines)
    ]


def web_texts() -> list[str]:
    paths = [*sorted(DATA.glob("reference/c4/*")), DATA / "reference/webtext/webtext-1k.jsonl.gz"]
    return [json.loads(line)["text"] for path in paths for line in gzip.decompress(path.read_bytes()).splitlines()]


def write_texts(path: Path, texts: Iterable[str]) -> str:
    with path.open("w") as file:
        file.writelines(json.dumps({"text": text, "url": f"{path.stem}:{n}"}) + "\n" for n, text in enumerate(texts))
    return str(path)


def build(folder: Path, **recipe: Any) -> tuple[Any, dict[str, Any]]:
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    cost = measure([WEBTEXT, "run", folder / "recipe.yaml", "--workers", "1"])
    return cost, json.loads((folder / recipe.get("output", "corpus") / "manifest.json").read_text())


def speed(folder: Path) -> dict[str, Any]:
    """Time each side once its code is loaded. Ours also reads and writes files, cuts, and counts 8-grams."""
    documents = write_texts(folder / "web.jsonl", texts := web_texts())
    seconds = []
    for attempt in range(4):
        sources = {"web": {"kind": "documents", "paths": documents}}
        run = Run(make_recipe({"sources": sources, "benchmarks": BENCHMARKS, "output": f"{attempt}"}), str(folder))
        parts = coalesce(read.read_texts(run))
        start = time.process_time()
        decontaminate.check(run)
        decontaminate.decontaminate(run, parts)
        seconds.append(time.process_time() - start)
    ours = float(np.median(seconds[1:]))
    (folder / "examples.json").write_text(json.dumps([text for path in EVALS.values() for text in examples_in(path)]))
    command = peer_command(ROOT / "benchmarks/peers/datatrove_decontamination.py")
    peer = json.loads(measure([*command, folder / "examples.json", documents]).output)
    return {
        "text_mb": round(sum(len(text.encode()) for text in texts) / 1e6, 1),
        "ngrams": sum(each.ngrams for each in run.findings.benchmarks.values()),
        "cpu_s_with_index": round(ours, 2),
        "datatrove": {name: round(value, 2) for name, value in peer.items()},
        "speedup": round((peer["index_cpu_s"] + peer["match_cpu_s"]) / ours, 1),
        "speedup_over_its_matching_alone": round(peer["match_cpu_s"] / ours, 1),
    }


def disguise(text: str, chance: random.Random) -> str:
    changes: list[Callable[[str], str]] = [
        str.upper,
        str.title,
        lambda text: re.sub(r"[^\w\s]", "", text),
        lambda text: re.sub(r"[^\w\s]", " ", text),
        lambda text: text.replace("'", "’").replace('"', "”").replace(",", " —"),
        lambda text: re.sub(r" @(.)@ ", r"\1", re.sub(r" (?=n't|'s|[,.])", "", text)),
        lambda text: re.sub(" ", lambda _: chance.choice([" ", " ", "\n", "\u00a0", ", ", "  "]), text),
        lambda text: unicodedata.normalize("NFD", text).replace("fi", "ﬁ"),
    ]
    for change in chance.sample(changes, 2):
        text = change(text)
    return text


def grams(words: list[str], n: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(n)), strict=False)


def holders(texts: list[str], examples: Iterable[str]) -> set[int]:
    """Return which texts hold 13 words of an example, or all of an example of 8 to 12, by either way of splitting."""
    found = set()
    for split in SPLITTERS:
        wanted = {
            gram for words in map(split, examples) if len(words) >= 8 for gram in grams(words, min(len(words), 13))
        }
        openings = {gram[:8] for gram in wanted}
        for number, words in enumerate(map(split, texts)):
            starts = [start for start, gram in enumerate(grams(words, 8)) if gram in openings]
            if any(tuple(words[start : start + n]) in wanted for start in starts for n in range(8, 14)):
                found.add(number)
    return found


def decode_shards(corpus: Path, manifest: dict[str, Any]) -> list[str]:
    files = (hf_hub_download("openai-community/gpt2", name) for name in ("merges.txt", "vocab.json"))
    pieces = {rank: piece for piece, rank in tiktoken.load.data_gym_to_mergeable_bpe_ranks(*files).items()}
    tokens = np.concatenate([np.fromfile(corpus / shard["path"], "<u2", offset=1024) for shard in manifest["shards"]])
    data = b"".join(pieces.get(token, b"\xff") for token in tokens.tolist())
    return [text.decode() for text in data.split(b"\xff") if text]


def planted(folder: Path) -> dict[str, Any]:
    chance = random.Random(0)
    pools = [[text for text in examples_in(path) if len(SPLITTERS[0](text)) >= 8] for path in EVALS.values()]
    examples = [text for pool in pools for text in chance.sample(pool, 91)][:1000]
    chance.shuffle(examples)
    books = [gzip.decompress(path.read_bytes()).decode() for path in sorted(DATA.glob("reference/books/*"))]
    web, book = web_texts(), max(books, key=len)

    def plant(text: str, example: str, share: float) -> str:
        place = text.find(" ", int(share * len(text))) + 1
        return f"{text[:place]}{disguise(example, chance)} {text[place:]}"

    for example in examples[:50]:
        book = plant(book, example, chance.uniform(0.5, 0.95))
    for number, example in zip(chance.sample(range(len(web)), 999), examples[50:] + examples[-1:] * 49, strict=True):
        web[number] = plant(web[number], example, chance.random())
    (folder / "book.txt").write_text(book)
    sources = {
        "web": {"kind": "documents", "paths": write_texts(folder / "web.jsonl", web), "filters": []},
        "books": {"kind": "books", "paths": "book.txt"},
    }
    _, manifest = build(folder, sources=sources, benchmarks=BENCHMARKS, dedup=False, shards={"validation": 0.1})

    decoded = decode_shards(folder / "corpus", manifest)
    dirty = holders(web, examples)
    originals = set(web_texts())
    untouched = [text for text in web if text in originals]
    sources_of_pieces = pq.read_table(folder / "corpus/documents")["source"].to_pylist()
    return {
        "examples": len(examples),
        "web_documents_that_the_scan_flags_before": len(dirty),
        "documents_that_the_scan_flags_in_the_shards": len(holders(decoded, examples)),
        "documents_without_a_plant": len(untouched),
        "of_those_changed": len(set(untouched) - set(decoded)),
        "pieces_of_the_book": sources_of_pieces.count("books"),
        **{key: sum(each[key] for each in manifest["benchmarks"].values()) for key in ("dirty_before", "dirty_after")},
    }


def memory(folder: Path) -> dict[str, Any]:
    """Index 20 million distinct 13-grams, of which the corpus holds a twentieth."""
    vocabulary = np.array(
        sorted({word for text in web_texts() for word in SPLITTERS[0](text) if word.isascii()}), object
    )
    chance = np.random.default_rng(0)
    with (folder / "large.txt").open("w") as file:
        file.writelines(" ".join(chance.choice(vocabulary, 112)) + "\n" for _ in range(200_000))
    with (folder / "large.txt").open() as file:
        leaked = [line for number, line in enumerate(file) if number % 20 == 0]
    sources = {"web": {"kind": "documents", "paths": write_texts(folder / "web.jsonl", web_texts() + leaked)}}
    cost, manifest = build(folder, sources=sources, benchmarks={"large": "large.txt"})
    return cost.figures() | {key: manifest["benchmarks"]["large"][key] for key in ("ngrams", "dirty_before")}


def wikipedia(folder: Path) -> dict[str, Any]:
    """Group the answers by their label, and by whether over half of their words lie in the passages' 8-grams."""
    answers = DATA / "dedup/clough-stevenson"
    with (answers / "file_information.csv").open() as file:
        rows = [(row["Category"], (answers / row["File"]).read_text(errors="replace")) for row in csv.DictReader(file)]
    passages = [text for category, text in rows if category == "orig"]
    copied = {gram for text in passages for gram in grams(SPLITTERS[0](text), 8)}

    def group(category: str, text: str) -> str:
        words = SPLITTERS[0](text)
        covered = {start + n for start, gram in enumerate(grams(words, 8)) if gram in copied for n in range(8)}
        return f"{category}, {'over' if 2 * len(covered) > len(words) else 'up to'} half verbatim"

    groups, texts = zip(*((group(*row), row[1]) for row in rows if row[0] != "orig"), strict=True)
    figures = {"answers": dict(sorted(Counter(groups).items()))}
    for spacing in (1, wikipedia_share.spacing_for(20 << 30)):
        index = np.unique(wikipedia_share.sample_grams(pa.array(passages), spacing))
        shares = wikipedia_share.wikipedia_shares(pa.array(texts), index, spacing)
        caught = Counter(name for name, share in zip(groups, shares, strict=True) if share > 0.5)
        figures[f"caught with one n-gram in {spacing}"] = {name: caught[name] for name in figures["answers"]}
    return figures


if __name__ == "__main__":
    figures = {}
    for part in (speed, planted, memory, wikipedia):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                figures[part.__name__] = part(Path(scratch))
    report(figures)
