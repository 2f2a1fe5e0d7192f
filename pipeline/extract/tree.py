"""Reads a parsed page into arrays: its elements, the words that name them, and its tags and texts in order.

The input is the parser's own serialisation, so tags are balanced and in lower case, and every value is quoted.
"""

from enum import IntEnum
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from webtext.jit import kernel

Array = NDArray[Any]

# The parser stops nesting at 512, and moves deeper elements out of their place.
MAX_DEPTH = 500

ELEMENT = np.dtype(
    [
        ("parent", np.int32),
        ("depth", np.int32),
        ("traits", np.int32),
        ("regions", np.int32),  # a bit for each of REGIONS
        ("path", np.int32),  # a hash of the tags and regions from the root down to it
        ("names_end", np.int32),
        ("number", np.int32),  # of an item in a numbered list; in the list itself, of its next item
    ]
)
EVENT = np.dtype([(name, np.int64) for name in ("kind", "element", "start", "end")])


class Event(IntEnum):
    OPEN = 0
    CLOSE = 1
    TEXT = 2


class Trait(IntEnum):
    """How an element is laid out. Those up to HEADING pass to its descendants."""

    HIDDEN = 1 << 0
    PRE = 1 << 1
    CODE = 1 << 2
    LINK = 1 << 3
    ANCHOR = 1 << 4  # a link within the page
    STRONG = 1 << 5
    SLANTED = 1 << 6
    HEADING = 1 << 7
    BLOCK = 1 << 8
    VOID = 1 << 9
    BREAK = 1 << 10
    BOXED = 1 << 11
    IMAGE = 1 << 12
    CONTROL = 1 << 13
    PARAGRAPH = 1 << 14
    ITEM = 1 << 15
    NUMBERED = 1 << 16
    ROW = 1 << 17
    CELL = 1 << 18
    TITLE = 1 << 19
    DECORATION = 1 << 20
    NAMING = 1 << 21  # an attribute whose value says what the element is for
    STYLING = 1 << 22
    COUNTING = 1 << 23


_INHERITED = Trait.HEADING * 2 - 1

# Names are `<tag`, `@attribute`, `@attribute=` with its first letter, `.class`, `;style` and plain words.
_TRAITS = {
    Trait.HIDDEN: """@hidden ;display:none ;display:none!important ;visibility:hidden ;visibility:hidden!important
        .sr-only .visually-hidden .visuallyhidden .screen-reader-text .screen-reader-only .element-invisible""",
    Trait.PRE: "<pre <listing",
    Trait.CODE: "<pre <listing <code <kbd <samp <tt <math",
    Trait.LINK: "@href",
    Trait.ANCHOR: "@href=#",
    Trait.STRONG: "<b <strong",
    Trait.SLANTED: "<i <em <small <cite",
    Trait.HEADING: "<h1 <h2 <h3 <h4 <h5 <h6",
    Trait.BLOCK: """<address <article <aside <blockquote <body <caption <center <dd <details <dir <div <dl <dt
        <fieldset <figcaption <figure <footer <form <h1 <h2 <h3 <h4 <h5 <h6 <header <hgroup <hr <legend <li <listing
        <main <menu <nav <ol <p <pre <section <summary <table <td <th <tr <ul""",
    Trait.VOID: """<area <base <basefont <bgsound <br <col <embed <frame <hr <img <input <keygen <link <meta <param
        <source <track <wbr""",
    Trait.BREAK: "<br",
    Trait.BOXED: "<button <label <input <time <img",
    Trait.IMAGE: "<img",
    Trait.CONTROL: "<button <input",
    Trait.PARAGRAPH: "<p",
    Trait.ITEM: "<li",
    Trait.NUMBERED: "<ol",
    Trait.ROW: "<tr",
    Trait.CELL: "<td <th",
    Trait.TITLE: "<h1",
    Trait.DECORATION: "@aria-hidden=t",
    Trait.NAMING: "@class @id @role @itemprop @itemtype @rel @aria-label @data-testid @data-component",
    Trait.STYLING: "@style",
    Trait.COUNTING: "@start",
}

