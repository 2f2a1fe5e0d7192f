"""Describes each block by numbers: its own text, the elements around it, and how it compares with the rest of the page.

Only exactly rounded arithmetic is used, so every machine gets the same numbers.
"""

from typing import NamedTuple

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.blocks import Layout
from webtext.pipeline.extract.tree import REGIONS, Array, Trait, Tree

VOCABULARY = 1 << 20  # slots for the weights of hashed words, and as many for names

_LEVELS = 4  # of the elements around a block that hold other blocks too
_REGION_COUNT = len(REGIONS)
_COUNTED = 8
_MAX_WORDS = 64  # of a block that are weighed: its start tells what it is


class Outline(NamedTuple):
    """All that is known of a page without a model."""

    elements: Array
    names: Array
    text: bytes
    blocks: Array
    words: Array  # hashes
    word_ends: Array
    counts: Array  # features of each block's text, a row each
    groups: Array  # for each level and block, the element around it; then the first block with its path
    originals: Array  # for each block, the first one with its text


def outline(tree: Tree, layout: Layout, title: bytes, description: bytes) -> Outline:
    blocks = layout.blocks
    words, word_ends, digests, counts = _read_words(layout.text, blocks["start"].copy(), blocks["end"].copy())
    hints = np.frombuffer(title + description, np.uint8).copy()
    bounds = np.array([0, len(title), len(hints)], np.int32)
    hint_words, hint_ends, _, _ = _read_words(hints, bounds[:2], bounds[1:])
    counts = np.concatenate((counts, _overlaps(words, word_ends, hint_words, hint_ends)))
    groups = _group(tree.elements, blocks, _first_equal(tree.elements["path"][blocks["holder"]].astype(np.int64)))
    return Outline(
        tree.elements,
        tree.names,
        layout.text.tobytes(),
        blocks,
        words,
        word_ends,
        counts,
        groups,
        _first_equal(digests),
    )


def describe(page: Outline, word_weights: Array, name_weights: Array) -> Array:
    """Return a row for each feature and a column for each block."""
    blocks = page.blocks
    wording = weigh(page.words, page.word_ends, word_weights)
    naming = weigh(page.names, page.elements["names_end"].copy(), name_weights)
    size = blocks["size"].astype(np.float32)
    linked = blocks["linked"].astype(np.float32) / size
    # How much a block looks like running text: 0 for a link or a label, near 1 for a long paragraph.
    plain = size * (1 - linked)
    prose = plain * plain / (size * (plain + 60))
    return np.concatenate(
        (
            page.counts,
            _shapes(page.elements, blocks, page.groups, page.originals),
            _headings(page.elements, blocks, page.groups, size * prose, wording),
            _namings(page.elements, blocks, page.groups, naming),
            _regions(page.elements, blocks, size * prose),
            _surroundings(linked, size, page.groups),
            _surroundings(wording, size, page.groups),
            context(page, prose),
        )
    )


def context(page: Outline, values: Array) -> Array:
    """Return features that tell where on the page a value between 0 and 1 is high, as seen from each block."""
    size = page.blocks["size"].astype(np.float32)
    shares = _shares(values * size, page.groups, page.elements, page.blocks)
    return np.concatenate((_surroundings(values, size, page.groups), shares))


@kernel
def weigh(hashes: Array, ends: Array, weights: Array) -> Array:
    """Score each bag of hashes by its weights."""
    scores = np.empty(len(ends), np.float32)
    start = 0
    for bag, end in enumerate(ends):
        total = 0
        for index in range(start, end):
            total += weights[hashes[index] & (VOCABULARY - 1)]
        scores[bag] = total / np.sqrt(end - start + 1.0)
        start = end
    return scores


