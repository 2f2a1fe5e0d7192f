"""Texts and runs for the tests of the quality classifier."""

import gzip
import json
import random

from webtext.pipeline.stages import classify, filter, read

from support import SHARED_DATA, make_run, write_jsonl

_OFFERS = """cheap deals coupons shipping bonus casino discount pills loans offers prices reviews sale codes quotes"""


def spam(seed, sentences=12):
    """Return English that passes the web filters and reads nothing like `prose`."""
    pick, words = random.Random(seed).choice, _OFFERS.split()
    return "\n".join(
        f"{pick(['Buy', 'Get', 'Order', 'Find'])} {pick(words)} {pick(words)} {pick(['with', 'and', 'for'])} "
        f"{pick(words)} {pick(words)} {pick(['to', 'of', 'or'])} {pick(words)} {pick(['now', 'today', 'online'])}!"
        for _ in range(sentences)
    )


def shared_texts(*names):
    return [json.loads(line)["text"] for name in names for line in gzip.open(SHARED_DATA / "reference" / name, "rt")]


def quality_run(folder, web=None, good=None, quality=None, filters=None, **settings):
    """Return a run with the sources `good` and `web`. Texts that are not given stay as they are on disk."""
    for name, texts in (("web", web), ("good", good)):
        if texts is not None:
            write_jsonl(folder / name / "0.jsonl", texts)
    sources = {"good": {"kind": "documents", "paths": "good"}} if (folder / "good").exists() else {}
    sources["web"] = {"kind": "documents", "paths": "web", "filters": filters, "quality": quality or {"like": "good"}}
    return make_run(folder, sources=sources, **settings)


def classified(run):
    """Return the parts of `web` after the stages up to Classify."""
    classify.check(run)
    parts = classify.classify(run, filter.filter_documents(run, read.read_texts(run)))
    assert {part.source for part in parts} <= set(run.recipe.sources)
    return [part for part in parts if part.source == "web"]


def model_path(run):
    return run.work.location(run.findings.attachments["models/web.quality.bin"])
