"""Fits the model: weights for words and names, then two forests. Each step learns from the last one's held-out output."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import lightgbm
import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.fast import Model
from webtext.pipeline.extract.features import VOCABULARY, Outline, context, describe, subtree_sums
from webtext.pipeline.extract.forest import LEAF_SLOTS, LEAVES, Forest
from webtext.pipeline.extract.training.examples import Example
from webtext.pipeline.extract.tree import Array

_MIN_SITES = 8  # a word or name that fewer sites use gets no weight, so the model learns no particular site
_WEIGHT_SCALE = 40  # weights are stored as bytes
_WEIGHT_FOLDS = 4
_EPOCHS, _RATE = 2, 0.15
_SAMPLE_WEIGHT = 0.02  # lighter blocks are sampled, and count for this much
_DRAFT_TREES, _REVIEW_TREES = 80, 120
_BOOSTING = {
    "objective": "cross_entropy",
    "num_leaves": LEAVES,
    "learning_rate": 0.1,
    "feature_fraction": 0.25,
    "min_sum_hessian_in_leaf": 1.0,
    "lambda_l2": 5,
    "max_bin": 63,
    "boost_from_average": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


def fold_of(site: str, folds: int, salt: str = "") -> int:
    return int.from_bytes(hashlib.sha256((salt + site).encode()).digest()[:4]) % folds


def fit(examples: Sequence[Example]) -> Model:
    folds = np.array([fold_of(example.site, _WEIGHT_FOLDS, "inner") for example in examples])
    words = _Bags(examples, folds, map(_word_bags, examples))
    names = _Bags(examples, folds, map(_name_bags, examples))
    held_out = [(words.fit(without=fold), names.fit(without=fold)) for fold in range(_WEIGHT_FOLDS)]

    random = np.random.default_rng(0)
    samples = [np.flatnonzero(random.random(len(e.weights)) * _SAMPLE_WEIGHT < e.weights) for e in examples]
    labels = np.concatenate([e.labels[sample] for e, sample in zip(examples, samples, strict=True)])
    weights = np.concatenate([e.weights[sample] for e, sample in zip(examples, samples, strict=True)])
    weights = np.maximum(weights, _SAMPLE_WEIGHT)
    halves = np.repeat(folds % 2, [len(sample) for sample in samples])

    def described() -> Iterator[tuple[Outline, Array, Array, int]]:
        for example, sample, fold in zip(examples, samples, folds, strict=True):
            yield example.page, describe(example.page, *held_out[fold]), sample, fold % 2

    rows = np.concatenate([features[:, sample].T for _, features, sample, _ in described()])
    drafts = [
        to_forest(boost(rows[halves != half], labels[halves != half], weights[halves != half], _DRAFT_TREES))
        for half in range(2)
    ]
    contexts = [
        context(page, drafts[half].predict(features))[:, sample].T for page, features, sample, half in described()
    ]
    review = to_forest(boost(np.hstack((rows, np.concatenate(contexts))), labels, weights, _REVIEW_TREES))
    draft = to_forest(boost(rows, labels, weights, _DRAFT_TREES))
    return Model(words.fit(), names.fit(), draft, review)


def boost(rows: Array, labels: Array, weights: Array, trees: int) -> lightgbm.Booster:
    return lightgbm.train(_BOOSTING, lightgbm.Dataset(rows, labels, weight=weights), trees)


def to_forest(booster: lightgbm.Booster) -> Forest:
    trees = booster.dump_model()["tree_info"]
    splits = (len(trees), LEAVES - 1)
    forest = Forest(
        np.zeros(splits, np.uint16),
        np.full(splits, np.inf, np.float32),
        np.zeros(splits, np.uint32),
        np.zeros((len(trees), LEAVES), np.float32),
    )

    def add(tree: int, node: dict[str, Any], first: int) -> int:
        """Number the leaves under a node from `first`, and return the next number."""
        if "leaf_value" in node:
            forest.values[tree, LEAF_SLOTS[first]] = node["leaf_value"]
            return first + 1
        middle = add(tree, node["left_child"], first)
        threshold = np.float32(node["threshold"])
        if float(threshold) > node["threshold"]:
            threshold = np.nextafter(threshold, np.float32(-np.inf))
        forest.features[tree, middle - 1], forest.thresholds[tree, middle - 1] = node["split_feature"], threshold
        forest.survivors[tree, middle - 1] = 2**LEAVES - 1 - (2**middle - 2**first)
        return add(tree, node["right_child"], middle)

    for number, tree in enumerate(trees):
        add(number, tree["tree_structure"], 0)
    return forest


def _word_bags(example: Example) -> tuple[Array, Array, Array, Array]:
    return example.page.words, example.page.word_ends, example.labels, np.sqrt(example.weights)


def _name_bags(example: Example) -> tuple[Array, Array, Array, Array]:
    """An element's label is the share of main text under it."""
    page = example.page
    weights = subtree_sums(page.elements, page.blocks, example.weights.astype(np.float32))
    wanted = subtree_sums(page.elements, page.blocks, (example.weights * example.labels).astype(np.float32))
    return page.names, page.elements["names_end"], wanted / (weights + 1e-9), np.sqrt(np.minimum(weights, 0.5))


