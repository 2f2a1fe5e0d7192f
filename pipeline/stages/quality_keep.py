"""Decides from their scores which documents stay: by GPT-3's Pareto rule, a top share or a threshold."""

import numpy as np
import pyarrow as pa

from webtext.documents import id_halves
from webtext.filters.quality_settings import Keep
from webtext.hashing import Hashes, redraw
from webtext.pipeline.engine.parts import Part, add_verdicts, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage
from webtext.pipeline.engine.work import Job

KEEP = Stage("classify", ("pipeline/stages/quality_keep.py",))

MAX_GATHERED = 1 << 16

_TIE_BITS = 34  # a float32 from 0 to 1 leaves this many of 64
_DIGIT_BITS = 8


def keep(run: Run, parts: list[Part], documents: int, rule: Keep) -> tuple[list[Part], float | None]:
    """Return one source's parts without the documents that fail, and the lowest score allowed if there is one."""
    lowest = _rank_at(run, parts, documents, max(1, round(rule.top * documents))) if rule.top and documents else 0
    kept = run.each_part(KEEP, parts, _drop, rule, lowest, run.recipe.seed)
    return kept, _score_of(lowest) if rule.top else rule.threshold


def _ranks(documents: pa.Table, seed: int) -> Hashes:
    """Order documents by score, and equal scores by a hash. Positive floats sort as their bits do."""
    scores: Hashes = documents["quality"].to_numpy().view(np.uint32).astype(np.uint64)
    ties = redraw(id_halves(documents["id"])[:, 0], seed, "quality ties")
    return scores << np.uint64(_TIE_BITS) | ties >> np.uint64(64 - _TIE_BITS)


def _score_of(rank: int) -> float:
    return float(np.uint32(rank >> _TIE_BITS).view(np.float32))


def _rank_at(run: Run, parts: list[Part], candidates: int, place: int) -> int:
    """Find the rank of the document in some place from the top, digit by digit, until few candidates are left."""
    low, bits, seed = 0, 64, run.recipe.seed
    while candidates > MAX_GATHERED and bits:
        counts = np.sum(run.each_part(KEEP, parts, _count_digits, low, bits, seed), axis=0)
        from_top = counts[::-1].cumsum()[::-1]
        digit = int(np.flatnonzero(from_top >= place)[-1])
        candidates, place = int(counts[digit]), place - int(from_top[digit] - counts[digit])
        bits -= _DIGIT_BITS
        low += digit << bits
    if not bits:
        return low
    return sorted(rank for ranks in run.each_part(KEEP, parts, _list_ranks, low, bits, seed) for rank in ranks)[-place]


def _ranks_from(job: Job, part: Part, low: int, bits: int, seed: int) -> Hashes:
    ranks = _ranks(read_documents(job, part, ["id", "quality"]), seed)
    return ranks[(ranks >= low) & (ranks <= low + (1 << bits) - 1)]


def _count_digits(job: Job, part: Part, low: int, bits: int, seed: int) -> list[int]:
    digits = (_ranks_from(job, part, low, bits, seed) - np.uint64(low)) >> np.uint64(bits - _DIGIT_BITS)
    return list(map(int, np.bincount(digits.astype(np.int64), minlength=1 << _DIGIT_BITS)))


def _list_ranks(job: Job, part: Part, low: int, bits: int, seed: int) -> list[int]:
    return list(map(int, _ranks_from(job, part, low, bits, seed)))


def _drop(job: Job, part: Part, rule: Keep, lowest_rank: int, seed: int) -> Part:
    documents = read_documents(job, part, ["id", "quality", "draw"])
    scores = documents["quality"].to_numpy()
    if rule.pareto:
        # GPT-3 keeps a document if np.random.pareto(alpha) > 1 - score. This is that variate, by inversion.
        uniform = (redraw(documents["draw"].to_numpy(), seed, "quality pareto") + 1.0) / 2**64
        limits = 2 - uniform ** (-1 / rule.pareto)
        failing, meaning = scores < limits, f"its draw under the Pareto rule, alpha {rule.pareto:g}"
    elif rule.top:
        limits = np.full(len(scores), _score_of(lowest_rank))
        failing, meaning = _ranks(documents, seed) < lowest_rank, f"where the top {100 * rule.top:g}% ends"
    else:
        limits = np.full(len(scores), rule.threshold, np.float32)
        failing, meaning = scores < limits, "the threshold"
    pairs = zip(scores[failing].tolist(), limits[failing].tolist(), strict=True)
    details = [f"score: {score:.6g} {'<' if score < limit else '='} {limit:.6g}, {meaning}" for score, limit in pairs]
    job.progress(part.rows)
    return add_verdicts(
        job, part, row=documents["row"].filter(failing), reason=["quality"] * len(details), detail=details
    )