# The parts of a page, by tag and by the words that web authors name them with.
REGIONS = (
    "<article",
    "<main main",
    "<nav nav navbar navigation menu menubar submenu dropdown breadcrumb breadcrumbs pagination pager toolbar",
    "<header header masthead banner topbar",
    "<footer footer contentinfo copyright colophon foot",
    "<aside aside sidebar complementary widget widgets rail side",
    "<form <button <label form newsletter subscribe subscription signup login search",
    "<figure <figcaption caption figure credit gallery photo",
    "<table",
    "<ul <ol <dl",
    "<blockquote quote testimonial testimonials",
    "<noscript",
    "dialog modal popup overlay drawer tooltip cookie cookies consent gdpr privacy",
    "<details faq faqs accordion tab tabs tabpanel collapse",
    "comment comments commentlist disqus respond kommentar kommentare",
    "forum thread topic message reply replies answer answers postbit postbody discussion",
    "related recommended recommendations popular trending latest recent more similar teaser next prev",
    "share sharing social follow ad ads advert advertisement promo sponsor sponsored cta",
    "author byline bio meta date tags signature user profile",
    "article entry story post blog",
    "content body text prose richtext description markdown",
    "product products price cart",
    "review reviews rating",
    "card cards grid carousel slider slide swiper",
    "hidden hide none invisible mobile @aria-hidden=t",
    "toc contents",
    "summary intro lead standfirst excerpt subtitle abstract hero",
)

_SEED = 0x011C9DC5
_SLOTS = 4096


class Tree(NamedTuple):
    elements: Array  # in document order, under a root that is its own parent
    names: Array  # hashes of each element's tag, attribute names, classes and the words in those
    events: Array


def read_tree(markup: Array) -> Tree:
    return Tree(*_read_tree(markup, _KNOWN))


def _mix_in_python(state: int, byte: int) -> int:
    return ((state ^ byte) * 0x01000193) & 0x7FFFFFFF


_mix = kernel(_mix_in_python)


def _index_names() -> Array:
    """Return an open-addressed table whose rows hold a name's hash, traits and regions."""
    table = np.zeros((_SLOTS, 3), np.int32)
    meanings = [(1, int(trait), names) for trait, names in _TRAITS.items()]
    meanings += [(2, 1 << region, names) for region, names in enumerate(REGIONS)]
    for column, bit, names in meanings:
        for name in names.split():
            slot = key = reduce(_mix_in_python, name.encode(), _SEED)
            while table[slot % _SLOTS, 0] not in (0, key):
                slot += 1
            table[slot % _SLOTS, 0] = key
            table[slot % _SLOTS, column] |= bit
    return table


_KNOWN = _index_names()


@kernel
def _slot(known: Array, key: int) -> int:
    """Return a name's row, or an empty one."""
    slot = key & (_SLOTS - 1)
    while known[slot, 0] != 0 and known[slot, 0] != key:
        slot = (slot + 1) & (_SLOTS - 1)
    return slot


@kernel
def _read_names(markup: Array, at: int, names: Array, count: int) -> tuple[int, int]:
    """Add the names in an attribute's value, each whole and word by word: `.postBody-2`, `post`, `body`."""
    whole = start = _mix(_SEED, ord("."))
    word, after_lower = _SEED, False
    while True:
        byte = markup[at]
        upper, lower = ord("A") <= byte <= ord("Z"), ord("a") <= byte <= ord("z")
        if word != _SEED and not lower and (after_lower or not upper):
            names[count], word = word, _SEED
            count += 1
        if upper or lower:
            word = _mix(word, byte | 32)
        after_lower = lower
        if byte > ord(" ") and byte != ord('"'):
            whole = whole if ord("0") <= byte <= ord("9") else _mix(whole, byte | 32)
        elif whole != start:
            names[count], whole = whole, start
            count += 1
        if byte == ord('"'):
            return at, count
        at += 1


