"""What the quality and decontamination stages report for the manifest."""

import msgspec


class QualityReport(msgspec.Struct):
    auc: float | None = None  # on held-out documents; None for a model that the run did not train
    model: str | None = None  # where it is, relative to the corpus if the run trained it
    histogram: list[int] = []  # documents by score, in equal bins from 0 to 1
    positives: int = 0  # passages that it was trained on, from `like`
    negatives: int = 0  # and from the source itself
    cutoff: float | None = None  # the lowest score that a top share or a threshold keeps


class BenchmarkReport(msgspec.Struct):
    examples: int
    dirty_before: int
    dirty_after: int
    overlap_8gram: float  # the share of its 8-grams that the corpus held before cutting
    ngrams: int = 0  # loaded for matching, repeats included
    too_short: int = 0  # examples with too few words to be matched
    dirty_examples: str | None = None  # the file that lists them, relative to the corpus
