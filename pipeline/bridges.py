"""Turns a part into plain dicts for a user's own Beam steps, and what comes out of those into a part again."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.documents import DOCUMENTS, as_dropped, document_id, with_column, without_credentials
from webtext.errors import UsageError
from webtext.filters.words import split_words, text_draws
from webtext.hashing import digest
from webtext.pipeline.engine.parts import Part, add_documents, add_dropped, read_documents, read_dropped
from webtext.pipeline.engine.work import Job, Work

Document = dict[str, Any]

_EDITABLE = ("url", "text", "language", "quality", "karma", "subreddit")


def documents_of(work: Work, part: Part) -> Iterator[Document]:
    origin = digest(part)
    for batch in read_documents(work, part, ["id", *_EDITABLE]).to_batches(1024):
        for row in batch.to_pylist():
            number = row.pop("row")
            yield row | {"id": row["id"].hex(), "source": part.source, "origin": (origin, number)}


def group_of(document: Document, sources: Container[str], groups: int) -> str:
    """Return the part that a document came from, or for a new one a group of its source."""
    if not isinstance(document, dict) or not isinstance(document.get("text"), str):
        raise UsageError(f"ToParts takes dicts with a `text` string, not {str(document)[:200]}")
    if document.get("source") not in sources:
        raise UsageError(f"ToParts: the source {document.get('source')!r} is not one of the recipe's")
    if origin := document.get("origin"):
        return f"{document['source']}/{origin[0]}"
    return f"{document['source']}/{int(digest(document['text']), 16) % groups}"


def group_of_part(part: Part) -> str:
    return f"{part.source}/{digest(part)}"


def part_from(work: Work, group: str, origin: Part | None, documents: Iterable[Document]) -> Part:
    """Save a group's documents. Those of `origin` that are gone count as dropped, and any others as read."""
    origin = origin or Part(group.partition("/")[0])
    before = read_documents(work, origin)
    parents = {row["row"]: row for row in before.drop_columns("text").to_pylist()}
    unseen, rows = set(parents), []
    for document in sorted((each for each in documents if each["text"].strip()), key=lambda each: each["text"]):
        number = document["origin"][1] if document.get("origin") else None
        # Whatever comes of a document inherits its opt-out and its split, and the first such also its id.
        row = parents.get(number, {}) | {name: document.get(name) for name in _EDITABLE}
        row["url"] = row["url"] and without_credentials(row["url"])
        if number not in unseen:
            row["id"] = document_id(origin.source, row["url"], row["text"].encode())
        unseen.discard(number)
        rows.append(row)
    table = pa.Table.from_pylist(rows, DOCUMENTS)
    table = with_column(
        table, "draw", pc.coalesce(table["draw"], text_draws(table["text"], split_words(table["text"])))
    )
    gone = before.filter(np.isin(before["row"].to_numpy(), list(unseen)))
    lost = as_dropped(gone, ["user_step"] * len(gone), ["removed or emptied by a Beam step"] * len(gone))
    job = Job(work.corpus, f"bridge/{digest(origin, rows)}", (), lambda done, record: None)
    part = Part(origin.source, read=origin.read + len(rows) + len(gone) - len(before))
    part = add_dropped(job, add_documents(job, part, table), pa.concat_tables([read_dropped(work, origin), lost]))
    return replace(part, notes=origin.notes)
