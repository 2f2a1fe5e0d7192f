"""Decontaminate: count the benchmarks' n-grams in all documents, then cut out those that are not common phrases."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from webtext.documents import batches
from webtext.filters import words
from webtext.pipeline.engine.parts import Part, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.sources.benchmarks import BenchmarkFiles, check_benchmark
from webtext.pipeline.sources.companions import data_files
from webtext.pipeline.sources.settings import Books
from webtext.pipeline.stages.benchmark_cut import Cleaned, clean
from webtext.pipeline.stages.benchmark_index import SavedIndex, build_index
from webtext.pipeline.stages.benchmark_report import report

_CODE = (
    *words.CODE,
    "filters/spans.py",
    "filters/examples.py",
    "filters/contamination.py",
    "filters/windows.py",
    "pipeline/sources/benchmarks.py",
    "pipeline/sources/*rows.py",
    "pipeline/sources/formats.py",
    "pipeline/sources/slices.py",
    "pipeline/sources/compression.py",
    "pipeline/sources/streams.py",
    "pipeline/stages/benchmark_*.py",
    "pipeline/stages/decontaminate.py",
    "pipeline/stages/indexes.py",
)
INDEX = Stage("decontaminate", _CODE, unit="benchmarks")
COUNT = Stage("decontaminate", _CODE)
COMMON = Stage("decontaminate", _CODE, unit="parts")
CUT = Stage("decontaminate", _CODE)
REPORT = Stage("decontaminate", _CODE, unit="parts")


class Counted(msgspec.Struct, frozen=True):
    """Tables of what a part holds. Each is None where it would be empty."""

    rows: str | None  # the documents with a match
    grams: str | None  # each matched gram, and in how many documents
    overlap: str | None  # the 8-grams


def check(run: Run) -> None:
    settings = run.recipe.decontamination
    for benchmark in _benchmarks(run):
        check_benchmark(benchmark, min(settings.min_words, settings.ngram))


def decontaminate(run: Run, parts: list[Part]) -> list[Part]:
    if not (benchmarks := _benchmarks(run)):
        return parts
    settings = run.recipe.decontamination
    [index] = run.execute(INDEX, [task(build_index, benchmarks, settings.ngram, settings.min_words)], [len(benchmarks)])
    counted = run.each_part(COUNT, parts, count_matches, index)

    cleaned: dict[int, Cleaned] = {}
    if counts := [each.grams for each in counted if each.grams]:
        [common] = run.execute(COMMON, [task(find_common, index, counts, settings.common_documents)], [len(counts)])
        tasks = {
            number: task(clean, part, each.rows, index, common, settings, _is_books(run, part))
            for number, (part, each) in enumerate(zip(parts, counted, strict=True))
            if each.rows
        }
        results = run.execute(CUT, list(tasks.values()), [parts[number].rows for number in tasks])
        cleaned = dict(zip(tasks, results, strict=True))

    overlaps = [each.overlap for each in counted if each.overlap]
    evidence = [each.evidence for each in cleaned.values()]
    [findings] = run.execute(REPORT, [task(report, benchmarks, index, overlaps, evidence)])
    run.findings.add(findings)
    return [cleaned[number].part if number in cleaned else part for number, part in enumerate(parts)]


def _benchmarks(run: Run) -> list[BenchmarkFiles]:
    return [
        BenchmarkFiles(name, data_files(run, benchmark.paths, f"benchmarks.{name}"), benchmark.fields)
        for name, benchmark in run.recipe.benchmarks.items()
    ]


def _is_books(run: Run, part: Part) -> bool:
    return isinstance(run.recipe.sources[part.source], Books)


def count_matches(job: Job, part: Part, saved: SavedIndex) -> Counted:
    index = saved.open(job)
    rows, grams, overlap = ([np.empty(0, np.int64)] for _ in range(3))
    for batch in batches(read_documents(job, part, ["text"])):
        matches, overlap_grams = index.find(batch["text"])
        rows.append(batch["row"].to_numpy()[np.unique(matches.texts)])
        grams.append(matches.once_per_text().grams)
        overlap.append(overlap_grams)
        job.progress(len(batch))

    def save(name: str, **columns: Any) -> str | None:
        table = pa.table(columns)
        return job.save_table(name, table) if len(table) else None

    distinct, documents = np.unique(np.concatenate(grams), return_counts=True)
    return Counted(
        save("rows", row=np.concatenate(rows)),
        save("grams", gram=distinct, documents=documents),
        save("overlap", gram=np.unique(np.concatenate(overlap))),
    )


def find_common(job: Job, saved: SavedIndex, counts: list[str], limit: int) -> str:
    """Save the grams that more than `limit` documents hold. Memory depends on the benchmarks, not on the corpus."""
    totals = np.zeros(len(saved.open(job).hashes), np.min_scalar_type(limit + 1))
    for name in counts:
        grams, documents = (column.to_numpy() for column in job.read_table(name).columns)
        totals[grams] = np.minimum(totals[grams] + documents, limit + 1)
        job.progress(1)
    with job.create("grams") as file:
        file.write(np.flatnonzero(totals > limit).data)
    return job.name_of("grams")
