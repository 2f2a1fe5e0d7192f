"""WARC files to shards with default settings, beside datatrove's FineWeb recipe, which needs Debian's libmagic1."""

import json
import shutil
from pathlib import Path

from harness import DATA, TOOLS, build, make_warcs, measure, peer_command, report, scratch, warm_caches

REPEATS = 3  # of our runs, which are short; the median counts


def ours(folder: Path, workers: int, **settings: object) -> dict[str, float]:
    runs = []
    for _ in range(REPEATS):
        shutil.rmtree(folder / "corpus", ignore_errors=True)
        sources = {"crawl": {"kind": "crawl", "paths": folder / "warcs"}}
        runs.append(build(folder / "corpus", f"--workers={workers}", **({"sources": sources} | settings)))
    return sorted(runs, key=lambda run: run["cpu_s"])[REPEATS // 2]


def datatrove(folder: Path, extractor: str) -> dict[str, float]:
    command = peer_command(TOOLS / "datatrove_baseline.py")
    cost = measure([*command, folder / "warcs", folder / extractor, "--extractor", extractor])
    return cost.figures() | json.loads(cost.output.splitlines()[-1])


def with_classifier_and_benchmarks(folder: Path) -> dict[str, float]:
    """Score with a model that an earlier run trained, and cut out every benchmark of the data folder."""
    crawl = {"kind": "crawl", "paths": folder / "warcs"}
    like = [DATA / "reference/webtext/webtext-1k.jsonl.gz"]
    build(folder / "trained", sources={"crawl": crawl | {"quality": {"like": like}}})
    model = json.loads((folder / "trained/manifest.json").read_text())["sources"]["crawl"]["quality"]["model"]
    quality = {"model": folder / "trained" / model, "keep": {"threshold": 0}}  # dropping would save later work
    benchmarks = {path.stem: path for path in sorted((DATA / "evals").iterdir())}
    return ours(folder, 2, sources={"crawl": crawl | {"quality": quality}}, benchmarks=benchmarks)


def main() -> None:
    with scratch() as folder:
        make_warcs(folder / "warcs")
        warm_caches(folder)
        figures = {
            "datatrove": datatrove(folder, "trafilatura"),
            "datatrove_resiliparse": datatrove(folder, "resiliparse"),
            "one_worker": ours(folder, 1),
            "two_workers": ours(folder, 2),
            "with_classifier_and_benchmarks": with_classifier_and_benchmarks(folder),
        }
    cpu = {name: run["cpu_s"] for name, run in figures.items()}
    ratios = {f"times_{name}": round(cpu[name] / cpu["two_workers"], 1) for name in cpu if "datatrove" in name}
    added = cpu["with_classifier_and_benchmarks"] / cpu["two_workers"] - 1
    report(figures | ratios | {"share_added_by_classifier_and_benchmarks": round(added, 2)})


if __name__ == "__main__":
    main()
