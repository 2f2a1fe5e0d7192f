"""Builds HTML in which every plain string stays text."""

import html
from collections.abc import Iterable, Sequence

from webtext.terminal import inert

_MOST_CHARACTERS = 600


class Markup(str):
    """HTML that `tag` has made, and that needs no more escaping."""


def tag(name: str, /, *children: str, kind: str | None = None, **attributes: str) -> Markup:
    """Return an element. `kind` is its class."""
    attributes |= {"class": kind} if kind else {}
    opening = "".join(f' {key.replace("_", "-")}="{html.escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{opening}>{''.join(map(_escaped, children))}</{name}>")


def _escaped(child: str) -> str:
    if isinstance(child, Markup):
        return child
    return html.escape(inert(child if len(child) <= _MOST_CHARACTERS else child[:_MOST_CHARACTERS] + "…"))


def table(heading: Sequence[str], rows: Iterable[Sequence[str]], kind: str = "figures") -> Markup:
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in heading))) if heading else ""
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body, kind=kind), kind="scroll")


def bar(*segments: tuple[float, str]) -> Markup:
    """Return a bar of (share, class) segments. It is SVG, since the page's policy forbids style attributes."""
    shapes, start = [], 0.0
    for share, kind in segments:
        shapes.append(tag("rect", x=f"{start:.2%}", width=f"{share:.2%}", height="100%", kind=kind))
        start += share
    return tag("svg", *shapes, kind="bar", aria_hidden="true")


def histogram(bins: Sequence[tuple[str, str, Sequence[tuple[int, str]]]]) -> Markup:
    """Return a chart of bins: each has a label for its lower edge, a tooltip, and a stack of (count, class)."""
    highest, columns = max(sum(count for count, _ in stack) for _, _, stack in bins), []
    for label, tooltip, stack in bins:
        shapes, top = [], 1.0
        for count, kind in stack:
            top -= (share := count / highest)
            shapes.append(tag("rect", y=f"{top:.2%}", height=f"{share:.2%}", width="100%", kind=kind))
        columns.append(
            tag("div", tag("svg", *shapes, role="img", aria_label=tooltip), tag("span", label), title=tooltip)
        )
    return tag("div", tag("p", f"tallest bar: {highest:,}", kind="scale"), tag("div", *columns, kind="histogram"))
