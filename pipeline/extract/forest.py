"""Evaluates gradient-boosted trees on all of a page's blocks at once."""

from typing import NamedTuple

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.tree import Array

LEAVES = 32  # one bit each

# Multiplying a power of two by this de Bruijn number leaves a different pattern in the top five bits for each.
_DE_BRUIJN = 0x077CB531
LEAF_SLOTS = [(_DE_BRUIJN << leaf) % 2**32 >> 27 for leaf in range(LEAVES)]


class Forest(NamedTuple):
    """A row for each tree. A feature above a split's threshold rules out the leaves on its left (QuickScorer)."""

    features: Array
    thresholds: Array
    survivors: Array  # the bits of the other leaves
    values: Array  # log-odds, in the order of LEAF_SLOTS

    def predict(self, features: Array) -> Array:
        """Return a probability for each column."""
        return _predict(features, *self)


@kernel
def _predict(columns: Array, features: Array, thresholds: Array, survivors: Array, values: Array) -> Array:
    count = columns.shape[1]
    scores, alive = np.zeros(count, np.float32), np.empty(count, np.uint32)
    for tree in range(len(features)):
        alive[:] = 0xFFFFFFFF
        for split in range(features.shape[1]):
            feature, threshold, mask = features[tree, split], thresholds[tree, split], survivors[tree, split]
            for block in range(count):
                alive[block] &= mask if columns[feature, block] > threshold else np.uint32(0xFFFFFFFF)
        for block in range(count):
            leftmost = np.uint32(alive[block] & -alive[block])
            scores[block] += values[tree, np.uint32(leftmost * np.uint32(_DE_BRUIJN)) >> np.uint32(27)]
    for block in range(count):
        # exp() may differ in its last bit from one machine to the next; this limit of it cannot.
        odds = 1 + scores[block] / 65536.0
        for _ in range(16):
            odds *= odds
        scores[block] = odds / (1 + odds)
    return scores
