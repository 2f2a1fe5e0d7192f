"""Builds the memory-mapped index of all benchmarks' n-grams."""

from collections.abc import Iterator
from contextlib import ExitStack

import msgspec
import numpy as np
import pyarrow as pa

from webtext.documents import BATCH_BYTES
from webtext.filters.contamination import BenchmarkIndex
from webtext.filters.examples import ENTRIES, MAX_PAIRED_TEXTS, Example, example_grams
from webtext.filters.spans import bloom_blocks
from webtext.pipeline.engine.work import Bucketed, Job, Work
from webtext.pipeline.sources.benchmarks import BenchmarkFiles, no_ngrams, read_examples
from webtext.pipeline.stages.indexes import bucket_tables, map_array, save_by_hash

SPILL_BYTES = 64 << 20
SPILL_BUCKETS = 256

_ENTRIES_PER_BLOCK = 3  # which gives the Bloom filter about one wrong hit in 400
_ARRAYS = {
    "bloom": np.uint64,
    "hashes": np.uint64,
    "passages": np.uint32,
    "starts": np.uint32,
    "passage_examples": np.uint32,
    "passage_lengths": np.uint32,
}


class IndexedBenchmark(msgspec.Struct):
    name: str
    first_example: int  # examples are numbered through all benchmarks
    examples: int = 0
    too_short: int = 0
    ngrams: int = 0
    overlap_grams: int = 0


class SavedIndex(msgspec.Struct, frozen=True):
    ngram: int
    min_words: int
    benchmarks: list[IndexedBenchmark]
    arrays: dict[str, str]

    def open(self, work: Work) -> BenchmarkIndex:
        arrays = {name: map_array(work, file, _ARRAYS[name]) for name, file in self.arrays.items()}
        return BenchmarkIndex(self.ngram, self.min_words, **arrays)

    def name_example(self, example: int) -> str:
        benchmark = next(each for each in reversed(self.benchmarks) if each.first_example <= example)
        return f"{benchmark.name} example {example - benchmark.first_example + 1}"


def build_index(job: Job, benchmarks: list[BenchmarkFiles], ngram: int, min_words: int) -> SavedIndex:
    indexed: list[IndexedBenchmark] = []
    entries = _EntrySorter(job)
    examples = passages = 0
    with ExitStack() as stack:
        files = {name: stack.enter_context(job.create(name)) for name in _ARRAYS}
        for benchmark in benchmarks:
            indexed.append(counts := IndexedBenchmark(benchmark.name, examples))
            for batch in _example_batches(benchmark):
                grams = example_grams(batch, examples, passages, ngram, min_words)
                entries.add(grams.entries)
                files["passage_examples"].write(grams.passages["example"].to_numpy().data)
                files["passage_lengths"].write(grams.passages["length"].to_numpy().data)
                examples += len(batch)
                passages += len(grams.passages)
                counts.examples += len(batch)
                counts.too_short += grams.too_short
                counts.ngrams += grams.ngrams
                counts.overlap_grams += len(grams.entries) - grams.ngrams
                job.progress()
            if not counts.ngrams:
                raise no_ngrams(benchmark, counts.examples, min_words)
            job.progress(1)
        for arrays in entries.sorted_buckets():
            for name, array in arrays.items():
                files[name].write(array.data)
            job.progress()
    return SavedIndex(ngram, min_words, indexed, {name: job.name_of(name) for name in _ARRAYS})


def _example_batches(benchmark: BenchmarkFiles) -> Iterator[list[Example]]:
    batch, size = [], 0
    for _, example in read_examples(benchmark):
        batch.append(example)
        size += example.size + 10 * min(len(example.texts), MAX_PAIRED_TEXTS) ** 2  # pairs of texts take room too
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _EntrySorter:
    """Sorts entries by hash: in memory if they are few, and otherwise a bucket at a time from files."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._held = ENTRIES.empty_table()
        self._spilled: list[Bucketed] = []
        self._count = 0

    def add(self, entries: pa.Table) -> None:
        self._held = pa.concat_tables([self._held, entries])
        self._count += len(entries)
        if self._held.nbytes > SPILL_BYTES:
            self._spill()

    def sorted_buckets(self) -> Iterator[dict[str, np.ndarray]]:
        if self._spilled:
            self._spill()
        buckets = SPILL_BUCKETS if self._spilled else 1
        blocks = 1 + self._count // (_ENTRIES_PER_BLOCK * buckets)
        for bucket in range(buckets):
            table = pa.concat_tables([self._held, *bucket_tables(self._job, self._spilled, bucket)])
            hashes, passages, starts = (column.to_numpy() for column in table.columns)
            order = np.argsort(hashes)
            hashes = hashes[order]
            bloom = bloom_blocks(hashes, blocks, bucket, buckets)
            yield {"bloom": bloom, "hashes": hashes, "passages": passages[order], "starts": starts[order]}

    def _spill(self) -> None:
        self._spilled.append(save_by_hash(self._job, f"{len(self._spilled)}.entries", self._held, SPILL_BUCKETS))
        self._held = ENTRIES.empty_table()
