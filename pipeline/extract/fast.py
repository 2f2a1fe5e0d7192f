"""The `fast` extractor: a learned model picks a page's blocks."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.features import describe, with_opinion
from webtext.pipeline.extract.forest import Forest
from webtext.pipeline.extract.outline import Outline
from webtext.pipeline.extract.render import render
from webtext.pipeline.extract.tree import Array

MODEL_PATH = Path(__file__).with_name("model.npz")


class Model(NamedTuple):
    word_weights: Array
    name_weights: Array
    draft: Forest  # judges each block
    review: Forest  # judges it again, knowing the draft's view of the others

    def predict(self, page: Outline) -> Array:
        """Return each block's probability of being main text."""
        features = describe(page, self.word_weights, self.name_weights)
        return self.review.predict(with_opinion(page, features, self.draft.predict(features)))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, self.word_weights, self.name_weights, *self.draft, *self.review)

    @classmethod
    def load(cls, path: Path) -> "Model":
        with np.load(path) as file:
            word_weights, name_weights, *trees = file.values()
        return cls(word_weights, name_weights, Forest(*trees[:4]), Forest(*trees[4:]))


@cache
def shipped_model() -> Model:
    return Model.load(MODEL_PATH)


def main_text(page: Outline, model: Model) -> str:
    return render(page, model.predict(page)) if len(page.blocks) else ""
