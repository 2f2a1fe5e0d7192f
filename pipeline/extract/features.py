"""Describes each block by numbers: its own text, the elements around it, and how it compares with the rest of the page.

Only exactly rounded arithmetic is used, so every machine gets the same numbers.
"""

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.context import means, shares, subtree_sums
from webtext.pipeline.extract.outline import LEVELS, Outline
from webtext.pipeline.extract.tree import REGIONS, Array, Trait
from webtext.pipeline.extract.wording import weigh

_REGION_COUNT = len(REGIONS)
_BODY_DEPTH = 2  # <body> is named after everything that the page has, so its names are ignored


def describe(page: Outline, word_weights: Array, name_weights: Array) -> Array:
    """Return a row for each feature and a column for each block."""
    elements, blocks, size = page.elements, page.blocks, page.size
    wording = weigh(page.wording.words, page.wording.ends, word_weights)
    naming = weigh(page.names, elements["names_end"].copy(), name_weights)
    linked = blocks["linked"].astype(np.float32)
    # How much a block looks like running text: 0 for a link or a label, near 1 for a long paragraph.
    plain = size - linked
    prose_size = plain * plain / (plain + 60)
    prose = prose_size / size
    return np.concatenate(
        (
            page.wording.features,
            _shapes(elements, blocks, page.groups, page.peers, page.originals),
            _headings(elements, blocks, page.groups, prose_size.cumsum(), wording),
            _namings(elements, blocks, page.groups, naming),
            _regions(elements, blocks, prose_size, subtree_sums(elements, blocks, prose_size)),
            means(page, linked / size),
            means(page, wording),
            means(page, prose),
            shares(page, prose),
        )
    )


def with_opinion(page: Outline, features: Array, probabilities: Array) -> Array:
    """Add features that tell each block what a first model made of it and of the others."""
    return np.concatenate((features, means(page, probabilities), shares(page, probabilities)))


@kernel
def _shapes(elements: Array, blocks: Array, groups: Array, peers: Array, originals: Array) -> Array:
    """Return each block's size and kind, how it is nested, and how many are like it."""
    count = len(blocks)
    copies, peer_counts = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for index in range(count):
        copies[originals[index]] += 1
        peer_counts[peers[index]] += 1
    out = np.empty((25 + LEVELS, count), np.float32)
    for index, block in enumerate(blocks):
        element, holder, column = elements[block.element], elements[block.holder], out[:, index]
        before, after, size = blocks[max(index - 1, 0)], blocks[min(index + 1, count - 1)], block.size
        column[0], column[1], column[2] = size, before.size, after.size
        column[3], column[4], column[5] = block.anchored / size, block.strong / size, block.slanted / size
        column[6], column[7], column[8], column[9] = block.cells, block.images, block.controls, after.controls
        column[10], column[11] = holder.traits & (Trait.HEADING | Trait.TITLE), holder.traits & Trait.PARAGRAPH
        column[12], column[13] = holder.traits & Trait.ITEM, element.traits & (Trait.PRE | Trait.CODE)
        column[14], column[15] = element.traits & Trait.HIDDEN, element.depth - holder.depth
        for row, other in enumerate((groups[0, index].element, before.holder, after.holder)):
            column[16 + row] = holder.depth - elements[other].depth
        column[19], column[20], column[21] = count, index / count, peer_counts[peers[index]]
        column[22], column[23] = copies[originals[index]], originals[index] != index
        column[24] = block.ends_linked
        for level in range(LEVELS):
            column[25 + level] = groups[level, index].end - groups[level, index].first
    return out


@kernel
def _headings(elements: Array, blocks: Array, groups: Array, mass: Array, wording: Array) -> Array:
    """Return how far each block is from the title and the last heading, and what the headings before it say."""
    title = -1
    for index, block in enumerate(blocks):
        if elements[block.holder].traits & Trait.TITLE and (title < 0 or blocks[title].size < 15):
            title = index
    out = np.empty((6, len(blocks)), np.float32)
    heading, latest, worst = -1, 0.0, 0.0
    for index, block in enumerate(blocks):
        if elements[block.holder].traits & Trait.HEADING:
            heading, latest = index, wording[index]
            if index > title and mass[index] > mass[-1] / 5:
                worst = min(worst, latest)
        out[0, index] = index - title if title >= 0 else -1e6
        out[1, index] = mass[index] - mass[title] if title >= 0 else -1e6
        out[2, index], out[3, index], out[4, index] = index - heading, latest, worst
        out[5, index] = latest if heading >= groups[1, index].first else 0
    return out


@kernel
def _namings(elements: Array, blocks: Array, groups: Array, naming: Array) -> Array:
    """Return what the names of the elements around each block say."""
    lowest, highest, recent = np.zeros(len(naming)), np.zeros(len(naming)), np.zeros(len(naming))
    for index in range(1, len(elements)):
        if elements[index].depth > _BODY_DEPTH:
            parent = elements[index].parent
            lowest[index], highest[index] = min(lowest[parent], naming[index]), max(highest[parent], naming[index])
            recent[index] = naming[index] + 0.75 * recent[parent]
    out = np.empty((5 + LEVELS, len(blocks)), np.float32)
    for index, block in enumerate(blocks):
        element = block.element
        out[0, index], out[1, index] = naming[element], naming[block.holder]
        out[2, index], out[3, index], out[4, index] = lowest[element], highest[element], recent[element]
        for level in range(LEVELS):
            out[5 + level, index] = naming[groups[level, index].element]
    return out


@kernel
def _regions(elements: Array, blocks: Array, prose: Array, under: Array) -> Array:
    """Return, for each kind of region, the share of the page's prose in the nearest one around each block, or -1.

    The share tells a sidebar from a wrapper that is named `has-sidebar`. The last rows hold for the whole page.
    """
    nearest = np.full((len(elements), _REGION_COUNT), -1, np.float32)
    for index in range(1, len(elements)):
        parent, regions, share = elements[index].parent, elements[index].regions, under[index] / (under[0] + 1)
        if elements[index].depth <= _BODY_DEPTH:
            regions = 0
        for region in range(_REGION_COUNT):
            nearest[index, region] = share if regions >> region & 1 else nearest[parent, region]
    out = np.empty((2 * _REGION_COUNT, len(blocks)), np.float32)
    for region in range(_REGION_COUNT):
        inside = 0.0
        for index, block in enumerate(blocks):
            out[region, index] = nearest[block.element, region]
            inside += prose[index] if out[region, index] >= 0 else 0
        for index in range(len(blocks)):
            out[_REGION_COUNT + region, index] = inside / (under[0] + 1)
    return out
