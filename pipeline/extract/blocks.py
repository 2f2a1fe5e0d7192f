"""Lays a page's text out as blocks: paragraphs, headings, list items, table rows and pieces of code."""

from typing import Any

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
        ("ends_linked", np.int32),
        ("images", np.int32),  # in it and since the block before, like the controls
        ("controls", np.int32),
    ]
)

_MAX_BLANKS = 200  # in a row, in code
_MAX_CELL = 600  # a longer cell is a column of the page's layout
_CLOSERS = tuple(b"!),.?")

# What parts a text from the one before: two touching elements, a button's or image's edge, a space, and so on.
_SEAM, _BOX, _SPACE, _LINE, _PARAGRAPH = range(1, 6)


def lay_out(markup: Array, tree: Tree) -> tuple[Array, Array]:
    """Return the text and its blocks. What is hidden stays out, unless it is nearly all and waits for a script."""
    text, blocks, hidden_size = _lay_out(markup, tree.elements, tree.events, int(Trait.HIDDEN))
    if hidden_size > 1000 and hidden_size > 3 * (blocks["size"].sum() - blocks["linked"].sum()):
        text, blocks, _ = _lay_out(markup, tree.elements, tree.events, 0)
    return text, blocks


@kernel
def _next_character(markup: Array, at: int) -> tuple[int, int]:
    """Return the code point at a place and its length. The serialiser escapes only four characters in text."""
    byte = markup[at]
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
def _needs_space(gap: int, before: int, after: int) -> bool:
    """Styles often part `<a>Home</a><a>News</a>`, where the markup has no space, but never `<b>W</b><i>ord</i>`."""
    if gap >= _SPACE:
        return True
    ends_word = ord("a") <= before <= ord("z") or ord("0") <= before <= ord(":") or before in _CLOSERS
    if gap == _SEAM:
        return ends_word and ord("A") <= after <= ord("Z")
    starts_word = ord("a") <= after | 32 <= ord("z") or ord("0") <= after <= ord("9")
    return starts_word and (ends_word or ord("A") <= before <= ord("Z"))


@kernel
def _gap_at_tag(gap: int, traits: int, follows_end_tag: bool) -> int:
    if traits & Trait.BLOCK:
        return _PARAGRAPH
    if traits & Trait.BREAK:
        return _LINE if gap < _LINE else _PARAGRAPH
    if traits & Trait.BOXED:
        return max(gap, _BOX)
    return max(gap, _SEAM) if follows_end_tag and not traits & Trait.CODE else gap


@kernel
def _is_permalink(markup: Array, start: int, end: int) -> bool:
    """Tell whether a link's whole text is the sign beside a heading, or a footnote's way back."""
    code, width = _next_character(markup, start)
    return start + width == end and code in (ord("#"), ord("§"), ord("¶"), ord("↩"))


@kernel
def _copy_text(
    markup: Array, at: int, end: int, verbatim: bool, text: Array, length: int, gap: int
) -> tuple[int, int, int, int]:
    """Append a piece of text. Return where its first letter is, the text's new length, its size and the gap after."""
    start, size, blanks = -1, 0, 0
    while at < end:
        code, width = markup[at], 1
        if code >= 0x7F or code == ord("&"):
            code, width = _next_character(markup, at)
        at += width
        if code <= ord(" ") or code >= 0x7F:
            if _is_space(code):
                if not verbatim:
                    gap = max(gap, _SPACE)
                elif blanks < _MAX_BLANKS:
                    text[length] = code if code == ord("\t") or code == ord("\n") else ord(" ")
                    length, blanks = length + 1, blanks + 1
                continue
            if _is_invisible(code):
                continue
        if gap and gap < _PARAGRAPH and _needs_space(gap, text[length - 1], code):
            text[length] = ord("\n") if gap == _LINE else ord(" ")
            length += 1
        start, gap, blanks = length if start < 0 else start, 0, 0
        if code < 0x80:
            text[length] = code
            length += 1
        else:
            for index in range(at - width, at):
                text[length] = markup[index]
                length += 1
        size += 1 if code < 0x2E80 else 3  # a character of Chinese, Japanese or Korean says about that much
    return start, length, size, gap


