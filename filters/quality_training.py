"""Trains the quality classifier's folds with fastText, and measures and calibrates them on what each did not see."""

import os
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.documents import text_batches
from webtext.filters.fasttext_models import END_OF_LINE, LABEL_PREFIX
from webtext.filters.quality_features import features_of, spell
from webtext.filters.quality_model import GOOD, OTHER, Floats, average, fold_of, rows_in, sigmoid
from webtext.hashing import Hashes

MAX_FEATURES = 200_000

Flags = NDArray[np.bool_]

_PASSES, _EPOCHS, _LEARNING_RATE = 2, 2, 0.5
_HEAD_START = 0.05  # of the naive Bayes weights. From fastText's random start, a small sample hardly moves the model
_MIN_AUC, _STANDARD_ERRORS = 0.55, 3


class Examples(NamedTuple):
    """Passages to learn from."""

    good: Flags
    parents: Hashes  # the draws of the documents that they come from, which decide their folds
    weights: Floats
    counts: NDArray[np.int64]  # of all their features, in the vocabulary or not
    features: list[NDArray[np.int32]]  # as places in the vocabulary


def make_examples(texts: pa.ChunkedArray, good: Flags, parents: Hashes, weights: Floats) -> tuple[Examples, list[str]]:
    """Return the examples, and their vocabulary as it is spelt."""
    vocabulary = _shared_features(texts)
    spellings, spelt = np.empty(len(vocabulary), object), np.zeros(len(vocabulary), bool)
    lists, counts = [], []
    for batch in text_batches(texts):
        features = features_of(batch)
        rows, owners = rows_in(vocabulary, features.hashes), features.owners
        known = np.flatnonzero(rows >= 0)
        unspelt = known[~spelt[rows[known]]]
        new, places = np.unique(rows[unspelt], return_index=True)
        spellings[new], spelt[new] = spell(batch, features, unspelt[places]), True
        known = known[np.argsort(owners[known], kind="stable")]
        lists += np.split(rows[known], np.searchsorted(owners[known], np.arange(1, len(batch))))
        counts.append(np.bincount(owners, minlength=len(batch)))
    return Examples(good, parents, weights, np.concatenate(counts), lists), spellings.tolist()


def _shared_features(texts: pa.ChunkedArray) -> Hashes:
    """Return the features that most texts have, among those that at least two have."""
    found = np.empty(0, np.uint64)
    for batch in text_batches(texts):
        features = features_of(batch)
        hashes = features.hashes
        _, firsts = np.unique(hashes + (features.owners.astype(np.uint64) << np.uint64(32)), return_index=True)
        found.resize(len(found) + len(firsts), refcheck=False)  # in place, for it is the largest array of all
        found[len(found) - len(firsts) :] = hashes[firsts]
    found.sort()
    repeated = np.r_[False, found[1:] == found[:-1], False]
    firsts, lasts = np.flatnonzero(np.diff(repeated)).reshape(-1, 2).T
    return found[firsts[np.argsort(firsts - lasts, kind="stable")[:MAX_FEATURES]]]


def balance(good: Flags, languages: list[str]) -> Floats:
    """Weigh examples so that both sides count alike in every language, which then says nothing about the side."""
    _, language = np.unique(languages, return_inverse=True)
    counts = np.zeros((2, language.max() + 1))
    np.add.at(counts, (good.astype(int), language), 1)
    weights: Floats = counts.min(axis=0)[language] / counts[good.astype(int), language]
    return weights


def train_fold(examples: Examples, size: int, fold: int, seed: int, folder: str) -> Floats:
    """Learn from all folds but one. Return, for each of the `size` features, its weight and its emphasis."""
    import fasttext

    rows = np.flatnonzero(fold_of(examples.parents) != fold)
    good, weights, features = examples.good[rows], examples.weights[rows], [examples.features[row] for row in rows]
    if good.all() or not good.any():
        return np.zeros((size, 2))
    weights = weights / np.where(good, weights[good].sum(), weights[~good].sum()) * len(rows) / 2
    frequencies, by_side = np.zeros(size), np.zeros((2, size))
    for each, side, weight in zip(features, good.tolist(), weights.tolist(), strict=True):
        frequencies[each] += 1  # a repeated index adds once
        by_side[int(side), each] += weight
    # Common features are thinned out at random, which is inverse document frequency in terms that fastText takes.
    emphasis = (frequencies > 1) * (1 + np.log(len(rows) / np.maximum(frequencies, 1))) / (1 + np.log(len(rows) / 2))
    by_side *= by_side.sum() / np.maximum(by_side.sum(axis=1, keepdims=True), 1e-9)
    start = _HEAD_START * (np.log1p(by_side[1]) - np.log1p(by_side[0]))

    vectors, lines = os.path.join(folder, "start.vec"), os.path.join(folder, "lines.txt")
    with open(vectors, "w") as file:
        file.write(f"{size + 1} 1\n{END_OF_LINE} 0\n")
        file.writelines(f"{row} {value:.5f}\n" for row, value in enumerate(start.tolist()))
    _write_lines(lines, features, good, weights, emphasis, np.random.default_rng([seed % 2**64, fold]))
    # One thread, or the result would vary. Between two labels one dimension is all there is to learn.
    model = fasttext.train_supervised(
        lines, pretrainedVectors=vectors, dim=1, epoch=_EPOCHS, lr=_LEARNING_RATE, thread=1, verbose=0
    )
    outputs = dict(zip(model.labels, model.get_output_matrix()[:, 0].tolist(), strict=True))
    learnt = np.zeros(size + 1)
    learnt[[size if word == END_OF_LINE else int(word) for word in model.words]] = model.get_input_matrix()[:, 0]
    return np.column_stack([learnt[:size] * (outputs[LABEL_PREFIX + GOOD] - outputs[LABEL_PREFIX + OTHER]), emphasis])