@kernel
def _read_words(text: Array, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
    """Return the hashes of each block's first words and signs, where they end, a digest of it, and its counts."""
    words, word_ends = np.empty(len(text) + 1, np.int32), np.empty(len(starts), np.int32)
    digests, counts = np.empty(len(starts), np.int64), np.empty((_COUNTED, len(starts)), np.float32)
    count = 0
    for block in range(len(starts)):
        start, end, limit = starts[block], ends[block], count + _MAX_WORDS
        word = digest = capitals = digits = stops = commas = lines = spaces = last = 0
        for at in range(start, end):
            byte = np.int64(text[at])
            digest = (digest ^ byte) * 0x100000001B3
            if ord("a") <= byte | 32 <= ord("z") or byte >= 0x80:
                capitals += byte < ord("a")
                word = (word * 0x2F0B4C47 + (byte | 32 if byte < 0x80 else byte)) & 0x7FFFFFFF
                last = 0
                if byte >= 0x80 and at >= start + 2 and text[at - 2] >= 0xE0:
                    code = (text[at - 2] & 15) << 12 | (text[at - 1] & 63) << 6 | byte & 63
                    last = 1 if code in (0x3002, 0xFF01, 0xFF1F, 0x0964) else 4 if code == 0x2026 else 0
                    last = 2 if code == 0x201D or code == 0x300D else last
                    stops += last == 1
                    commas += code == 0x3001 or code == 0xFF0C
                continue
            if word and count < limit:
                words[count] = word ^ word >> 15
                count += 1
            word = 0
            if byte <= 32:
                spaces += 1
                lines += byte == 10
                stops += last == 1
                continue
            digit = ord("0") <= byte <= ord("9")
            digits += digit
            commas += byte == ord(",")
            if count < limit and not (digit and last == -1):
                words[count] = 0 if digit else byte
                count += 1
            if byte == ord(".") or byte == ord("!") or byte == ord("?"):
                last = 4 if at > start and text[at - 1] == byte else 1
            else:
                last = -1 if digit else 2 if byte == ord('"') or byte == ord(")") else 3 if byte == ord(":") else 5
        if word and count < limit:
            words[count] = word ^ word >> 15
            count += 1
        word_ends[block], digests[block] = count, digest
        length = max(end - start, 1)
        stops += last == 1
        for row, value in enumerate((capitals / length, digits / length, commas / length, stops / length)):
            counts[row, block] = value
        counts[4, block], counts[5, block], counts[6, block], counts[7, block] = stops, lines, last, last == 1
    return words[:count], word_ends, digests, counts


@kernel
def _overlaps(words: Array, ends: Array, hint_words: Array, hint_ends: Array) -> Array:
    """Return the share of each block's word pairs that the title has, and the description, and the reverse."""
    seen = np.zeros(8192, np.uint8)
    for index in range(1, len(hint_words)):
        seen[(hint_words[index - 1] * 31 + hint_words[index]) & 8191] |= 1 if index < hint_ends[0] else 2
    out = np.empty((4, len(ends)), np.float32)
    start = 0
    for block, end in enumerate(ends):
        in_title = in_description = 0
        for index in range(start + 1, end):
            found = seen[(words[index - 1] * 31 + words[index]) & 8191]
            in_title += found & 1
            in_description += found >> 1
        out[0, block], out[1, block] = in_title / (end - start + 1), in_description / (end - start + 1)
        out[2, block] = in_title / (hint_ends[0] + 1)
        out[3, block] = in_description / (hint_ends[1] - hint_ends[0] + 1)
        start = end
    return out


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
def subtree_sums(elements: Array, blocks: Array, values: Array) -> Array:
    sums = np.zeros(len(elements), np.float32)
    for index, block in enumerate(blocks):
        sums[block.element] += values[index]
    for index in range(len(elements) - 1, 0, -1):
        sums[elements[index].parent] += sums[index]
    return sums


@kernel
def _group(elements: Array, blocks: Array, same_path: Array) -> Array:
    """Return, for each level and block, the range of blocks under the element around it, and that element."""
    first, end = np.full(len(elements), len(blocks), np.int32), np.zeros(len(elements), np.int32)
    for index, block in enumerate(blocks):
        first[block.element], end[block.element] = min(first[block.element], index), index + 1
    for index in range(len(elements) - 1, 0, -1):
        parent = elements[index].parent
        first[parent], end[parent] = min(first[parent], first[index]), max(end[parent], end[index])
    wider = np.zeros(len(elements), np.int32)
    for index in range(1, len(elements)):
        parent = elements[index].parent
        wider[index] = wider[parent] if end[parent] - first[parent] == end[index] - first[index] else parent
    groups = np.empty((_LEVELS + 1, len(blocks), 3), np.int32)
    for index, block in enumerate(blocks):
        around = block.element if end[block.element] - first[block.element] > 1 else wider[block.element]
        for level in range(_LEVELS):
            groups[level, index, 0], groups[level, index, 1], groups[level, index, 2] = (
                first[around],
                end[around],
                around,
            )
            around = wider[around]
        groups[_LEVELS, index, 0] = same_path[index]
    return groups


@kernel
def _running_sums(values: Array) -> Array:
    sums = np.zeros(len(values) + 1)
    for index, value in enumerate(values):
        sums[index + 1] = sums[index] + value
    return sums


@kernel
def _surroundings(values: Array, size: Array, groups: Array) -> Array:
    """Return a value, its neighbours', and its means by size: around each block, on its path and over the page."""
    count = len(values)
    masses, path_masses, path_sizes = np.empty(count, np.float32), np.zeros(count), np.zeros(count)
    for index in range(count):
        masses[index] = values[index] * size[index]
        path_masses[groups[_LEVELS, index, 0]] += masses[index]
        path_sizes[groups[_LEVELS, index, 0]] += size[index]
    mass, sizes = _running_sums(masses), _running_sums(size)
    out = np.empty((9 + _LEVELS, count), np.float32)
    for index in range(count):
        for row, other in enumerate((index, index - 1, index + 1, index - 2, index + 2)):
            out[row, index] = values[other] if 0 <= other < count else values[index]
        first, end, path = max(index - 6, 0), min(index + 7, count), groups[_LEVELS, index, 0]
        out[5, index] = (mass[index + 1] - mass[first]) / (sizes[index + 1] - sizes[first])
        out[6, index] = (mass[end] - mass[index]) / (sizes[end] - sizes[index])
        out[7, index] = path_masses[path] / path_sizes[path]
        out[8, index] = mass[count] / sizes[count]
        for level in range(_LEVELS):
            first, end = groups[level, index, 0], groups[level, index, 1]
            out[9 + level, index] = (mass[end] - mass[first]) / (sizes[end] - sizes[first])
    return out


@kernel
def _shares(masses: Array, groups: Array, elements: Array, blocks: Array) -> Array:
    """Return how much of a page's mass lies before each block, around it and on its path, and where its core is."""
    count = len(masses)
    mass, path_masses, direct = _running_sums(masses), np.zeros(count), np.zeros(len(elements))
    for index in range(count):
        path_masses[groups[_LEVELS, index, 0]] += masses[index]
        direct[groups[0, index, 2]] += masses[index]
        direct[groups[1, index, 2]] += masses[index] / 3
    total, core, best_path = mass[count] + 1, np.argmax(direct), path_masses.max() + 1
    # The fork of an element is where its line of ancestors meets the core's.
    forks = np.full(len(elements), -1, np.int32)
    forks[0], ancestor = 0, core
    while ancestor:
        forks[ancestor], ancestor = ancestor, elements[ancestor].parent
    for index in range(1, len(elements)):
        if forks[index] < 0:
            forks[index] = forks[elements[index].parent]
    under = subtree_sums(elements, blocks, masses)
    out = np.empty((10 + _LEVELS, count), np.float32)
    for index, block in enumerate(blocks):
        fork, path = forks[block.element], groups[_LEVELS, index, 0]
        out[0, index], out[1, index], out[2, index] = mass[index] / total, (total - mass[index + 1]) / total, total
        out[3, index], out[4, index] = path_masses[path] / total, path_masses[path] / best_path
        out[5, index] = (elements[core].depth - elements[fork].depth) * (-1 if block.element < core else 1)
        out[6, index] = elements[block.holder].depth - elements[fork].depth
        out[7, index], out[8, index] = under[fork] / total, under[core] / total
        out[9, index] = direct[groups[0, index, 2]] / (direct[core] + 1)
        for level in range(_LEVELS):
            out[10 + level, index] = (mass[groups[level, index, 1]] - mass[groups[level, index, 0]]) / total
    return out


@kernel
def _regions(elements: Array, blocks: Array, prose: Array) -> Array:
    """Return, for each kind of region, the share of the page's prose in the nearest one around each block, or -1.

    The share tells a sidebar from a wrapper that is named `has-sidebar`. The last rows hold for the whole page.
    """
    under = subtree_sums(elements, blocks, prose)
    nearest = np.empty((len(elements), _REGION_COUNT), np.float32)
    nearest[0] = -1
    for index in range(1, len(elements)):
        parent, regions, share = elements[index].parent, elements[index].regions, under[index] / (under[0] + 1)
        if elements[index].depth <= 2:  # <body> is named after everything that the page has
            regions = 0
        for region in range(_REGION_COUNT):
            nearest[index, region] = share if regions >> region & 1 else nearest[parent, region]
    out = np.empty((2 * _REGION_COUNT, len(blocks)), np.float32)
    for region in range(_REGION_COUNT):
        inside = 0.0
        for index, block in enumerate(blocks):
            out[region, index] = nearest[block.element, region]
            inside += prose[index] if out[region, index] >= 0 else 0
        out[_REGION_COUNT + region] = inside / (under[0] + 1)
    return out


@kernel
def _shapes(elements: Array, blocks: Array, groups: Array, originals: Array) -> Array:
    """Return each block's size and kind, how it is nested, and how many are like it."""
    count = len(blocks)
    copies, on_path = np.zeros(count, np.int32), np.zeros(count, np.int32)
    for index in range(count):
        copies[originals[index]] += 1
        on_path[groups[_LEVELS, index, 0]] += 1
    out = np.empty((24 + _LEVELS, count), np.float32)
    for index, block in enumerate(blocks):
        element, holder, column = elements[block.element], elements[block.holder], out[:, index]
        before, after, size = blocks[max(index - 1, 0)], blocks[min(index + 1, count - 1)], block.size
        column[0], column[1], column[2] = size, before.size, after.size
        column[3], column[4], column[5] = block.anchored / size, block.strong / size, block.slanted / size
        column[6], column[7], column[8], column[9] = block.cells, block.images, block.controls, after.controls
        column[10], column[11] = holder.traits & (Trait.HEADING | Trait.TITLE), holder.traits & Trait.PARAGRAPH
        column[12], column[13] = holder.traits & Trait.ITEM, element.traits & (Trait.PRE | Trait.CODE)
        column[14], column[15] = element.traits & Trait.HIDDEN, element.depth - holder.depth
        for row, other in enumerate((groups[0, index, 2], before.holder, after.holder)):
            column[16 + row] = holder.depth - elements[other].depth
        column[19], column[20], column[21] = count, index / count, on_path[groups[_LEVELS, index, 0]]
        column[22], column[23] = copies[originals[index]], originals[index] != index
        for level in range(_LEVELS):
            column[24 + level] = groups[level, index, 1] - groups[level, index, 0]
    return out


@kernel
def _headings(elements: Array, blocks: Array, groups: Array, prose: Array, wording: Array) -> Array:
    """Return how far each block is from the title and the last heading, and what the headings before it say."""
    title = -1
    for index, block in enumerate(blocks):
        if elements[block.holder].traits & Trait.TITLE and (title < 0 or blocks[title].size < 15):
            title = index
    mass = _running_sums(prose)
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
        out[5, index] = latest if heading >= groups[1, index, 0] else 0
    return out


@kernel
def _namings(elements: Array, blocks: Array, groups: Array, naming: Array) -> Array:
    """Return what the names of the elements around each block say."""
    lowest, highest, recent = np.zeros_like(naming), np.zeros_like(naming), np.zeros_like(naming)
    for index in range(1, len(elements)):
        if elements[index].depth > 2:
            parent = elements[index].parent
            lowest[index], highest[index] = min(lowest[parent], naming[index]), max(highest[parent], naming[index])
            recent[index] = naming[index] + 0.75 * recent[parent]
    out = np.empty((5 + _LEVELS, len(blocks)), np.float32)
    for index, block in enumerate(blocks):
        element = block.element
        out[0, index], out[1, index] = naming[element], naming[block.holder]
        out[2, index], out[3, index], out[4, index] = lowest[element], highest[element], recent[element]
        for level in range(_LEVELS):
            out[5 + level, index] = naming[groups[level, index, 2]]
    return out
