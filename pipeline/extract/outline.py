"""Gathers all that is known of a page without a model, and finds which of its blocks belong together."""

from typing import NamedTuple

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.blocks import lay_out
from webtext.pipeline.extract.tree import Array, Tree
from webtext.pipeline.extract.wording import Wording, read_wording

LEVELS = 4

# An element with more than one block, and the range of those blocks.
GROUP = np.dtype([("element", np.int32), ("first", np.int32), ("end", np.int32)])


class Outline(NamedTuple):
    elements: Array
    names: Array
    text: Array  # UTF-8, with line ends between the blocks
    blocks: Array
    size: Array  # of each block, as a float
    wording: Wording
    groups: Array  # for each level and block, ever wider groups around it
    peers: Array  # for each block, the first one on the same path of tags
    originals: Array  # for each block, the first one with the same text


def outline(markup: Array, tree: Tree, title: str, description: str) -> Outline:
    text, blocks = lay_out(markup, tree)
    wording = read_wording(text, blocks, title, description)
    return Outline(
        tree.elements,
        tree.names,
        text,
        blocks,
        blocks["size"].astype(np.float32),
        wording,
        groups=_group(tree.elements, blocks),
        peers=_first_equal(tree.elements["path"][blocks["holder"]].astype(np.int64)),
        originals=_first_equal(wording.digests),
    )


@kernel
def _first_equal(keys: Array) -> Array:
    slots = 16
    while slots < 2 * len(keys):
        slots *= 2
    table, first = np.full(slots, -1, np.int32), np.empty(len(keys), np.int32)
    for index, key in enumerate(keys):
        slot = (key ^ key >> 20) & (slots - 1)
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & (slots - 1)
        if table[slot] < 0:
            table[slot] = index
        first[index] = table[slot]
    return first


@kernel
def _group(elements: Array, blocks: Array) -> Array:
    """Wrappers that add no block are passed over, since their number says nothing."""
    first, end = np.full(len(elements), len(blocks), np.int32), np.full(len(elements), 0, np.int32)
    for index, block in enumerate(blocks):
        first[block.element], end[block.element] = min(first[block.element], index), index + 1
    for index in range(len(elements) - 1, 0, -1):
        parent = elements[index].parent
        first[parent], end[parent] = min(first[parent], first[index]), max(end[parent], end[index])
    wider = np.full(len(elements), 0, np.int32)
    for index in range(1, len(elements)):
        parent = elements[index].parent
        wider[index] = wider[parent] if end[parent] - first[parent] == end[index] - first[index] else parent
    groups = np.empty((LEVELS, len(blocks)), GROUP)
    for index, block in enumerate(blocks):
        around = block.element if end[block.element] - first[block.element] > 1 else wider[block.element]
        for level in range(LEVELS):
            group = groups[level, index]
            group.element, group.first, group.end = around, first[around], end[around]
            around = wider[around]
    return groups
