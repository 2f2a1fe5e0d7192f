"""Reports how much of each benchmark the corpus held, and still holds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.documents import ID, id_halves
from webtext.filters.contamination import BenchmarkIndex, Matches, first_of_each
from webtext.filters.words import Bounds
from webtext.manifests.findings import BenchmarkReport
from webtext.manifests.schema import Findings
from webtext.pipeline.engine.work import Job
from webtext.pipeline.sources.benchmarks import BenchmarkFiles, read_examples
from webtext.pipeline.sources.slices import shown_path
from webtext.pipeline.stages.benchmark_index import SavedIndex

LISTED_DOCUMENTS = 10  # for each example: those with the lowest ids
LISTED_EXAMPLES = 50_000  # shared evenly between the benchmarks that have dirty ones
LISTED_CHARACTERS = 2000  # of an example's text

_STEP = 1 << 16
_WITNESSES = pa.schema(
    [("example", pa.uint32()), ("id", ID), ("source", pa.string()), ("url", pa.string()), ("match", pa.string())]
)


class SavedEvidence(msgspec.Struct, frozen=True):
    witnesses: str  # each dirty example, with some documents that it matched
    remaining: str  # the examples that the text still matches afterwards


class Evidence:
    """Collects what one part shows. Its size depends on the examples that are dirty, not on the number of matches."""

    def __init__(self, index: BenchmarkIndex, source: str) -> None:
        self._index = index
        self._source = source
        self._witnesses = _WITNESSES.empty_table()
        self._remaining = np.empty(0, np.uint32)

    def add_dirty(self, documents: pa.Table, matches: Matches) -> None:
        matches = matches.once_per_text()
        # Thinning out by gram first bounds the work for a gram that many documents and many examples share.
        matches = matches.take(np.sort(_lowest_ids(matches.grams, documents["id"].take(matches.texts))))
        examples, owners = self._index.examples_of(matches.grams)
        pairs = first_of_each(matches.texts[owners], examples)
        quoted, quote_of_pair = np.unique(owners[pairs], return_inverse=True)
        texts = documents["text"].cast(pa.large_binary()).to_pylist()
        quotes = pa.array([matches.quote(texts[matches.texts[match]], match) for match in quoted], pa.string())
        matches = matches.take(owners[pairs])
        found = pa.table(
            [
                examples[pairs],
                documents["id"].take(matches.texts),
                pa.repeat(self._source, len(pairs)),
                documents["url"].take(matches.texts),
                quotes.take(quote_of_pair),
            ],
            schema=_WITNESSES,
        )
        self._witnesses = _merge([self._witnesses, found])

    def add_remaining(self, matches: Matches) -> None:
        self._remaining = np.union1d(self._remaining, self._index.examples_of(np.unique(matches.grams))[0])

    def save(self, job: Job) -> SavedEvidence:
        remaining = pa.table({"example": self._remaining})
        return SavedEvidence(job.save_table("witnesses", self._witnesses), job.save_table("remaining", remaining))


def _lowest_ids(groups: NDArray[Any], ids: pa.ChunkedArray) -> Bounds:
    """Return the places of each group's lowest ids, in order of group and id."""
    order = np.lexsort((*id_halves(ids).T[::-1], groups))
    ordered = groups[order]
    return order[np.arange(len(order)) - np.searchsorted(ordered, ordered) < LISTED_DOCUMENTS]


def _merge(tables: Iterable[pa.Table]) -> pa.Table:
    """Join tables of witnesses, thinning them out whenever they have doubled."""

    def thin(table: pa.Table) -> pa.Table:
        return table.take(_lowest_ids(table["example"].to_numpy(), table["id"]))

    merged, limit = _WITNESSES.empty_table(), _STEP
    for table in tables:
        merged = pa.concat_tables([merged, table])
        if len(merged) > limit:
            merged = thin(merged)
            limit = max(limit, 2 * len(merged))
    return thin(merged)


