"""Fits the model: weights for words and names, then two forests.

Each step learns from what the step before says of sites that it has not seen, as it will be in use.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import lightgbm
import numpy as np

from webtext.pipeline.extract.fast import Model
from webtext.pipeline.extract.features import describe, with_opinion
from webtext.pipeline.extract.forest import LEAF_SLOTS, LEAVES, Forest
from webtext.pipeline.extract.outline import Outline
from webtext.pipeline.extract.training.examples import Example
from webtext.pipeline.extract.training.weights import FOLDS, Bags, name_bags, word_bags
from webtext.pipeline.extract.tree import Array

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
    folds = np.array([fold_of(example.site, FOLDS, "inner") for example in examples])
    words = Bags(examples, folds, word_bags)
    names = Bags(examples, folds, name_bags)
    held_out = [(words.fit(without=fold), names.fit(without=fold)) for fold in range(FOLDS)]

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
    reviewed = [
        with_opinion(page, features, drafts[half].predict(features))[:, sample].T
        for page, features, sample, half in described()
    ]
    review = to_forest(boost(np.concatenate(reviewed), labels, weights, _REVIEW_TREES))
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
