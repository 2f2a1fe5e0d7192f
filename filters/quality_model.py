"""The quality classifier that a run trains: one linear model per fold, kept together in one fastText file.

Each dimension of the file's word vectors is one fold's model, and its output layer averages them. So fastText can apply
it to new text, while `Classifier` gives each document the one model that was trained without it and its copies.
"""

import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from webtext.filters import fasttext_models
from webtext.filters.quality_features import features_of, hashes_of
from webtext.hashing import Hashes, bucket_of, redraw

FOLDS = 5
GOOD, OTHER = "good", "other"

Floats = NDArray[np.float64]

_BIAS = "<webtext-bias-1>"  # its vector is the intercept, and its presence marks the file as one of these
_DOUBT = 100  # features that speak for neither side, added to each document so that a few words earn no extreme score


def fold_of(draws: Hashes) -> NDArray[np.int64]:
    """The seed plays no part, so that a saved model gives the same scores in any recipe."""
    return bucket_of(redraw(draws, "quality fold"), FOLDS)


def average(sums: ArrayLike, counts: NDArray[np.int64]) -> Floats:
    return np.asarray(sums, np.float64) / (counts + _DOUBT)


def sigmoid(logits: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances


def rows_in(vocabulary: Hashes, hashes: Hashes) -> NDArray[np.int32]:
    """Return where each hash is in the vocabulary, or -1."""
    rows: NDArray[np.int32] = pc.index_in(hashes, pa.array(vocabulary)).fill_null(-1).to_numpy()
    return rows


@dataclass(frozen=True)
class Classifier:
    vocabulary: Hashes
    weights: NDArray[np.float32]  # a row per feature and a last one of zeros for all others; a column per fold
    bias: float

    def scores(self, texts: pa.Array, draws: Hashes) -> NDArray[np.float32]:
        """Return the probability that each whole text is of the reference's kind, given even odds beforehand."""
        features = features_of(texts)
        owners = features.owners
        weights = self.weights[rows_in(self.vocabulary, features.hashes), fold_of(draws)[owners]]
        margins = average(np.bincount(owners, weights, len(texts)), np.bincount(owners, minlength=len(texts)))
        return sigmoid(margins + self.bias).astype(np.float32)


@lru_cache(maxsize=1)
def load_classifier(path: str) -> Classifier | None:
    """Return None for a fastText model that `save_classifier` did not write."""
    model = fasttext_models.load(path)
    if model.get_word_id(_BIAS) != 0:
        return None
    vectors = model.get_input_matrix()
    weights = np.concatenate([vectors[1:], np.zeros((1, FOLDS), np.float32)])
    return Classifier(hashes_of(model.get_words()[1:]), weights, float(vectors[0, 0]))


def save_classifier(file: BinaryIO, spellings: list[str], weights: Floats, bias: float) -> None:
    """Write fastText's format, version 12. The library can save only what one call of its own has trained."""
    words = [_BIAS, *spellings]
    labels = [fasttext_models.LABEL_PREFIX + label for label in (GOOD, OTHER)]
    softmax = supervised = 3
    file.write(fasttext_models.MAGIC)
    # version, dim, ws, epoch, minCount, neg, wordNgrams, loss, model, bucket, minn, maxn, lrUpdateRate, t
    file.write(struct.pack("<13id", 12, FOLDS, 5, 5, 1, 5, 1, softmax, supervised, 0, 0, 0, 100, 1e-4))
    file.write(struct.pack("<3i2q", len(words) + len(labels), len(words), len(labels), len(words), -1))
    for kind, entries in enumerate((words, labels)):
        ending = struct.pack("<xqb", 1, kind)
        file.write(b"".join(entry.encode() + ending for entry in entries))
    for matrix in (np.vstack([np.full(FOLDS, bias), weights]), np.outer([1, -1], np.full(FOLDS, 0.5 / FOLDS))):
        file.write(struct.pack("<?2q", False, *matrix.shape) + matrix.astype("<f4").tobytes())
