"""Writes `documents/` and `dropped/`: a row for everything that was read."""

import string
from collections import Counter
from collections.abc import Iterable

import msgspec
import numpy as np
import pyarrow as pa

from webtext.documents import EXCERPT_CHARACTERS, ID, hex_ids, parquet_chunks
from webtext.filters.personal_data import mask
from webtext.hashing import group_starts
from webtext.manifests.tables import KEPT, LEFT_OUT
from webtext.pipeline.engine.parts import Part, read_documents, read_dropped
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages.split import Holdout
from webtext.pipeline.stages.tokens import Tokenized

STAGE = Stage("mix", ("pipeline/stages/listings.py",))

EXCERPTS_PER_REASON = 100
_SHOWN_CHARACTERS = 300
_ADDRESS_CHARACTERS = f"{string.ascii_letters}{string.digits}@.:_+%-"
_FILES_AT_ONCE = 500
_GROUP_ROWS = 4096
_CANDIDATES = pa.schema([("source", pa.string()), ("reason", pa.string()), ("id", ID), ("part", pa.int64())])


class Tally(msgspec.Struct, frozen=True):
    dropped: dict[str, int]
    candidates: str | None  # for an excerpt


# By reason: the ids, in hex, of a part's rows that keep an excerpt.
Excerpted = dict[str, list[str]]


def count_drops(run: Run, parts: list[Part]) -> tuple[list[dict[str, int]], list[Excerpted]]:
    """Return, for each part, its drops by reason and which of them keep an excerpt."""
    tallies = run.execute(STAGE, [task(_tally, part, number) for number, part in enumerate(parts)])
    files = [tally.candidates for tally in tallies if tally.candidates]
    while len(files) > _FILES_AT_ONCE:
        groups = [files[start : start + _FILES_AT_ONCE] for start in range(0, len(files), _FILES_AT_ONCE)]
        files = run.execute(STAGE, [task(_narrow_candidates, group) for group in groups])
    chosen = run.execute(STAGE, [task(_choose_excerpts, files)])[0] if files else {}
    return [tally.dropped for tally in tallies], [chosen.get(number, {}) for number in range(len(parts))]


def _tally(job: Job, part: Part, number: int) -> Tally:
    dropped = read_dropped(job, part)
    counts = {each["values"]: each["counts"] for each in dropped["reason"].value_counts().to_pylist()}
    shown = dropped.filter(dropped["excerpt"].is_valid())
    columns = [pa.repeat(part.source, len(shown)), shown["reason"], shown["id"], np.full(len(shown), number)]
    lowest = _lowest([pa.table(columns, schema=_CANDIDATES)])
    return Tally(counts, job.save_table("candidates", lowest) if len(lowest) else None)


def _narrow_candidates(job: Job, files: list[str]) -> str:
    return job.save_table("candidates", _lowest(map(job.read_table, files)))


def _choose_excerpts(job: Job, files: list[str]) -> dict[int, Excerpted]:
    chosen: dict[int, Excerpted] = {}
    for row in _lowest(map(job.read_table, files)).to_pylist():
        chosen.setdefault(row["part"], {}).setdefault(row["reason"], []).append(row["id"].hex())
    return chosen


def _lowest(tables: Iterable[pa.Table]) -> pa.Table:
    """Keep the lowest ids of each source and reason."""
    lowest = _CANDIDATES.empty_table()
    for table in tables:
        rows = pa.concat_tables([lowest, table]).sort_by([(name, "ascending") for name in _CANDIDATES.names])
        sources, reasons = (
            rows[name].combine_chunks().dictionary_encode().indices.to_numpy() for name in ("source", "reason")
        )
        numbers = np.arange(len(rows))
        firsts = numbers * group_starts(sources, reasons)
        lowest = rows.filter(numbers - np.maximum.accumulate(firsts) < EXCERPTS_PER_REASON)
    return lowest


def write_documents(job: Job, path: str, part: Part, tokenized: Tokenized, holdout: Holdout) -> str:
    documents, index = read_documents(job, part), job.read_table(tokenized.index)
    columns = {
        "id": hex_ids(documents["id"]),
        "source": pa.repeat(part.source, len(documents)),
        "tokens": index["length"],
        "split": pa.array(["train", "val"]).take(holdout.holds(job, index).astype(np.int8)),
    }
    return _publish(job, path, KEPT, documents, columns)


def write_dropped(job: Job, path: str, part: Part, excerpted: Excerpted) -> str:
    dropped = read_dropped(job, part)
    ids = hex_ids(dropped["id"])
    excerpts: list[str | None] = [None] * len(dropped)
    wanted = Counter((reason, each) for reason, own in excerpted.items() for each in own)
    for row, key in enumerate(zip(dropped["reason"].to_pylist(), ids.to_pylist(), strict=True) if wanted else ()):
        if wanted.get(key) and (excerpt := dropped["excerpt"][row].as_py()) is not None:
            wanted[key] -= 1  # copies of a record share their id
            excerpts[row] = _publishable(excerpt)
    columns = {
        "id": ids,
        "source": pa.repeat(part.source, len(dropped)),
        "kept_id": hex_ids(dropped["kept_id"]),
        "excerpt": excerpts,
    }
    return _publish(job, path, LEFT_OUT, dropped, columns)


def _publishable(excerpt: str) -> str:
    # An address that the stored excerpt cuts in two would not be recognised, so the last word goes.
    whole_words = excerpt if len(excerpt) < EXCERPT_CHARACTERS else excerpt.rstrip(_ADDRESS_CHARACTERS)
    return mask(whole_words)[:_SHOWN_CHARACTERS]


def _publish(job: Job, path: str, schema: pa.Schema, rows: pa.Table, columns: dict[str, object]) -> str:
    table = pa.table([columns[name] if name in columns else rows[name] for name in schema.names], schema=schema)
    return job.publish(path, parquet_chunks(schema, [table], _GROUP_ROWS))
