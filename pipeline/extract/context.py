"""Tells each block how a value is spread over the page: among its neighbours, its groups and its peers."""

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.outline import LEVELS, Outline
from webtext.pipeline.extract.tree import Array


def means(page: Outline, values: Array) -> Array:
    """Return the value, the neighbours' values, and means by size: nearby, of peers, of the page and of each group."""
    return _means(values, page.size, page.groups, page.peers)


def shares(page: Outline, values: Array) -> Array:
    """Return how much of the page's total lies before each block, around it and with its peers, and where its core is.

    Values are between 0 and 1, and count by size. The core is the element whose own paragraphs hold the most.
    """
    return _shares(values * page.size, page.groups, page.peers, page.elements, page.blocks)


@kernel
def subtree_sums(elements: Array, blocks: Array, values: Array) -> Array:
    sums = np.zeros(len(elements), np.float32)
    for index, block in enumerate(blocks):
        sums[block.element] += values[index]
    for index in range(len(elements) - 1, 0, -1):
        sums[elements[index].parent] += sums[index]
    return sums


@kernel
def _running_sums(values: Array) -> Array:
    sums = np.zeros(len(values) + 1)
    for index, value in enumerate(values):
        sums[index + 1] = sums[index] + value
    return sums


@kernel
def _means(values: Array, size: Array, groups: Array, peers: Array) -> Array:
    count = len(values)
    masses, peer_masses, peer_sizes = np.empty(count, np.float32), np.zeros(count), np.zeros(count)
    for index in range(count):
        masses[index] = values[index] * size[index]
        peer_masses[peers[index]] += masses[index]
        peer_sizes[peers[index]] += size[index]
    mass, sizes = _running_sums(masses), _running_sums(size)
    out = np.empty((9 + LEVELS, count), np.float32)
    for index in range(count):
        for row, other in enumerate((index, index - 1, index + 1, index - 2, index + 2)):
            out[row, index] = values[other] if 0 <= other < count else values[index]
        first, end, peer = max(index - 6, 0), min(index + 7, count), peers[index]
        out[5, index] = (mass[index + 1] - mass[first]) / (sizes[index + 1] - sizes[first])
        out[6, index] = (mass[end] - mass[index]) / (sizes[end] - sizes[index])
        out[7, index] = peer_masses[peer] / peer_sizes[peer]
        out[8, index] = mass[count] / sizes[count]
        for level in range(LEVELS):
            first, end = groups[level, index].first, groups[level, index].end
            out[9 + level, index] = (mass[end] - mass[first]) / (sizes[end] - sizes[first])
    return out


@kernel
def _shares(masses: Array, groups: Array, peers: Array, elements: Array, blocks: Array) -> Array:
    count = len(masses)
    mass, peer_masses, direct = _running_sums(masses), np.zeros(count), np.zeros(len(elements))
    for index in range(count):
        peer_masses[peers[index]] += masses[index]
        direct[groups[0, index].element] += masses[index]
        direct[groups[1, index].element] += masses[index] / 3
    total, core, best_peers = mass[count] + 1, 0, 1.0
    for index in range(count):
        best_peers = max(best_peers, peer_masses[index])
    for index in range(len(elements)):
        core = index if direct[index] > direct[core] else core
    # The fork of an element is where its line of ancestors meets the core's.
    forks = np.full(len(elements), -1, np.int32)
    forks[0], ancestor = 0, core
    while ancestor:
        forks[ancestor], ancestor = ancestor, elements[ancestor].parent
    for index in range(1, len(elements)):
        if forks[index] < 0:
            forks[index] = forks[elements[index].parent]
    under = subtree_sums(elements, blocks, masses)
    out = np.empty((10 + LEVELS, count), np.float32)
    for index, block in enumerate(blocks):
        fork, peer = forks[block.element], peers[index]
        out[0, index], out[1, index], out[2, index] = mass[index] / total, (total - mass[index + 1]) / total, total
        out[3, index], out[4, index] = peer_masses[peer] / total, peer_masses[peer] / best_peers
        out[5, index] = (elements[core].depth - elements[fork].depth) * (-1 if block.element < core else 1)
        out[6, index] = elements[block.holder].depth - elements[fork].depth
        out[7, index], out[8, index] = under[fork] / total, under[core] / total
        out[9, index] = direct[groups[0, index].element] / (direct[core] + 1)
        for level in range(LEVELS):
            out[10 + level, index] = (mass[groups[level, index].end] - mass[groups[level, index].first]) / total
    return out
