"""Chooses each source's validation documents: those with its lowest hashes.

Pieces of a document, and copies of a text, share a hash. They count as one document and share their split.
"""

from collections import Counter

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.hashing import Hashes, bucket_of, group_starts, redraw
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed, Job, Work, buckets_for, split_by_bucket
from webtext.pipeline.stages.tokens import Tokenized
from webtext.tokenize.mixture import validation_documents

STAGE = Stage("mix", ("pipeline/stages/split.py",))

_DRAWS = pa.schema([("source", pa.int16()), ("draw", pa.uint64()), ("length", pa.int64())])
_ROW_BYTES = 64  # with what sorting takes


class Holdout(msgspec.Struct, frozen=True):
    """A source's validation split."""

    seed: int
    highest: int | None = None  # of the draws that it holds out
    borrowed: tuple[str, ...] = ()  # tables of higher draws, whose text another source holds out
    documents: int = 0
    tokens: int = 0

    def holds(self, work: Work, index: pa.Table) -> NDArray[np.bool_]:
        draws = _draws(index, self.seed)
        held = np.zeros(len(draws), bool) if self.highest is None else draws <= np.uint64(self.highest)
        for name in self.borrowed:
            held |= np.isin(draws, work.read_table(name)["draw"].to_numpy())
        return held


class _Bucket(msgspec.Struct, frozen=True):
    file: str
    distinct: dict[int, int]  # draws, by source


class _Held(msgspec.Struct, frozen=True):
    documents: int
    tokens: int
    borrowed: str | None


def hold_out(run: Run, parts: list[Tokenized]) -> dict[str, Holdout]:
    seed, share, names = run.recipe.seed, run.recipe.shards.validation, list(run.recipe.sources)
    if not share:
        return dict.fromkeys(names, Holdout(seed))
    sizes = [part.documents for part in parts]
    count = buckets_for(sum(sizes) * _ROW_BYTES)
    senders = run.execute(
        STAGE, [task(_send_draws, part, names.index(part.source), seed, count) for part in parts], sizes
    )
    buckets = run.execute(STAGE, [task(_sort_draws)] * count, senders=senders)
    cutoffs = {source: cutoff for source in range(len(names)) if (cutoff := _cutoff(run.work, buckets, source, share))}
    highest = {source: draw for source, (_, draw) in cutoffs.items()}
    reached = buckets[: max((bucket + 1 for bucket, _ in cutoffs.values()), default=0)]
    counted = run.execute(STAGE, [task(_count_held, bucket.file, highest) for bucket in reached])
    holdouts = {}
    for source, name in enumerate(names):
        held = [bucket[source] for bucket in counted if source in bucket]
        borrowed = tuple(each.borrowed for each in held if each.borrowed)
        totals = sum(each.documents for each in held), sum(each.tokens for each in held)
        holdouts[name] = Holdout(seed, highest.get(source), borrowed, *totals)
    return holdouts


def _draws(index: pa.Table, seed: int) -> Hashes:
    return redraw(index["draw"].to_numpy(), seed, "validation")


def _send_draws(job: Job, part: Tokenized, source: int, seed: int, buckets: int) -> Bucketed:
    index = job.read_table(part.index)
    draws = _draws(index, seed)
    table = pa.table([np.full(len(draws), source, np.int16), draws, index["length"]], schema=_DRAWS)
    return job.save_buckets("draws", buckets, split_by_bucket(bucket_of(draws, buckets), table))


def _sort_draws(job: Job) -> _Bucket:
    table = job.gather(_DRAWS).sort_by([(name, "ascending") for name in _DRAWS.names])
    sources, draws = table["source"].to_numpy(), table["draw"].to_numpy()
    return _Bucket(job.save_table("draws", table), Counter(sources[group_starts(sources, draws)].tolist()))


def _cutoff(work: Work, buckets: list[_Bucket], source: int, share: float) -> tuple[int, int] | None:
    """Return the highest draw to hold out, after the number of its bucket. Buckets are in the order of their draws."""
    ends = np.cumsum([bucket.distinct.get(source, 0) for bucket in buckets])
    if not (wanted := validation_documents(int(ends[-1]), share)):
        return None
    bucket = int(np.searchsorted(ends, wanted))
    sources, draws = (column.to_numpy() for column in work.read_table(buckets[bucket].file, ["source", "draw"]).columns)
    draws = draws[sources == source]
    return bucket, int(draws[group_starts(draws)][wanted - ends[bucket] - 1])


def _count_held(job: Job, file: str, highest: dict[int, int]) -> dict[int, _Held]:
    """Without dedup, two sources can hold the same text. If one holds it out, so must the other."""
    sources, draws, lengths = (column.to_numpy() for column in job.read_table(file).columns)
    own = np.zeros(len(draws), bool)
    for source, draw in highest.items():
        own |= (sources == source) & (draws <= np.uint64(draw))
    held, result = np.isin(draws, draws[own]), {}
    for source in np.unique(sources[held]).tolist():
        rows = held & (sources == source)
        borrowed = draws[rows & ~own]
        saved = job.save_table(f"borrowed{source}", pa.table({"draw": borrowed})) if len(borrowed) else None
        result[source] = _Held(int(rows.sum()), int(lengths[rows].sum()), saved)
    return result