@kernel
def _extend(block: Any, elements: Array, element: int, size: int) -> None:
    """Count a piece of text in a block."""
    traits = elements[element].traits
    is_heading_anchor = traits & Trait.ANCHOR and traits & Trait.HEADING
    block.size += size
    block.linked += size if traits & Trait.LINK and not is_heading_anchor else 0
    block.anchored += size if traits & Trait.ANCHOR else 0
    block.strong += size if traits & Trait.STRONG else 0
    block.slanted += size if traits & Trait.SLANTED else 0
    block.ends_linked = traits & Trait.LINK != 0
    while block.element != element:  # a parent comes before its children
        block.element, element = min(block.element, element), elements[max(block.element, element)].parent


@kernel
def _is_only_row(elements: Array, row: int) -> bool:
    """Tell whether a row is all of its table. It then sets columns side by side, such as a menu and a text."""
    if row < 2 or elements[row].parent != row - 1 or elements[row - 1].parent != row - 2:
        return False
    after = row + 1
    while after < len(elements) and elements[after].depth > elements[row].depth:
        after += 1
    return after == len(elements) or bool(elements[after].depth < elements[row - 1].depth)


@kernel
def _join_cells(text: Array, cells: Array, row: int) -> bool:
    """Make the first block of a row of data hold the others too. Rows that lay out a page stay as they are."""
    for cell in cells:
        if not cell.opens_cell or cell.size > _MAX_CELL:
            return False
    joined = cells[0]
    for cell in cells[1:]:
        for at in range(joined.end, cell.start):
            text[at] = ord("|") if (cell.start - at) % 2 == 0 else ord(" ")
        joined.end, joined.element = cell.end, row
        joined.size += cell.size
        joined.linked += cell.linked
        joined.anchored += cell.anchored
        joined.strong += cell.strong
        joined.slanted += cell.slanted
    joined.cells = len(cells)
    return True


@kernel
def _lay_out(markup: Array, elements: Array, events: Array, skipped: int) -> tuple[Array, Array, int]:
    # No tag is shorter than the line ends or bars that replace it.
    text, blocks = np.empty(len(markup), np.uint8), np.empty(len(events), BLOCK)
    length = count = hidden_size = images = controls = cells = row = row_start = 0
    gap, after_end_tag = _PARAGRAPH, False
    for event in events:
        element = elements[event.element]
        traits, opening = element.traits, event.kind == Event.OPEN
        if traits & skipped:
            if event.kind == Event.TEXT and not traits & Trait.LINK:
                for at in range(event.start, event.end):
                    hidden_size += markup[at] > ord(" ")
            continue

        if event.kind == Event.TEXT:
            if traits & Trait.ANCHOR and _is_permalink(markup, event.start, event.end):
                continue
            verbatim, opens_block = traits & Trait.PRE != 0, gap == _PARAGRAPH
            start, length, size, gap = _copy_text(markup, event.start, event.end, verbatim, text, length, gap)
            if size:
                if opens_block:
                    while verbatim and start and text[start - 1] != ord("\n"):  # keep the first line's indentation
                        start -= 1
                    block = blocks[count]
                    block.start, block.element, block.opens_cell = start, event.element, cells > 0 and not verbatim
                    block.size = block.linked = block.anchored = block.strong = block.slanted = 0
                    block.cells = block.images = block.controls = 0
                    count, cells = count + 1, 0
                block = blocks[count - 1]
                _extend(block, elements, event.element, size)
                block.end, block.images, block.controls = length, block.images + images, block.controls + controls
                while text[block.end - 1] <= ord(" "):
                    block.end -= 1
                images = controls = 0
        elif elements[element.parent].traits & Trait.PRE:
            if traits & Trait.BREAK or (
                traits & Trait.BLOCK and not traits & Trait.CELL and length and text[length - 1] != ord("\n")
            ):
                text[length] = ord("\n")
                length += 1
        else:
            before, gap = gap, _gap_at_tag(gap, traits, opening and after_end_tag)
            if traits & Trait.ROW and opening:
                row, row_start, cells = -1 if _is_only_row(elements, event.element) else event.element, count, 0
            elif event.element == row and count > row_start and _join_cells(text, blocks[row_start:count], row):
                count = row_start + 1
            opens_cell = opening and traits & Trait.CELL != 0
            for _ in range((before < gap == _PARAGRAPH) + 2 * opens_cell):  # a cell needs room for its bar
                text[length] = ord("\n")
                length += 1
            cells += opens_cell
            images += opening and traits & Trait.IMAGE != 0
            controls += opening and traits & Trait.CONTROL != 0
        after_end_tag = event.kind == Event.CLOSE

    for block in blocks[:count]:
        block.holder = block.element
        while block.holder and not elements[block.holder].traits & Trait.BLOCK:
            block.holder = elements[block.holder].parent
    return text[:length], blocks[:count], hidden_size
