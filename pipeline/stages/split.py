"""Chooses each source's validation documents: those with its lowest hashes."""

from collections import Counter

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.hashing import Hashes, bucket_of, redraw
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed, Job, buckets_for, split_by_bucket
from webtext.pipeline.stages.tokens import Tokenized
from webtext.tokenize.mixture import validation_documents

STAGE = Stage("mix", ("pipeline/stages/split.py",))

_DRAWS = pa.schema([("draw", pa.uint64()), ("length", pa.int64())])
_ROW_BYTES = 48  # with what sorting takes


class Holdout(msgspec.Struct, frozen=True):
    """A source's validation split. Pieces of a document share its draw, and so its split."""

    seed: int
    highest: int | None = None
    documents: int = 0
    tokens: int = 0

    def holds(self, index: pa.Table) -> NDArray[np.bool_]:
        if self.highest is None:
            return np.zeros(len(index), bool)
        return _draws(index, self.seed) <= np.uint64(self.highest)


class _Sorted(msgspec.Struct, frozen=True):
    file: str
    documents: int
    tokens: int


def hold_out(run: Run, parts: list[Tokenized]) -> dict[str, Holdout]:
    seed, documents = run.recipe.seed, Counter[str]()
    for part in parts:
        documents[part.source] += part.documents
    wanted = {name: validation_documents(count, run.recipe.shards.validation) for name, count in documents.items()}
    spans, total = {}, 0
    for name in filter(wanted.get, wanted):
        spans[name] = total, (total := total + buckets_for(documents[name] * _ROW_BYTES))
    sending = [part for part in parts if part.source in spans]
    tasks = [task(_send_draws, part, seed, spans[part.source], total) for part in sending]
    senders = run.execute(STAGE, tasks, [part.documents for part in sending])
    buckets = run.execute(STAGE, [task(_sort_draws)] * total, senders=senders)
    holdouts = dict.fromkeys(run.recipe.sources, Holdout(seed))
    return holdouts | {name: _cut(run, buckets[slice(*span)], wanted[name]) for name, span in spans.items()}


def _draws(index: pa.Table, seed: int) -> Hashes:
    return redraw(index["draw"].to_numpy(), seed, "validation")


def _send_draws(job: Job, part: Tokenized, seed: int, span: tuple[int, int], buckets: int) -> Bucketed:
    index = job.read_table(part.index)
    draws = _draws(index, seed)
    table = pa.table([draws, index["length"]], schema=_DRAWS)
    return job.save_buckets("draws", buckets, split_by_bucket(span[0] + bucket_of(draws, span[1] - span[0]), table))


def _sort_draws(job: Job) -> _Sorted:
    table = job.gather(_DRAWS).sort_by([("draw", "ascending"), ("length", "ascending")])
    return _Sorted(job.save_table("draws", table), len(table), int(table["length"].to_numpy().sum()))


def _cut(run: Run, buckets: list[_Sorted], wanted: int) -> Holdout:
    """Buckets are in the order of their draws, so only the one that holds the last wanted document is read."""
    documents = tokens = 0
    for bucket in buckets:
        if documents + bucket.documents >= wanted:
            break
        documents, tokens = documents + bucket.documents, tokens + bucket.tokens
    draws, lengths = (column.to_numpy() for column in run.work.read_table(bucket.file).columns)
    highest = draws[wanted - documents - 1]
    held = lengths[draws <= highest]
    return Holdout(run.recipe.seed, int(highest), documents + len(held), tokens + int(held.sum()))
