"""Scores the `fast` extractor, cross-validated by site, and times it beside trafilatura."""

import sys
import time
from collections.abc import Callable
from functools import partial

import trafilatura

from webtext.pipeline.extract.fast import main_text
from webtext.pipeline.extract.page import extract_page, parse, read_page
from webtext.pipeline.extract.training.examples import examples_of, read_rows, site_of
from webtext.pipeline.extract.training.fit import fit, fold_of

from harness import DATA, TOOLS, report

sys.path.append(str(TOOLS))
from score_extraction import score

SETS = ("wcxb", "news", "multilingual")
FOLDS = 5
BATCH = 50  # the extractors take turns, so that a change in the machine's load falls on both


def cross_validate(rows: list[dict]) -> dict[str, str]:
    """Extract each page with a model that saw no page of its site, in any of the sets."""
    examples = [example for row in rows for example in examples_of(row)]
    texts = {}
    for fold in range(FOLDS):
        model = fit([example for example in examples if fold_of(example.site, FOLDS) != fold])
        for row in rows:
            if fold_of(site_of(row["url"]), FOLDS) == fold:
                texts[row["url"]] = main_text(read_page(parse(row["html"]))[0], model)
    return texts


def race(rows: list[dict], extractors: dict[str, Callable]) -> tuple[dict[str, float], dict[str, dict[str, str]]]:
    """Return each extractor's CPU milliseconds a page, from bytes to text, and its texts."""
    milliseconds, texts = dict.fromkeys(extractors, 0.0), {name: {} for name in extractors}
    for extract in extractors.values():
        extract(rows[0]["html"])
    for first in range(0, len(rows), BATCH):
        for name, extract in extractors.items():
            start = time.process_time()
            texts[name] |= {row["url"]: extract(row["html"]) for row in rows[first : first + BATCH]}
            milliseconds[name] += 1000 * (time.process_time() - start) / len(rows)
    return milliseconds, texts


def main() -> None:
    sets = {name: list(read_rows(DATA / "pages" / f"{name}.parquet")) for name in SETS}
    held_out = cross_validate([row for rows in sets.values() for row in rows])
    extractors = {
        "fast": lambda html: extract_page(html, "text/html", "fast").text,
        "trafilatura": partial(trafilatura.extract, include_comments=False),
    }
    figures = {}
    for name, rows in sets.items():
        milliseconds, texts = race(rows, extractors)
        figures[name] = {
            "pages": len(rows),
            "fast": score(rows, held_out) | {"ms_per_page": round(milliseconds["fast"], 2)},
            "trafilatura": score(rows, texts["trafilatura"]) | {"ms_per_page": round(milliseconds["trafilatura"], 2)},
            "speedup": round(milliseconds["trafilatura"] / milliseconds["fast"], 1),
        }
    report(figures)


if __name__ == "__main__":
    main()
