"""Picks blocks by their probabilities and writes them as plain text."""

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.outline import Outline
from webtext.pipeline.extract.tree import Array, Trait

_MIN_PROBABILITY = 0.12
_MIN_REPEAT = 40  # shorter blocks, such as "Ingredients", repeat for a reason
_BULLET = tuple("•".encode())
_MAX_MARKER = 14  # bytes before a block: an empty line and a list item's number


def render(page: Outline, probabilities: Array) -> str:
    chosen = _choose(page.elements, page.blocks, page.originals, probabilities)
    return _write(page.text, page.elements, page.blocks, chosen).tobytes().decode()


@kernel
def _choose(elements: Array, blocks: Array, originals: Array, probabilities: Array) -> Array:
    """Set the threshold where the expected F1 is best: near half of that F1, so lower where the model is unsure."""
    threshold = _MIN_PROBABILITY
    for _ in range(4):
        expected, hits, taken = 1.0, 0.0, 0.0
        for index, block in enumerate(blocks):
            expected += probabilities[index] * block.size
            if probabilities[index] > threshold:
                hits += probabilities[index] * block.size
                taken += block.size
        threshold = max(1.1 * hits / (taken + expected), _MIN_PROBABILITY)
    chosen, seen = np.zeros(len(blocks), np.bool_), np.zeros(len(blocks), np.bool_)
    for index, block in enumerate(blocks):
        if probabilities[index] > threshold:
            may_repeat = block.size < _MIN_REPEAT or elements[block.holder].traits & Trait.PRE != 0
            chosen[index] = may_repeat or not seen[originals[index]]
            seen[originals[index]] = True
    return chosen


@kernel
def _has_marker(item: Array) -> bool:
    digits = 0
    while digits < len(item) and ord("0") <= item[digits] <= ord("9"):
        digits += 1
    if len(item) < digits + 3:
        return False
    if digits:
        return item[digits] in (ord("."), ord(")")) and item[digits + 1] == ord(" ")
    return (item[0] == ord("-") and item[1] == ord(" ")) or (item[0], item[1], item[2]) == _BULLET


@kernel
def _write_marker(out: Array, at: int, number: int) -> int:
    digits = 0
    while 10**digits <= number:
        digits += 1
    for place in range(digits):
        out[at + place] = ord("0") + number // 10 ** (digits - 1 - place) % 10
    out[at + digits], out[at + digits + 1] = ord(".") if number else ord("-"), ord(" ")
    return at + digits + 2


@kernel
def _write(text: Array, elements: Array, blocks: Array, chosen: Array) -> Array:
    """Put an empty line between paragraphs, and none between the items of a list or the rows of a table."""
    out = np.empty(len(text) + _MAX_MARKER * len(blocks), np.uint8)
    marked = np.zeros(len(elements), np.bool_)
    length, after_row, after_item = 0, False, False
    for index, block in enumerate(blocks):
        if not chosen[index]:
            continue
        holder = elements[block.holder]
        item = holder.parent if holder.traits & Trait.PARAGRAPH else block.holder
        is_row, is_item = block.cells > 1, elements[item].traits & Trait.ITEM != 0 and not marked[item]
        if length:
            out[length] = out[length + 1] = ord("\n")
            length += 1 if (is_row and after_row) or (is_item and after_item) else 2
        if is_item and not _has_marker(text[block.start : block.end]):
            length = _write_marker(out, length, elements[item].number)
        for at in range(block.start, block.end):
            out[length] = text[at]
            length += 1
        marked[item], after_row, after_item = True, is_row, is_item
    return out[:length]
