"""Deduplication against exact Jaccard similarity on real texts with planted edits, and its cost on one huge cluster."""

import random
import re
from pathlib import Path

import pyarrow.parquet as pq

from harness import build, real_texts, report, scratch, warm_caches, write_texts


def shingles(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + 5]) for start in range(len(words) - 4)}


def jaccard(first: set, second: set) -> float:
    return len(first & second) / len(first | second)


def edited(text: str, edits: int, chance: random.Random) -> str:
    words = text.split(" ")
    for _ in range(edits):
        at = chance.randrange(len(words))
        words[at : at + chance.randrange(2)] = [f"edit{chance.randrange(10**9)}"] * chance.randrange(1, 3)
    return " ".join(words)


def accuracy(folder: Path) -> dict[str, float]:
    """Each text gets four variants, made from it or from each other, with up to 6% of their words edited."""
    chance, texts, families = random.Random(0), [], []
    for text in real_texts("reference/c4/*", "reference/webtext/webtext-1k*"):
        if (words := text.count(" ")) >= 50:
            families.append(range(len(texts), len(texts) + 5))
            texts.append(text)
            for _ in range(4):
                parent = texts[chance.randrange(families[-1].start, len(texts))]
                texts.append(edited(parent, 1 + int(words * 0.06 * chance.random() ** 3), chance))
    build(
        folder / "planted", sources={"a": {"kind": "documents", "paths": write_texts(folder / "planted.jsonl", texts)}}
    )
    kept, dropped = (pq.read_table(folder / "planted" / name).to_pylist() for name in ("documents", "dropped"))
    number = {row["id"]: int(row["url"].rpartition("/")[2]) for row in kept + dropped}
    sets, alive = list(map(shingles, texts)), {number[row["id"]] for row in kept}
    pairs = [
        (a, b) for family in families for a in family for b in family if a < b and jaccard(sets[a], sets[b]) >= 0.9
    ]
    return {
        "documents": len(texts),
        "dropped": len(dropped),
        "pairs_from_0.9": len(pairs),
        "share_that_lost_a_copy": round(sum(not {a, b} <= alive for a, b in pairs) / len(pairs), 4),
        "lowest_similarity_to_the_kept_copy": round(
            min(jaccard(sets[number[row["id"]]], sets[number[row["kept_id"]]]) for row in dropped), 3
        ),
    }


def cluster(folder: Path, size: int) -> dict[str, float]:
    chance = random.Random(1)
    text = next(text for text in real_texts("reference/c4/*") if 280 < text.count(" ") < 320)
    path = write_texts(folder / f"cluster{size}.jsonl", (edited(text, 2, chance) for _ in range(size)))
    return build(folder / f"cluster{size}", sources={"a": {"kind": "documents", "paths": path}})


def main() -> None:
    with scratch() as folder:
        warm_caches(folder)
        clusters = {size: cluster(folder, size) for size in (50_000, 100_000, 200_000)}
        report({"accuracy": accuracy(folder), "clusters": clusters})


if __name__ == "__main__":
    main()
