"""Cuts the mixed lanes into shards, and writes them in a trainer's format."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, chain, pairwise

import msgspec
import numpy as np
import pyarrow as pa

from webtext import storage
from webtext.documents import hex_ids, parquet_chunks
from webtext.errors import WebtextError
from webtext.manifests.schema import Shard
from webtext.manifests.tables import TRACE
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages.shuffle import Block, Lane
from webtext.tokenize import formats
from webtext.tokenize.settings import Format, Split

STAGE = Stage("mix", ("pipeline/stages/shards.py",))
MAX_SHARDS = 100_000
_TOKENS_PER_TASK = 1 << 24
_TRACE_GROUP_ROWS = 1 << 16
_CHUNK_BYTES = 8 << 20


class ShardPlan(msgspec.Struct, frozen=True):
    path: str
    split: Split
    blocks: tuple[Block, ...]  # those that it overlaps
    start: int  # in the first of them
    tokens: int

    def paths(self, shard_format: Format) -> list[str]:
        return [self.path, formats.trace_path(self.path), *formats.index_paths(shard_format, self.path)]


def plan_shards(run: Run, lanes: list[Lane]) -> list[ShardPlan]:
    """A last shard of under half the size joins the one before it, since trainers cannot use a tiny one."""
    settings = run.recipe.shards
    layout, size = formats.LAYOUTS[settings.format], settings.shard_tokens
    totals = [sum(block.tokens for block in lane.blocks) for lane in lanes]
    if not layout.single_file and sum(totals) // size > MAX_SHARDS:
        raise WebtextError(
            f"shards.shard_tokens: {sum(totals):,} tokens would make over {MAX_SHARDS:,} shards. Raise it."
        )
    if layout.whole_documents:
        cuts = run.execute(STAGE, [task(_cut_between_documents, lane.blocks, size) for lane in lanes])
    else:
        cuts = [[] if layout.single_file else list(range(size, total - (size + 1) // 2 + 1, size)) for total in totals]
    plans: list[ShardPlan] = []
    numbers: dict[object, int] = {}
    for lane, inner, total in zip(lanes, cuts, totals, strict=True):
        starts = np.array(_starts(lane.blocks))
        # llm.c numbers its training shards on from its validation shards.
        series = lane.source if settings.format == "llmc" else (lane.source, lane.split)
        for start, end in pairwise([0, *inner, total]):
            number = numbers.get(series, int(settings.format == "llmc" and lane.split == "train"))
            numbers[series] = number + 1
            first, last = np.searchsorted(starts, [start, end - 1], side="right") - 1
            path = formats.shard_path(settings.format, lane.split, number, lane.source)
            plans.append(
                ShardPlan(path, lane.split, lane.blocks[first : last + 1], start - int(starts[first]), end - start)
            )
    return plans


def group_shards(plans: list[ShardPlan]) -> list[list[ShardPlan]]:
    """Small shards share a task, which reads their block's index once."""
    groups: dict[int, list[ShardPlan]] = {}
    for plan, start in zip(plans, accumulate((plan.tokens for plan in plans), initial=0), strict=False):
        groups.setdefault(start // _TOKENS_PER_TASK, []).append(plan)
    return list(groups.values())


def write_shards(job: Job, plans: list[ShardPlan], shard_format: Format, width: int, tokenizer: str) -> list[Shard]:
    read_index = lru_cache(1)(job.read_table)
    shards = []
    for plan in plans:
        trace_path, *index_paths = plan.paths(shard_format)[1:]
        source_tokens = Counter[str]()
        trace = _trace(plan, read_index, source_tokens)
        chunks = _read_tokens(job, plan, width)
        contents: list[bytes] = []
        if formats.LAYOUTS[shard_format].whole_documents:
            whole = pa.concat_tables(trace)
            trace = iter([whole])
            contents = formats.index_contents(shard_format, whole["tokens"].to_numpy(), width, tokenizer)
            chunks = formats.as_parquet(whole, chunks, width) if shard_format == "parquet" else chunks
        checksum = job.publish(plan.path, chain([formats.header(shard_format, plan.tokens, width)], chunks))
        companions = {path: job.publish(path, [content]) for path, content in zip(index_paths, contents, strict=True)}
        companions[trace_path] = job.publish(trace_path, parquet_chunks(TRACE, trace, _TRACE_GROUP_ROWS))
        by_source = dict(sorted(source_tokens.items()))
        shards.append(Shard(plan.path, plan.split, plan.tokens, checksum, by_source, trace_path, companions))
    return shards


def _starts(blocks: tuple[Block, ...]) -> list[int]:
    return list(accumulate((block.tokens for block in blocks), initial=0))


def _cut_between_documents(job: Job, blocks: tuple[Block, ...], size: int) -> list[int]:
    """End each shard with the document that fills it."""
    cuts, (*starts, total) = [0], _starts(blocks)
    for block, start in zip(blocks, starts, strict=True):
        if cuts[-1] + size <= start + block.tokens:
            ends = start + job.read_table(block.index, ["length"])["length"].to_numpy().cumsum()
            while cuts[-1] + size <= ends[-1]:
                cuts.append(int(ends[np.searchsorted(ends, cuts[-1] + size)]))
            job.progress()
    return [cut for cut in cuts[1:] if 2 * (total - cut) >= size]


def _read_tokens(job: Job, plan: ShardPlan, width: int) -> Iterator[bytes]:
    for block, start in zip(plan.blocks, _starts(plan.blocks), strict=False):
        first, end = max(plan.start - start, 0) * width, min(plan.start + plan.tokens - start, block.tokens) * width
        for offset in range(first, end, _CHUNK_BYTES):
            yield storage.read_bytes(job.location(block.content), offset, min(offset + _CHUNK_BYTES, end))


def _trace(plan: ShardPlan, read_index: Callable[[str], pa.Table], source_tokens: Counter[str]) -> Iterator[pa.Table]:
    """Yield the shard's rows of TRACE, adding up its tokens by source on the way."""
    for block, block_start in zip(plan.blocks, _starts(plan.blocks), strict=False):
        index = read_index(block.index)
        lengths = index["length"].to_numpy()
        ends = lengths.cumsum() + (block_start - plan.start)
        starts = ends - lengths
        inside = slice(np.searchsorted(ends, 0, side="right"), np.searchsorted(starts, plan.tokens))
        index, starts, ends = index[inside], starts[inside], ends[inside]
        shown = starts.clip(0)
        tokens = ends.clip(max=plan.tokens) - shown
        sources = index["source"].combine_chunks().dictionary_encode()
        sums = np.bincount(sources.indices.to_numpy(), tokens).astype(np.int64)
        source_tokens.update(dict(zip(sources.dictionary.to_pylist(), sums.tolist(), strict=True)))
        yield pa.table([hex_ids(index["id"]), index["source"], shown, tokens, shown - starts], schema=TRACE)