class _Bags:
    """Labelled bags of hashes, for logistic regression."""

    def __init__(self, examples: Sequence[Example], folds: Array, pages: Iterable[tuple[Array, ...]]) -> None:
        random = np.random.default_rng(0)
        columns = []
        slots_of_site: dict[tuple[str, int], list[Array]] = {}
        for example, fold, (hashes, ends, labels, weights) in zip(examples, folds, pages, strict=True):
            lengths = np.diff(ends, prepend=0)
            taken = random.random(len(weights)) * 0.2 < weights
            slots = hashes[np.repeat(taken, lengths)] % VOCABULARY
            slots_of_site.setdefault((example.site, fold), []).append(slots)
            columns.append(
                (slots, lengths[taken], labels[taken], np.maximum(weights[taken], 0.2), np.full(taken.sum(), fold))
            )
        self._slots, lengths, self._labels, self._weights, self._folds = map(np.concatenate, zip(*columns, strict=True))
        self._bounds = np.concatenate(([0], np.cumsum(lengths)))
        self._sites = np.zeros((_WEIGHT_FOLDS, VOCABULARY), np.int16)
        for (_, fold), site_slots in slots_of_site.items():
            self._sites[fold, np.concatenate(site_slots)] += 1

    def fit(self, without: int = -1) -> Array:
        common = self._sites[np.arange(_WEIGHT_FOLDS) != without].sum(axis=0) >= _MIN_SITES
        random = np.random.default_rng(0)
        order = np.concatenate([random.permutation(np.flatnonzero(self._folds != without)) for _ in range(_EPOCHS)])
        weights = _descend(self._slots, self._bounds, self._labels, self._weights, order, common, _RATE)
        return np.clip(np.round(weights * _WEIGHT_SCALE), -127, 127).astype(np.int8)


@kernel
def _descend(
    slots: Array, bounds: Array, labels: Array, importance: Array, order: Array, common: Array, rate: float
) -> Array:
    """Run AdaGrad on scores as `weigh` computes them."""
    weights, squares = np.zeros(VOCABULARY, np.float32), np.full(VOCABULARY, 0.02, np.float32)
    for bag in order:
        members = slots[bounds[bag] : bounds[bag + 1]]
        scale, score = 1 / np.sqrt(len(members) + 1), 0.0
        for slot in members:
            score += weights[slot] * scale
        gradient = (1 / (1 + np.exp(-score)) - labels[bag]) * importance[bag] * scale
        for slot in members:
            if common[slot]:
                squares[slot] += gradient * gradient
                weights[slot] -= rate * gradient / np.sqrt(squares[slot])
    return weights
