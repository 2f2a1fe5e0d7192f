"""Learns a weight for each word and each name, by logistic regression on bags of their hashes."""

from collections.abc import Callable, Sequence

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.context import subtree_sums
from webtext.pipeline.extract.training.examples import Example
from webtext.pipeline.extract.tree import Array
from webtext.pipeline.extract.wording import VOCABULARY

FOLDS = 4

_MIN_SITES = 8  # what fewer sites use gets no weight, so the model learns no particular site
_MIN_IMPORTANCE = 0.2  # lighter bags are sampled, and count for this much
_EPOCHS, _RATE = 2, 0.15
_SCALE = 40  # weights are stored as bytes

_PageBags = tuple[Array, Array, Array, Array]  # the hashes; each bag's end, label and importance


def word_bags(example: Example) -> _PageBags:
    return example.page.wording.words, example.page.wording.ends, example.labels, np.sqrt(example.weights)


def name_bags(example: Example) -> _PageBags:
    """An element's label is the share of main text under it."""
    page = example.page
    weights = subtree_sums(page.elements, page.blocks, example.weights.astype(np.float32))
    wanted = subtree_sums(page.elements, page.blocks, (example.weights * example.labels).astype(np.float32))
    return page.names, page.elements["names_end"], wanted / (weights + 1e-9), np.sqrt(np.minimum(weights, 0.5))


class Bags:
    def __init__(self, examples: Sequence[Example], folds: Array, bags_of: Callable[[Example], _PageBags]) -> None:
        random = np.random.default_rng(0)
        columns = []
        slots_of_site: dict[tuple[str, int], list[Array]] = {}
        for example, fold in zip(examples, folds, strict=True):
            hashes, ends, labels, weights = bags_of(example)
            lengths = np.diff(ends, prepend=0)
            taken = random.random(len(weights)) * _MIN_IMPORTANCE < weights
            slots = hashes[np.repeat(taken, lengths)] % VOCABULARY
            slots_of_site.setdefault((example.site, fold), []).append(slots)
            importance = np.maximum(weights[taken], _MIN_IMPORTANCE)
            columns.append((slots, lengths[taken], labels[taken], importance, np.full(taken.sum(), fold)))
        self._slots, lengths, self._labels, self._weights, self._folds = map(np.concatenate, zip(*columns, strict=True))
        self._bounds = np.concatenate(([0], np.cumsum(lengths)))
        self._sites = np.zeros((FOLDS, VOCABULARY), np.int16)
        for (_, fold), site_slots in slots_of_site.items():
            self._sites[fold, np.concatenate(site_slots)] += 1

    def fit(self, without: int | None = None) -> Array:
        """Return the weights learned from all folds, or all but one."""
        common = self._sites[np.arange(FOLDS) != without].sum(axis=0) >= _MIN_SITES
        random = np.random.default_rng(0)
        order = np.concatenate([random.permutation(np.flatnonzero(self._folds != without)) for _ in range(_EPOCHS)])
        weights = _descend(self._slots, self._bounds, self._labels, self._weights, order, common)
        return np.asarray(np.clip(np.round(weights * _SCALE), -127, 127), np.int8)


@kernel
def _descend(slots: Array, bounds: Array, labels: Array, importance: Array, order: Array, common: Array) -> Array:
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
                weights[slot] -= _RATE * gradient / np.sqrt(squares[slot])
    return weights