@kernel
def _read_style(markup: Array, at: int, known: Array) -> tuple[int, int]:
    traits, rule = 0, _mix(_SEED, ord(";"))
    while True:
        if markup[at] == ord(";") or markup[at] == ord('"'):
            traits |= known[_slot(known, rule), 1]
            rule = _mix(_SEED, ord(";"))
        elif markup[at] > ord(" "):
            rule = _mix(rule, markup[at] | 32)
        if markup[at] == ord('"'):
            return at, traits & Trait.HIDDEN
        at += 1


@kernel
def _read_attributes(markup: Array, at: int, known: Array, names: Array, count: int) -> tuple[int, int, int, int]:
    """Read to the end of a tag. Return that place, the new count of names, its style's traits and its first number."""
    styled, number = 0, 1
    while markup[at] == ord(" "):
        name = _mix(_mix(_SEED, ord("@")), markup[at + 1])
        at += 2
        while markup[at] != ord("="):
            name = _mix(name, markup[at])
            at += 1
        at += 2
        names[count], names[count + 1] = name, _mix(_mix(name, ord("=")), markup[at])
        count += 2
        traits = known[_slot(known, name), 1]
        if traits & Trait.NAMING:
            at, count = _read_names(markup, at, names, count - 1)
        elif traits & Trait.STYLING:
            at, styled = _read_style(markup, at, known)
        elif traits & Trait.COUNTING:
            number = 0
            while ord("0") <= markup[at] <= ord("9") and number < 10**6:
                number, at = number * 10 + markup[at] - ord("0"), at + 1
        while markup[at] != ord('"'):
            at += 1
        at += 1
    return at, count, styled, number


@kernel
def _read_tree(markup: Array, known: Array) -> tuple[Array, Array, Array]:
    tags = 1
    for byte in markup:
        tags += byte == ord("<")
    elements, events = np.zeros(tags, ELEMENT), np.empty(2 * tags, EVENT)
    names = np.empty(len(markup), np.int32)
    element_count, name_count, event_count = 1, 0, 0
    at = current = 0
    while at < len(markup):
        event = events[event_count]
        event.element, event.start = current, at
        if markup[at] != ord("<"):
            while at < len(markup) and markup[at] != ord("<"):
                at += 1
            event.kind, event.end = Event.TEXT.value, at
            event_count += 1
            continue
        if markup[at + 1] == ord("!") or markup[at + 1] == ord("?"):
            comment = markup[at + 2] == ord("-") and markup[at + 1] == ord("!")
            while markup[at] != ord(">") or (comment and (markup[at - 1] != ord("-") or markup[at - 2] != ord("-"))):
                at += 1
            at += 1
            continue
        closing = markup[at + 1] == ord("/")
        tag = _mix(_SEED, ord("<"))
        at += 1 + closing
        while markup[at] != ord(">") and markup[at] != ord(" "):
            tag = _mix(tag, markup[at])
            at += 1
        if not closing:
            first = name_count
            names[first] = tag
            at, name_count, traits, number = _read_attributes(markup, at, known, names, first + 1)
            element, parent = elements[element_count], elements[current]
            for index in range(first, name_count):
                slot = _slot(known, names[index])
                traits |= known[slot, 1]
                element.regions |= known[slot, 2]
            if traits & Trait.DECORATION and not traits & Trait.BLOCK:
                traits |= Trait.HIDDEN
            element.parent, element.depth, element.names_end = current, parent.depth + 1, name_count
            element.traits = traits | parent.traits & _INHERITED
            element.path = _mix(_mix(parent.path, tag), element.regions)
            if traits & Trait.NUMBERED:
                element.number = number
            elif traits & Trait.ITEM and parent.traits & Trait.NUMBERED:
                element.number = parent.number
                parent.number += 1
            event.kind, event.element = Event.OPEN.value, element_count
            if not known[_slot(known, tag), 1] & Trait.VOID:
                current = element_count
            element_count += 1
            event_count += 1
        elif not known[_slot(known, tag), 1] & Trait.VOID:
            event.kind = Event.CLOSE.value
            current = elements[current].parent
            event_count += 1
        at += 1
    return elements[:element_count], names[:name_count], events[:event_count]
