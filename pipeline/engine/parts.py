"""Parts: the references to documents that flow from stage to stage."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.documents import (
    DOCUMENTS,
    DROPPED,
    ID,
    as_dropped,
    document_id,
    table_of,
    with_column,
    without_credentials,
)
from webtext.manifests.schema import Damage, Findings
from webtext.pipeline.engine.work import Bucketed, Job, Work

PART_BYTES = 32 << 20
PART_ROWS = 100_000

# What a stage decided about a row. Without a reason the document stays, and only gains its quality.
VERDICTS = pa.schema(
    [("row", pa.int64()), ("reason", pa.string()), ("detail", pa.string()), ("kept_id", ID), ("quality", pa.float32())]
)
REPLACED = "replaced"  # the reason of a document that lives on as pieces, which is not a drop


class Part(msgspec.Struct, frozen=True):
    """Some documents of one source, with the account of those that were read beside them and dropped."""

    source: str
    files: tuple[str, ...] = ()  # tables of DOCUMENTS; a document's row is its place in all of them together
    rows: int = 0  # in those files, whatever the verdicts say
    size: int = 0  # bytes of text in those files
    read: int = 0
    dropped: tuple[str, ...] = ()  # tables of DROPPED
    verdicts: tuple[tuple[Bucketed, int], ...] = ()  # buckets of VERDICTS
    notes: tuple[str, ...] = ()  # JSON files of Findings


def read_documents(work: Work, part: Part, columns: Iterable[str] = DOCUMENTS.names) -> pa.Table:
    """Return the documents that a part still holds, with their `row` as a last column."""
    documents, verdicts = _read_rows(work, part, list(columns))
    alive = np.ones(len(documents), bool)
    alive[verdicts["row"].filter(verdicts["reason"].is_valid()).to_numpy()] = False
    documents = documents.append_column("row", pa.array(np.arange(len(documents))))
    return documents if alive.all() else documents.filter(alive)


def read_dropped(work: Work, part: Part) -> pa.Table:
    """Return a row of DROPPED for each document that was read for this part and is no longer in it."""
    tables = [DROPPED.empty_table(), *map(work.read_table, part.dropped)]
    drops = _read_verdicts(work, part)
    drops = drops.filter(pc.not_equal(drops["reason"], REPLACED))
    if len(drops):
        documents, _ = _read_rows(work, part, ["id", "url", "text", "quality", "opt_out"])
        tables.append(as_dropped(documents.take(drops["row"]), drops["reason"], drops["detail"], drops["kept_id"]))
    return pa.concat_tables(tables)


def _read_verdicts(work: Work, part: Part) -> pa.Table:
    buckets = (work.read_bucket(file, bucket) for file, bucket in part.verdicts)
    return pa.concat_tables([VERDICTS.empty_table(), *(table for table in buckets if table is not None)])


def _read_rows(work: Work, part: Part, columns: list[str]) -> tuple[pa.Table, pa.Table]:
    tables = [work.read_table(name, columns) for name in part.files] or [DOCUMENTS.empty_table().select(columns)]
    documents, verdicts = pa.concat_tables(tables).combine_chunks(), _read_verdicts(work, part)
    if "quality" in columns and len(scored := verdicts.filter(verdicts["quality"].is_valid())):
        quality = documents["quality"].to_numpy().copy()
        quality[scored["row"].to_numpy()] = scored["quality"].to_numpy()
        documents = with_column(documents, "quality", pa.array(quality, mask=np.isnan(quality)))
    return documents, verdicts


def add_verdicts(job: Job, part: Part, **columns: Any) -> Part:
    """Return the part with some of its rows scored or dropped. The keywords are columns of VERDICTS."""
    verdicts = table_of(VERDICTS, **columns)
    if not len(verdicts):
        return part
    return replace(part, verdicts=(*part.verdicts, (job.save_buckets("verdicts", 1, [(0, verdicts)]), 0)))


def add_documents(job: Job, part: Part, documents: pa.Table, suffix: str = "documents") -> Part:
    """Return the part with more documents after its own. Counting them as `read` is the caller's business."""
    if not len(documents):
        return part
    return replace(
        part,
        files=(*part.files, job.save_table(suffix, documents.select(DOCUMENTS.names))),
        rows=part.rows + len(documents),
        size=part.size + pc.sum(pc.binary_length(documents["text"])).as_py(),
    )


def add_dropped(job: Job, part: Part, dropped: pa.Table, suffix: str = "dropped") -> Part:
    return replace(part, dropped=(*part.dropped, job.save_table(suffix, dropped))) if len(dropped) else part


def coalesce(parts: Iterable[Part]) -> list[Part]:
    """Join small neighbours of one source, without touching their files, so that later stages have fewer tasks."""
    joined: list[Part] = []
    for part in parts:
        last = joined[-1] if joined else None
        if last is None or not _fit_together(last, part):
            joined.append(part)
            continue
        joined[-1] = Part(
            part.source,
            last.files + part.files,
            last.rows + part.rows,
            last.size + part.size,
            last.read + part.read,
            last.dropped + part.dropped,
            notes=last.notes + part.notes,
        )
    return joined


def _fit_together(first: Part, second: Part) -> bool:
    return (
        first.source == second.source
        and not (first.verdicts or second.verdicts)
        and first.size + second.size <= PART_BYTES // 2
        and first.read + second.read <= PART_ROWS
    )


class PartWriter:
    """Collects one task's documents and drops, counts each as read, and saves them in parts of bounded size."""

    def __init__(self, job: Job, source: str, prefix: str = "") -> None:
        self.counts: Counter[str] = Counter()  # shown in the manifest under the source's `counts`
        self.damaged: list[Damage] = []
        self._job = job
        self._source = source
        self._prefix = prefix  # keeps apart the files of several writers in one task
        self._parts: list[Part] = []
        self._kept: list[dict[str, Any]] = []
        self._dropped: list[dict[str, Any]] = []
        self._size = 0

    def keep(self, url: str | None, content: bytes, text: str, **columns: Any) -> None:
        """Add a document. `content` is the raw record, for the id; the keywords are other columns of DOCUMENTS."""
        self._size += len(text) if text.isascii() else len(text.encode(errors="replace"))
        self._add(self._kept, url, content, columns | {"text": text})

    def drop(self, url: str | None, content: bytes, reason: str, detail: str, **columns: Any) -> None:
        self._add(self._dropped, url, content, columns | {"reason": reason, "detail": detail})

    def close(self) -> list[Part]:
        self._save()
        if self.counts or self.damaged:
            note = self._job.save_json(f"{self._prefix}note", Findings(self.damaged, {self._source: dict(self.counts)}))
            self._parts[-1] = replace(self._parts[-1], notes=(note,))
        return self._parts

    def _add(self, rows: list[dict[str, Any]], url: str | None, content: bytes, row: dict[str, Any]) -> None:
        row["url"] = url = without_credentials(url) if url else None
        row["id"] = document_id(self._source, url, content)
        rows.append(row)
        if self._size >= PART_BYTES or len(self._kept) + len(self._dropped) >= PART_ROWS:
            self._save()

    def _save(self) -> None:
        part = Part(self._source, read=len(self._kept) + len(self._dropped))
        number = f"{self._prefix}{len(self._parts)}"
        part = add_documents(self._job, part, pa.Table.from_pylist(self._kept, DOCUMENTS), f"{number}.documents")
        part = add_dropped(self._job, part, pa.Table.from_pylist(self._dropped, DROPPED), f"{number}.dropped")
        self._parts.append(part)
        self._kept, self._dropped, self._size = [], [], 0
