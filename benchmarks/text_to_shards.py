"""Text to shards with the web filters beside datatrove, and dedup and tokenizing alone beside datatrove and Dolma."""

import io
import json
import time
from pathlib import Path

import pyarrow.parquet as pq
from huggingface_hub import hf_hub_download
from warcio import WARCWriter

from webtext.pipeline import graph
from webtext.pipeline.engine.run import Run
from webtext.pipeline.recipe_file import make_recipe
from webtext.pipeline.sources.settings import WEB_FILTERS
from webtext.pipeline.stages import dedup, dedup_tasks, tokens, vocabulary

from harness import (
    DATA,
    ROOT,
    build,
    make_warcs,
    measure,
    peer_command,
    real_texts,
    report,
    scratch,
    warm_caches,
    write_texts,
)


def write_wet(path: Path, texts: list[str]) -> None:
    path.parent.mkdir()
    with path.open("wb") as file:
        writer = WARCWriter(file)
        for number, body in enumerate(map(str.encode, texts)):
            url, fields = f"https://a.example/{number}", {"WARC-Identified-Payload-Type": "text/plain"}
            writer.write_record(
                writer.create_warc_record(url, "conversion", io.BytesIO(body), len(body), "text/plain", fields)
            )


def peer(name: str, *arguments: str | Path) -> dict:
    cost = measure([*peer_command(ROOT / f"benchmarks/peers/{name}_text.py"), *arguments])
    return cost.figures() | json.loads(cost.output.splitlines()[-1])


def our_stages(folder: Path, path: Path) -> dict[str, float]:
    """Each stage reads and writes its files, in this process. Loading kernels and the vocabulary is left out."""
    run = Run(make_recipe({"sources": {"a": {"kind": "documents", "paths": path, "filters": []}}}), str(folder))
    parts = graph.filter_parts(run, graph.read_sources(run))
    known = vocabulary.vocabulary_for(run, parts)
    dedup_tasks.warm_up()
    tokens.encoder_of(run.work, known)
    start = time.process_time()
    parts = dedup.deduplicate(run, parts)
    middle = time.process_time()
    tokens.tokenize(run, parts, known)
    return {"dedup": middle - start, "tokenize": time.process_time() - middle}


def main() -> None:
    with scratch() as folder:
        warm_caches(folder)
        pages = {"kind": "crawl", "paths": make_warcs(folder / "warcs"), "filters": []}
        build(folder / "pages", sources={"pages": pages}, dedup=False)
        texts = pq.read_table(folder / "pages/documents")["text"].to_pylist() + real_texts("reference/c4/*")
        jsonl = write_texts(folder / "jsonl/texts.jsonl", texts)
        write_wet(folder / "wet/texts.warc.wet.gz", texts)
        figures: dict[str, object] = {"documents": len(texts), "text_mb": sum(len(t.encode()) for t in texts) // 10**6}
        for form, kind in (("jsonl", "documents"), ("wet", "crawl")):
            ours = build(
                folder / f"ours-{form}", sources={"a": {"kind": kind, "paths": folder / form, "filters": WEB_FILTERS}}
            )
            theirs = peer("datatrove", folder / form, folder / f"theirs-{form}", DATA / "langid/lid.176.ftz")
            figures[form] = {"webtext": ours, "datatrove": theirs, "times": round(theirs["cpu_s"] / ours["cpu_s"], 1)}
        vocabulary_file = hf_hub_download("openai-community/gpt2", "tokenizer.json")
        peers = {
            "datatrove": peer("datatrove", jsonl.parent, folder / "datatrove")["stages"],
            "dolma": peer("dolma", jsonl, folder / "dolma", vocabulary_file)["stages"],
        }
        for stage, seconds in our_stages(folder, jsonl).items():
            others = {name: round(stages[stage], 2) for name, stages in peers.items()}
            figures[stage] = {"webtext": round(seconds, 2), **others, "times": round(min(others.values()) / seconds, 1)}
    report(figures)


if __name__ == "__main__":
    main()
