"""WARC files to shards with default settings, beside datatrove's FineWeb recipe, which needs Debian's libmagic1."""

import json
import shutil
from pathlib import Path

from harness import DATA, TOOLS, build, make_warcs, measure, peer_command, report, scratch, warm_caches

REPEATS = 5  # of our runs, which are short; the median counts


def ours(folder: Path) -> dict[str, dict[str, float]]:
    """The variants take turns, so that a slow spell of the machine hits them alike."""
    plain = {"sources": {"crawl": {"kind": "crawl", "paths": folder / "warcs"}}}
    variants = {
        "one_worker": (1, plain),
        "two_workers": (2, plain),
        "with_classifier_and_benchmarks": (2, with_classifier_and_benchmarks(folder)),
    }
    runs = {name: [] for name in variants}
    for _ in range(REPEATS):
        for name, (workers, recipe) in variants.items():
            runs[name].append(build(folder / "corpus", f"--workers={workers}", **recipe))
            shutil.rmtree(folder / "corpus")
    return {name: sorted(own, key=lambda run: run["cpu_s"])[REPEATS // 2] for name, own in runs.items()}


def datatrove(folder: Path, extractor: str) -> dict[str, float]:
    command = peer_command(TOOLS / "datatrove_baseline.py")
    cost = measure([*command, folder / "warcs", folder / extractor, "--extractor", extractor])
    return cost.figures() | json.loads(cost.output.splitlines()[-1])


def with_classifier_and_benchmarks(folder: Path) -> dict:
    """Return a recipe that scores with a model trained here, and cuts out every benchmark of the data folder."""
    crawl = {"kind": "crawl", "paths": folder / "warcs"}
    like = [DATA / "reference/webtext/webtext-1k.jsonl.gz"]
    build(folder / "trained", sources={"crawl": crawl | {"quality": {"like": like}}})
    model = json.loads((folder / "trained/manifest.json").read_text())["sources"]["crawl"]["quality"]["model"]
    quality = {"model": folder / "trained" / model, "keep": {"threshold": 0}}  # dropping would save later work
    benchmarks = {path.stem: path for path in sorted((DATA / "evals").iterdir())}
    return {"sources": {"crawl": crawl | {"quality": quality}}, "benchmarks": benchmarks}


def main() -> None:
    with scratch() as folder:
        make_warcs(folder / "warcs")
        warm_caches(folder)
        figures = {
            "datatrove": datatrove(folder, "trafilatura"),
            "datatrove_resiliparse": datatrove(folder, "resiliparse"),
            **ours(folder),
        }
    cpu = {name: run["cpu_s"] for name, run in figures.items()}
    ratios = {f"times_{name}": round(cpu[name] / cpu["two_workers"], 1) for name in cpu if "datatrove" in name}
    added = cpu["with_classifier_and_benchmarks"] / cpu["two_workers"] - 1
    report(figures | ratios | {"share_added_by_classifier_and_benchmarks": round(added, 2)})


if __name__ == "__main__":
    main()
