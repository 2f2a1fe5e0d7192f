"""What `why`, `trace` and `sample` return, and how the command line spells it."""

import textwrap
from typing import Literal

import msgspec

from webtext.manifests.summary import counted


class Place(msgspec.Struct):
    """Where a document begins in the shards."""

    epoch: int  # from 1
    shard: str
    offset: int
    tokens: int  # also those that run on into later shards; fewer than the document's where the mixture cut it


class Record(msgspec.Struct, kw_only=True):
    """A row of `documents/` or of `dropped/`."""

    id: str
    source: str
    url: str | None
    quality: float | None = None
    tokens: int | None = None
    split: str | None = None
    language: str | None = None
    karma: int | None = None
    subreddit: str | None = None
    text: str | None = None
    reason: str | None = None
    detail: str | None = None
    kept_id: str | None = None
    excerpt: str | None = None


class Fate(Record, kw_only=True):
    status: Literal["in_shards", "not_drawn", "dropped"]
    places: list[Place] = []
    kept: "Fate | None" = None  # what became of the copy that a duplicate lost to, if this corpus knows it


class Origin(Record, kw_only=True):
    """A token and the document that it belongs to."""

    shard: str
    offset: int
    position: int  # among the document's tokens, with the end-of-text token where the format puts it
    token: int
    context: tuple[str, str, str]  # some of the document's text before it, its own, and some after it


def describe_record(record: Record, most_characters: int | None = None) -> str:
    facts = [f"id {record.id}", f"source {record.source}"]
    facts += [counted(record.tokens, "token"), f"{record.split} split"] if record.tokens else []
    facts += [f"language {record.language}"] if record.language else []
    facts += [f"quality {record.quality:.3f}"] if record.quality is not None else []
    facts += [f"karma {record.karma:,}"] if record.karma is not None else []
    lines = [one_line(record.url or "(no URL)"), f"  {', '.join(facts)}"]
    if record.reason:
        lines.append(f"  dropped by {record.reason}" + (f": {one_line(record.detail)}" if record.detail else ""))
    if text := record.text or record.excerpt:
        shown = text[:most_characters]
        rest = f" [{len(text) - len(shown):,} more characters]" if shown != text else ""
        lines.append(textwrap.indent(shown + rest, "  | ", lambda line: True))
    return "\n".join(lines)


def describe_fate(fate: Fate) -> str:
    lines = [describe_record(fate)]
    for place in fate.places:
        cut = f", cut to {counted(place.tokens, 'token')} to meet the mixture" if place.tokens != fate.tokens else ""
        lines.append(f"  epoch {place.epoch}: {place.shard} at offset {place.offset}{cut}")
    if fate.status == "not_drawn":
        lines.append("  kept but not drawn: its source has more tokens than the mixture takes from it")
    if fate.kept:
        lines += ["  the copy that it lost to:", textwrap.indent(describe_fate(fate.kept), "    ")]
    elif fate.kept_id:
        lines.append(f"  the copy that it lost to, {fate.kept_id}, is in an earlier corpus or was cut into pieces")
    return "\n".join(lines)


def describe_origin(origin: Origin) -> str:
    before, token, after = map(one_line, origin.context)
    where = f"{origin.shard} at offset {origin.offset} holds id {origin.token}, the document's token {origin.position}"
    return f"{describe_record(origin)}\n  {where}\n  | {before}[[{token}]]{after}"


def one_line(text: str) -> str:
    return text.replace("\n", "\\n")
