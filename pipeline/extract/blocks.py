"""Lays a page's text out as blocks: paragraphs, headings, list items, table rows and pieces of code."""

from typing import NamedTuple

import numpy as np

from webtext.jit import kernel
from webtext.pipeline.extract.tree import Array, Event, Trait, Tree

BLOCK = np.dtype(
    [
        ("start", np.int32),  # of its bytes in the page's text
        ("end", np.int32),
        ("element", np.int32),  # the innermost one that holds all of it
        ("holder", np.int32),  # the innermost block element that does
        ("opens_cell", np.int32),
        ("cells", np.int32),  # if it is a row of data
        ("size", np.int32),  # in letters; the next four are parts of it
        ("linked", np.int32),
        ("anchored", np.int32),
        ("strong", np.int32),
        ("slanted", np.int32),
        ("images", np.int32),  # in it and since the block before, like the controls
        ("controls", np.int32),
    ]
)

_MAX_INDENT = 200
_MAX_CELL = 600  # a longer cell is a column of the page's layout
_SPACE, _LINE, _PARAGRAPH = 1, 2, 3  # what parts a text from the one before


class Layout(NamedTuple):
    text: Array  # UTF-8, with line ends between the blocks
    blocks: Array


def lay_out(markup: Array, tree: Tree) -> Layout:
    """Leave out what is hidden, unless that is nearly all: some pages wait for a script to show them."""
    text, blocks, hidden_size = _lay_out(markup, tree.elements, tree.events, int(Trait.HIDDEN))
    if hidden_size > 1000 and hidden_size > 3 * (blocks["size"].sum() - blocks["linked"].sum()):
        text, blocks, _ = _lay_out(markup, tree.elements, tree.events, 0)
    return Layout(text, blocks)


@kernel
def _next_character(markup: Array, at: int) -> tuple[int, int]:
    """Return the code point at a place and its length. The serialiser escapes only four characters in text."""
    byte = np.int64(markup[at])
    if byte == ord("&"):
        if markup[at + 1] == ord("a"):
            return ord("&"), 5
        if markup[at + 1] == ord("n"):
            return 0xA0, 6
        return ord("<") if markup[at + 1] == ord("l") else ord(">"), 4
    if byte < 0x80:
        return byte, 1
    length = 2 if byte < 0xE0 else 3 if byte < 0xF0 else 4
    code = byte & (0x7F >> length)
    for index in range(1, length):
        code = code << 6 | markup[at + index] & 0x3F
    return code, length


@kernel
def _is_space(code: int) -> bool:
    if code < 0x2000:
        return code == 32 or 9 <= code <= 13 or code == 0x85 or code == 0xA0
    return code <= 0x200A or code == 0x2028 or code == 0x2029 or code == 0x202F or code == 0x3000


@kernel
def _is_invisible(code: int) -> bool:
    """Control characters, hints for breaking lines, and the private-use glyphs of icon fonts."""
    if code < 0x2000:
        return code < 32 or 0x7F <= code <= 0x9F or code == 0xAD
    return code == 0x200B or code == 0x2060 or code == 0xFEFF or 0xE000 <= code <= 0xF8FF


@kernel
def _common_ancestor(elements: Array, first: int, second: int) -> int:
    while first != second:
        first, second = min(first, second), elements[max(first, second)].parent
    return first


@kernel
def _join_cells(text: Array, blocks: Array, first: int, count: int, row: int) -> int:
    """Make one block of a row of data, and return the new count of blocks."""
    for index in range(first, count):
        if not blocks[index].opens_cell or blocks[index].size > _MAX_CELL:
            return count
    joined = blocks[first]
    for cell in blocks[first + 1 : count]:
        for at in range(joined.end, cell.start):
            text[at] = ord("|") if (cell.start - at) % 2 == 0 else ord(" ")
        joined.end, joined.element = cell.end, row
        joined.size += cell.size
        joined.linked += cell.linked
        joined.anchored += cell.anchored
        joined.strong += cell.strong
        joined.slanted += cell.slanted
    joined.cells = count - first
    return first + 1


