"""The `fast` extractor: a learned model picks a page's blocks."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from webtext.pipeline.extract.features import Outline, context, describe
from webtext.pipeline.extract.forest import Forest
from webtext.pipeline.extract.tree import Array, Trait

MODEL_PATH = Path(__file__).with_name("model.npz")

_MIN_REPEAT = 40  # shorter blocks, such as "Ingredients", repeat for a reason
_MARKED = re.compile(r"(?:[-*]|\d+[.)]) |•|–".encode())


class Model(NamedTuple):
    word_weights: Array
    name_weights: Array
    draft: Forest  # judges each block
    review: Forest  # judges it again, knowing the draft's view of the others

    def predict(self, page: Outline) -> Array:
        """Return each block's probability of being main text."""
        features = describe(page, self.word_weights, self.name_weights)
        return self.review.predict(np.concatenate((features, context(page, self.draft.predict(features)))))

    def save(self, path: Path) -> None:
        np.savez_compressed(path, self.word_weights, self.name_weights, *self.draft, *self.review)


@cache
def shipped_model() -> Model:
    with np.load(MODEL_PATH) as file:
        word_weights, name_weights, *trees = file.values()
    return Model(word_weights, name_weights, Forest(*trees[:4]), Forest(*trees[4:]))


def main_text(page: Outline, model: Model) -> str:
    return render(page, choose(page, model.predict(page))) if len(page.blocks) else ""


def choose(page: Outline, probabilities: Array) -> Array:
    """Return the numbers of the blocks to keep."""
    size = page.blocks["size"]
    threshold = min(0.45, probabilities.max() * 0.6)
    chosen = np.flatnonzero(probabilities > threshold)
    _, first = np.unique(page.originals[chosen], return_index=True)
    keep = (size[chosen] < _MIN_REPEAT) | (page.elements["traits"][page.blocks["holder"][chosen]] & Trait.PRE > 0)
    keep[first] = True
    return chosen[keep]


def render(page: Outline, chosen: Array) -> str:
    """Join blocks with an empty line between paragraphs, and none between the items of a list or the rows of a table."""
    blocks, elements = page.blocks[chosen], page.elements
    holders = blocks["holder"]
    parents = elements["parent"][holders]
    items = np.where(elements["traits"][holders] & Trait.PARAGRAPH, parents, holders)
    items[elements["traits"][items] & Trait.ITEM == 0] = 0
    pieces, marked, previous = [], {0}, None
    for start, end, cells, item, number in zip(
        *(
            column.tolist()
            for column in (blocks["start"], blocks["end"], blocks["cells"], items, elements["number"][items])
        ),
        strict=True,
    ):
        kind = "row" if cells > 1 else "item" if item not in marked else None
        pieces.append(b"\n" if kind and kind == previous else b"\n\n")
        if kind == "item" and not _MARKED.match(page.text, start, end):
            pieces.append(b"%d. " % number if number else b"- ")
        pieces.append(page.text[start:end])
        marked.add(item)
        previous = kind
    return b"".join(pieces[1:]).decode()
