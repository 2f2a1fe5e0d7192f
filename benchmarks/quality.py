"""The quality classifier: its held-out AUC on WebText against C4 beside GPT-3's, and what scoring web pages costs."""

import json
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from webtext.filters.quality_model import fold_of, load_classifier
from webtext.filters.quality_training import auc
from webtext.filters.words import split_words, text_draws
from webtext.pipeline import graph
from webtext.pipeline.engine.run import Run
from webtext.pipeline.recipe_file import make_recipe
from webtext.pipeline.stages.classify import classify

from harness import DATA, make_warcs, measure, peer_command, real_texts, report, scratch

WEBTEXT, C4 = "reference/webtext/webtext-1k.jsonl.gz", "reference/c4/*.gz"


def run_classify(corpus: Path, **source: object) -> tuple[Run, dict[str, float]]:
    """Take one source as far as Classify in this process, and time that stage alone."""
    run = Run(make_recipe({"output": corpus, "sources": {"web": source}}))
    parts = graph.filter_parts(run, graph.read_sources(run))
    start = time.process_time()
    classify(run, parts)
    return run, {
        "cpu_s": round(time.process_time() - start, 2),
        "documents": sum(part.rows for part in parts),
        "text_mb": round(sum(part.size for part in parts) / 1e6, 1),
    }


def compare(model: str, folder: Path) -> dict[str, object]:
    """Score every whole document with the fold that left it out, and give the peer the same folds."""
    webtext, c4 = real_texts(WEBTEXT), real_texts(C4)
    texts, good = pa.array(webtext + c4), np.arange(len(webtext + c4)) < len(webtext)
    draws, classifier = text_draws(texts, split_words(texts)), load_classifier(model)
    assert classifier
    ours = auc(classifier.scores(texts, draws), good)
    command, split = peer_command(Path(__file__).parent / "peers/gpt3_classifier.py"), folder / "split.json"
    figures: dict[str, object] = {"webtext": round(ours, 4)}
    # Only C4 has curly quotes. Our classifier is blind to them, and the peer takes them for a sign of poor quality.
    for name, table in (("as_given", {}), ("with_straight_quotes", str.maketrans("‘’“”", "''\"\""))):
        shown = [text.translate(table) for text in webtext + c4]
        split.write_text(json.dumps({"texts": shown, "good": good.tolist(), "folds": fold_of(draws).tolist()}))
        peer = json.loads(measure([*command, split]).output)
        figures[f"gpt3_{name}"] = peer | {
            "lead_over_spark_defaults": round(ours - peer["C=inf"], 4),
            "lead_over_best_penalty": round(ours - max(peer.values()), 4),
        }
    return figures


with scratch() as folder:
    run, training = run_classify(
        folder / "c4", kind="documents", paths=DATA / C4, filters=[], quality={"like": DATA / WEBTEXT}
    )
    (model,) = map(run.work.location, run.findings.attachments.values())
    _, scoring = run_classify(
        folder / "pages", kind="crawl", paths=make_warcs(folder / "warcs"), quality={"model": model}
    )
    report(
        {
            "held_out_auc": compare(model, folder) | {"in_the_manifest": run.findings.quality["web"].auc},
            "training_and_scoring_c4": training,
            "model_mb": round(Path(model).stat().st_size / 1e6, 1),
            "loading_and_scoring_pages": scoring,
        }
    )