@kernel
def _lay_out(markup: Array, elements: Array, events: Array, skipped: int) -> tuple[Array, Array, int]:
    text = np.empty(len(markup), np.uint8)  # a tag is longer than the separator that replaces it
    blocks = np.empty(len(events) + 1, BLOCK)
    block = blocks[0]
    length = count = hidden_size = images = controls = cells = blanks = 0
    row = row_start = blank = 0
    gap, seam, last_kind = _PARAGRAPH, False, Event.TEXT.value
    for event in events:
        traits = elements[event.element].traits
        if traits & skipped:
            if event.kind == Event.TEXT and not traits & Trait.LINK:
                for at in range(event.start, event.end):
                    hidden_size += markup[at] > 32
            continue
        verbatim = traits & Trait.PRE and elements[elements[event.element].parent].traits & Trait.PRE

        if event.kind != Event.TEXT:
            opening = event.kind == Event.OPEN
            seam |= opening and last_kind == Event.CLOSE and not traits & Trait.CODE
            last_kind = event.kind
            if verbatim:
                if gap < _PARAGRAPH and (traits & Trait.BREAK or (traits & Trait.BLOCK and text[length - 1] != 10)):
                    text[length] = 10
                    length += not traits & Trait.CELL
            elif traits & Trait.BLOCK:
                gap = _PARAGRAPH
            elif traits & Trait.BREAK:
                gap = _LINE if gap < _LINE else _PARAGRAPH
            elif traits & Trait.SPACED and not traits & Trait.IMAGE:
                gap = max(gap, _SPACE)
            seam |= traits & Trait.SPACED != 0
            images += opening and traits & Trait.IMAGE != 0
            controls += opening and traits & Trait.CONTROL != 0
            cells += opening and traits & Trait.CELL != 0
            if traits & Trait.ROW and not verbatim:
                if opening:
                    row, row_start, cells = event.element, count, 0
                elif row == event.element and count > row_start:
                    count = _join_cells(text, blocks, row_start, count, row)
            continue

        last_kind = Event.TEXT.value
        at, size, indent = np.int64(event.start), 0, 0
        while at < event.end:
            code, width = np.int64(markup[at]), 1
            if code >= 0x7F or code == ord("&"):
                code, width = _next_character(markup, at)
            at += width
            if code <= 32 or code >= 0x7F:
                if _is_space(code):
                    if not traits & Trait.PRE:
                        gap = max(gap, _SPACE)
                    elif gap == _PARAGRAPH:
                        blanks = 0 if code == 10 else min(blanks + 1, _MAX_INDENT)
                        blank = 9 if code == 9 else 32
                    elif indent < _MAX_INDENT:
                        text[length] = code if code == 9 or code == 10 else 32
                        length += 1
                        indent += 1
                    continue
                if _is_invisible(code):
                    continue
            if traits & Trait.ANCHOR and event.end - event.start == width and code in (0x23, 0xA7, 0xB6, 0x21A9):
                continue  # a permalink's sign, or a footnote's way back
            if gap == _PARAGRAPH:
                for _ in range(2 * cells + 1):  # room for the bars between cells
                    text[length] = 10
                    length += 1
                block = blocks[count]
                count += 1
                block.start, block.element = length, event.element
                block.opens_cell = cells > 0 and not traits & Trait.PRE
                block.size = block.linked = block.anchored = block.strong = block.slanted = 0
                block.cells = block.images = block.controls = 0
                if traits & Trait.PRE:
                    text[length : length + blanks] = blank
                    length += blanks
                cells = blanks = 0
            elif gap or (seam and ord("A") <= code <= ord("Z") and _ends_word(text[length - 1])):
                text[length] = 10 if gap == _LINE else 32
                length += 1
            gap, seam, indent = 0, False, 0
            if code < 0x80:
                text[length] = code
                length += 1
            else:
                for index in range(at - width, at):
                    text[length] = markup[index]
                    length += 1
            block.end = length
            size += 1 if code < 0x2E80 else 3  # a character of Chinese, Japanese or Korean says about that much
        if size:
            block.element = _common_ancestor(elements, block.element, event.element)
            block.size += size
            block.anchored += size if traits & Trait.ANCHOR else 0
            block.linked += (
                size if traits & Trait.LINK and not (traits & Trait.ANCHOR and traits & Trait.HEADING) else 0
            )
            block.strong += size if traits & Trait.STRONG else 0
            block.slanted += size if traits & Trait.SLANTED else 0
            block.images += images
            block.controls += controls
            images = controls = 0

    for block in blocks[:count]:
        block.holder = block.element
        while block.holder and not elements[block.holder].traits & Trait.BLOCK:
            block.holder = elements[block.holder].parent
    return text[:length], blocks[:count], hidden_size


@kernel
def _ends_word(byte: int) -> bool:
    """Styles often part `<a>Home</a><a>News</a>`, where the markup has no space."""
    return ord("a") <= byte <= ord("z") or ord("0") <= byte <= ord(":") or byte in (33, 41, 44, 46, 63)
