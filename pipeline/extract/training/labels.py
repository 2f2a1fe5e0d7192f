"""Turns a page's gold text, or its snippets, into a label and a weight for each block."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from webtext.pipeline.extract.tree import Array

_GRAM = 4


def _words(text: str) -> list[str]:
    return re.findall(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+", text.lower())


def from_text(texts: Sequence[str], gold: str) -> tuple[Array, Array]:
    """Label each block with the share of its words that run through the gold text. Weights follow word F1."""
    gold_words = _words(gold)
    gold_grams = Counter(zip(*(gold_words[start:] for start in range(_GRAM)), strict=False))
    gold_lines = {tuple(_words(line)) for line in gold.splitlines()}
    blocks = [_words(text) for text in texts]
    words = [word for block in blocks for word in block]
    matched = [gram in gold_grams for gram in zip(*(words[start:] for start in range(_GRAM)), strict=False)]
    covered = np.convolve([*matched, False], np.ones(_GRAM)) > 0
    lengths = np.array([len(block) for block in blocks])
    running = np.concatenate(([0], np.cumsum(covered)))
    labels = np.diff(running[np.concatenate(([0], np.cumsum(lengths)))]) / np.maximum(lengths, 1)
    labels = np.clip((labels - 0.25) * 2, 0, 1)

    # A short line or a sign is in a menu as often as in the text, so its neighbours decide.
    near = np.convolve((labels > 0.5) & (lengths >= 2 * _GRAM), np.ones(7))[3:-3] > 0
    copies = Counter(map(tuple, blocks))
    for index, block in enumerate(map(tuple, blocks)):
        if not block:
            labels[index] = labels[max(index - 1, 0)] * labels[min(index + 1, len(blocks) - 1)]
        elif block in gold_lines and (near[index] or copies[block] == 1):
            labels[index] = 1

    # What the gold text has once and the page several times is worth its words only once.
    weights = lengths + 3.0
    for index, block in enumerate(map(tuple, blocks)):
        if copies[block] > 1 and labels[index] > 0.5:
            weights[index] *= min(1, max(gold_grams[block[:_GRAM]], 1) / copies[block])
    found = labels @ lengths
    trust = min(1, found / max(len(gold_words), 1) + 0.1) if gold_words else 0.3  # some gold text is not in the HTML
    return labels, trust * np.minimum(weights / (max(found, len(gold_words)) + 100), 0.3)


def from_snippets(
    texts: Sequence[str], peers: Array, wanted: Sequence[str], unwanted: Sequence[str]
) -> tuple[Array, Array]:
    """Label the blocks that hold a snippet, and more weakly those like them that lie between the wanted ones."""
    flat = [" ".join(text.split()) for text in texts]
    labels, weights = np.zeros(len(texts)), np.zeros(len(texts))
    anchors = []
    for label, snippets in ((0, unwanted), (1, wanted)):
        for snippet in (" ".join(snippet.split()) for snippet in snippets):
            holders = [index for index, text in enumerate(flat) if snippet in text]
            if label and len(holders) > 1:
                continue
            labels[holders], weights[holders] = label, 0.08 / max(len(holders), 1)
            anchors += holders * label
    if anchors:
        between = np.arange(min(anchors), max(anchors))
        between = between[np.isin(peers[between], peers[anchors]) & (weights[between] == 0)]
        lengths = np.array([len(flat[index]) for index in between])
        labels[between], weights[between] = 1, 0.2 * lengths / (lengths.sum() + 1000)
    return labels, weights