def _write_lines(
    path: str,
    features: list[NDArray[np.int32]],
    good: Flags,
    weights: Floats,
    emphasis: Floats,
    random: np.random.Generator,
) -> None:
    """Write each example as often as it weighs, with features by their numbers."""
    repeats = np.diff(np.ceil(np.cumsum(weights) * _PASSES), prepend=0).astype(int)
    order = random.permutation(np.repeat(np.arange(len(weights)), repeats)).tolist()
    names = np.array(list(map(str, range(len(emphasis)))), object)
    with open(path, "w") as file:
        for row in order:
            chosen = features[row][random.random(len(features[row])) < emphasis[features[row]]]
            file.write(f"{LABEL_PREFIX}{GOOD if good[row] else OTHER} {' '.join(names[chosen].tolist())}\n")


class Combined(NamedTuple):
    weights: Floats  # a row per feature, a column per fold
    bias: float
    auc: float
    needed_auc: float  # what chance would rarely reach on so many documents


def combine(examples: Examples, folds: list[Floats]) -> Combined:
    """Score each example with the fold that left it out, and scale the weights so that scores are probabilities."""
    good, parents, weights, counts, lists = examples
    learnt, emphasis = np.stack(folds, axis=-1).transpose(1, 0, 2)
    tables = np.stack([learnt * emphasis, emphasis], axis=-1)
    rows = zip(lists, fold_of(parents).tolist(), strict=True)
    sums, masses = np.array([tables[features, fold].sum(axis=0) for features, fold in rows]).T
    # Short documents are pulled towards 0, so 0 must lie between the sides, or length would count.
    middle = np.average(sums / np.maximum(masses, 1e-9), weights=weights)
    margins = average(sums - middle * masses, counts)
    sizes = [_effective_size(parents[side], weights[side]) for side in (good, ~good)]
    slope, bias = _calibrate(margins, good, weights, min(sizes))
    error = ((sum(sizes) + 1) / (12 * sizes[0] * sizes[1])) ** 0.5
    needed = max(_MIN_AUC, 0.5 + _STANDARD_ERRORS * error)
    return Combined(slope * (learnt - middle) * emphasis, bias, auc(margins, good, weights), needed)


def auc(scores: NDArray[np.floating], good: Flags, weights: Floats | None = None) -> float:
    """Return how often a good example outscores another. Ties count half."""
    weights = np.ones(len(good)) if weights is None else weights
    _, ranks = np.unique(scores, return_inverse=True)
    goods, others = (np.bincount(ranks, weights * side) for side in (good, ~good))
    return float((goods * (others.cumsum() - others / 2)).sum() / (goods.sum() * others.sum()))


def _effective_size(parents: Hashes, weights: Floats) -> float:
    """Return how many independent documents the examples are worth. Passages of one document are not independent."""
    totals = np.bincount(np.unique(parents, return_inverse=True)[1], weights)
    return float(totals.sum() ** 2 / (totals**2).sum())


def _calibrate(margins: Floats, good: Flags, weights: Floats, size: float) -> tuple[float, float]:
    """Fit a slope and an intercept by Platt's method, whose soft targets keep a small sample from certainty."""
    targets = (good * size + 1) / (size + 2)
    spread = float(margins.std()) or 1.0
    inputs, line = np.stack([margins / spread, np.ones(len(margins))]), np.zeros(2)
    for _ in range(50):  # Newton's method; sums rather than matrix products, whose last bits depend on the processor
        chances = sigmoid((line[:, None] * inputs).sum(axis=0))
        gradient = (inputs * weights * (chances - targets)).sum(axis=1)
        curvature = (inputs[:, None] * inputs * weights * chances * (1 - chances)).sum(axis=2)
        line -= np.linalg.solve(curvature + 1e-3 * np.eye(2), gradient)
    return round(line[0], 6) / spread, round(line[1], 6)