def report(
    job: Job, benchmarks: list[BenchmarkFiles], saved: SavedIndex, overlaps: list[str], evidence: list[SavedEvidence]
) -> Findings:
    edges = np.cumsum([0, *(each.examples for each in saved.benchmarks)])
    overlap = _count_overlap(job, saved.open(job), overlaps, edges)
    dirty = _mark(job, [each.witnesses for each in evidence], "example", edges[-1])
    remaining = _mark(job, [each.remaining for each in evidence], "example", edges[-1])
    dirty_counts, remaining_counts = (np.add.reduceat(marks, edges[:-1]) for marks in (dirty, remaining))
    most = LISTED_EXAMPLES // max(int(np.count_nonzero(dirty_counts)), 1)
    listed = dirty.copy()
    for marks in np.split(listed, edges[1:-1]):
        marks[np.flatnonzero(marks)[most:]] = False
    witnesses = _merge(_listed_witnesses(job, evidence, listed))

    findings = Findings()
    for number, (benchmark, counts) in enumerate(zip(benchmarks, saved.benchmarks, strict=True)):
        start, end = np.searchsorted(witnesses["example"].to_numpy(), edges[number : number + 2])
        path, suffix = f"benchmarks/{benchmark.name}.jsonl", f"{number}.jsonl"
        with job.create(suffix) as file:
            for line in _describe(benchmark, counts.first_example, witnesses[start:end], remaining):
                file.write(msgspec.json.encode(line) + b"\n")
        if 2 * counts.too_short > counts.examples:
            findings.warnings.append(
                f"benchmarks.{benchmark.name}: {counts.too_short:,} of {counts.examples:,} examples have fewer than "
                f"{saved.min_words} words and are not matched. decontamination.min_words sets that limit."
            )
        findings.attachments[path] = job.name_of(suffix)
        findings.benchmarks[benchmark.name] = BenchmarkReport(
            examples=counts.examples,
            dirty_before=int(dirty_counts[number]),
            dirty_after=int(remaining_counts[number]),
            overlap_8gram=float(overlap[number] / max(counts.overlap_grams, 1)),
            ngrams=counts.ngrams,
            too_short=counts.too_short,
            dirty_examples=path,
        )
    return findings


def _mark(job: Job, tables: list[str], column: str, size: int) -> NDArray[np.bool_]:
    marks = np.zeros(size, bool)
    for name in tables:
        marks[job.read_table(name, [column])[column].to_numpy()] = True
        job.progress()
    return marks


def _count_overlap(job: Job, index: BenchmarkIndex, overlaps: list[str], edges: Bounds) -> Bounds:
    """Count, for each benchmark, its 8-grams that any document holds."""
    seen = _mark(job, overlaps, "gram", len(index.hashes))
    counts = np.zeros(len(edges) - 1, np.int64)
    for start in range(0, len(seen), _STEP):
        examples, _ = index.examples_of(start + np.flatnonzero(seen[start : start + _STEP]))
        counts += np.bincount(np.searchsorted(edges, examples, "right") - 1, minlength=len(counts))
    return counts


def _listed_witnesses(job: Job, evidence: list[SavedEvidence], listed: NDArray[np.bool_]) -> Iterator[pa.Table]:
    for each in evidence:
        table = job.read_table(each.witnesses)
        yield table.filter(listed[table["example"].to_numpy()])
        job.progress()


def _describe(
    benchmark: BenchmarkFiles, first: int, witnesses: pa.Table, remaining: NDArray[np.bool_]
) -> Iterator[dict[str, Any]]:
    documents = defaultdict(list)
    for witness in witnesses.to_pylist():
        documents[witness.pop("example")].append(witness | {"id": witness["id"].hex()})
    numbers = range(first, max(documents, default=-1) + 1)
    for number, (file, example) in zip(numbers, read_examples(benchmark), strict=False):
        if number in documents:
            yield {
                "example": number - first + 1,
                "file": shown_path(file),
                "text": "\n".join(example.texts)[:LISTED_CHARACTERS],
                "dirty_after": bool(remaining[number]),
                "documents": documents[number],
            }
