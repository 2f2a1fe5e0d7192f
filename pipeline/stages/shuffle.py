"""Shuffles and interleaves the sources, to the token, in an order that depends only on ids and the seed.

A stream is one split of one source: its documents in shuffled order, epoch after epoch, cut at its quota. A lane is a
sequence of tokens that becomes shards. It merges streams by the share of its quota that each has reached, so that any
prefix of it has the mixture of the whole. A lane is built in blocks, each of which covers an equal range of that share.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from webtext.documents import ID, id_halves
from webtext.hashing import bucket_of, redraw
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed, Job, buckets_for, split_by_bucket
from webtext.pipeline.stages.split import Holdout
from webtext.pipeline.stages.tokens import Tokenized
from webtext.tokenize.settings import Split

STAGE = Stage("mix", ("pipeline/stages/shuffle.py", "pipeline/stages/split.py"))

_CELLS = 1 << 20  # into which an epoch's keys are divided, to give each bucket an equal range of them
_KEY_BYTES = 120  # of a row, with what sorting takes
_INT = pa.int64()
_KEYS = pa.schema(
    [("epoch", _INT), ("key", pa.uint64()), ("tie", pa.uint64()), ("length", _INT), ("part", _INT), ("row", _INT)]
)
_OFFSETS = pa.schema([("row", _INT), ("bucket", _INT), ("offset", _INT)])
_DEALT = pa.schema(
    [("share", pa.float64()), ("source", pa.string()), ("id", ID), ("length", _INT), ("tokens", pa.large_binary())]
)


class Stream(msgspec.Struct, frozen=True):
    source: str
    split: Split
    holdout: Holdout
    documents: int
    tokens: int  # in one epoch
    quota: int

    @property
    def epochs(self) -> int:
        return -(-self.quota // self.tokens)


class Block(msgspec.Struct, frozen=True):
    index: str  # a table of `id`, `source` and `length`
    content: str  # bare tokens
    tokens: int


class Lane(msgspec.Struct, frozen=True):
    split: Split
    source: str | None  # None where the sources are mixed
    blocks: tuple[Block, ...]


class _Route(msgspec.Struct, frozen=True):
    """Where a stream's rows go: the buckets that order it, and the blocks of its lane."""

    stream: Stream
    buckets: tuple[int, int]
    blocks: tuple[int, int]


class _Ordered(msgspec.Struct, frozen=True):
    offsets: Bucketed
    tokens: int


def shuffle(run: Run, parts: list[Tokenized], streams: list[Stream], width: int, end_first: bool) -> list[Lane]:
    """Return the lanes, validation first. `end_first` puts the end-of-text token before each document."""
    lanes: defaultdict[tuple[Split, str | None], list[Stream]] = defaultdict(list)
    for stream in sorted(streams, key=lambda stream: stream.split != "val"):
        lanes[stream.split, stream.source if run.recipe.shards.per_source else None].append(stream)
    routes: defaultdict[str, list[_Route]] = defaultdict(list)
    spans, buckets, blocks = [], 0, 0
    for members in lanes.values():
        size = sum(each.quota * (2 * width + _KEY_BYTES * each.documents / each.tokens) for each in members)
        spans.append((blocks, (blocks := blocks + buckets_for(size))))
        for stream in members:
            span = buckets, (buckets := buckets + buckets_for(stream.documents * stream.epochs * _KEY_BYTES))
            routes[stream.source].append(_Route(stream, span, spans[-1]))

    parts = [part for part in parts if part.documents and part.source in routes]
    sizes, seed = [part.documents for part in parts], run.recipe.seed
    keying = [task(_send_keys, part, n, routes[part.source], seed, buckets) for n, part in enumerate(parts)]
    keys = run.execute(STAGE, keying, sizes)
    ordered = run.execute(STAGE, [task(_order, n, len(parts)) for n in range(buckets)], senders=keys)
    starts = {name: [_starts(ordered[slice(*route.buckets)]) for route in own] for name, own in routes.items()}
    dealing = [task(_deal, part, routes[part.source], starts[part.source], width, blocks) for part in parts]
    dealt = run.execute(STAGE, dealing, sizes, senders=[each.offsets for each in ordered])
    built = run.execute(STAGE, [task(_build_block, width, end_first)] * blocks, senders=dealt)
    return [Lane(*lane, tuple(built[slice(*span)])) for lane, span in zip(lanes, spans, strict=True)]


def _starts(buckets: Sequence[_Ordered]) -> list[int]:
    return list(accumulate((bucket.tokens for bucket in buckets), initial=0))


def _send_keys(job: Job, part: Tokenized, number: int, routes: list[_Route], seed: int, buckets: int) -> Bucketed:
    """Give each document a key per epoch, and send it to the bucket that holds that range of its stream."""
    index = job.read_table(part.index)
    ids, lengths = id_halves(index["id"]), index["length"].to_numpy()

    def tables() -> Iterator[tuple[int, pa.Table]]:
        for route in routes:
            stream, (first, end) = route.stream, route.buckets
            own = np.flatnonzero(stream.holdout.holds(job, index) == (stream.split == "val"))
            keys = np.concatenate([redraw(ids[own, 0], seed, "shuffle", epoch) for epoch in range(stream.epochs)])
            epochs, rows = np.arange(stream.epochs).repeat(len(own)), np.tile(own, stream.epochs)
            table = pa.table(
                [epochs, keys, ids[rows, 1], lengths[rows], np.full(len(rows), number), rows], schema=_KEYS
            )
            cells = epochs * _CELLS + bucket_of(keys, _CELLS)
            yield from split_by_bucket(first + cells * (end - first) // (stream.epochs * _CELLS), table)

    return job.save_buckets("keys", buckets, tables())


def _order(job: Job, bucket: int, parts: int) -> _Ordered:
    """Tell each part how many of this bucket's tokens come before each of its documents."""
    keys = job.gather(_KEYS).sort_by([(name, "ascending") for name in ("epoch", "key", "tie", "part", "row")])
    lengths = keys["length"].to_numpy()
    offsets = pa.table([keys["row"], np.full(len(keys), bucket), lengths.cumsum() - lengths], schema=_OFFSETS)
    saved = job.save_buckets("offsets", parts, split_by_bucket(keys["part"].to_numpy(), offsets))
    return _Ordered(saved, int(lengths.sum()))


def _deal(
    job: Job, part: Tokenized, routes: list[_Route], starts: list[list[int]], width: int, blocks: int
) -> Bucketed:
    """Send the tokens of each document that falls inside its stream's quota to their block."""
    index, content = job.read_table(part.index), job.read_table(part.content)["tokens"].combine_chunks()
    all_rows, buckets, all_offsets = (column.to_numpy() for column in job.gather(_OFFSETS).columns)

    def tables() -> Iterator[tuple[int, pa.Table]]:
        for route, bucket_starts in zip(routes, starts, strict=True):
            own = (buckets >= route.buckets[0]) & (buckets < route.buckets[1])
            offsets = all_offsets[own] + np.array(bucket_starts)[buckets[own] - route.buckets[0]]
            quota, (first, end) = route.stream.quota, route.blocks
            rows, offsets = all_rows[own][offsets < quota], offsets[offsets < quota]
            lengths = np.minimum(index["length"].to_numpy()[rows], quota - offsets)
            shares = (offsets + lengths / 2) / quota
            drawn = pa.table({"row": rows, "share": shares, "length": lengths})
            for block, some in split_by_bucket(first + (shares * (end - first)).astype(np.int64), drawn):
                tokens = _cut_to(content.take(some["row"].combine_chunks()), some["length"].to_numpy() * width, width)
                columns = [some["share"], pa.repeat(part.source, len(some)), index["id"].take(some["row"])]
                yield block, pa.table([*columns, some["length"], tokens], schema=_DEALT)

    return job.save_buckets("tokens", blocks, tables())


def _cut_to(tokens: pa.Array, sizes: NDArray[np.int64], width: int) -> pa.Array:
    """Shorten the one document that crosses its stream's quota, keeping its end-of-text token."""
    for row in np.flatnonzero(np.diff(_offsets_of(tokens)) > sizes).tolist():
        whole = tokens[row].as_py()
        cut = pa.array([whole[: sizes[row] - width] + whole[-width:]], tokens.type)
        tokens = pa.concat_arrays([tokens[:row], cut, tokens[row + 1 :]])
    return tokens


def _offsets_of(tokens: pa.Array) -> NDArray[np.int64]:
    return np.frombuffer(tokens.buffers()[1], np.int64, len(tokens) + 1)


def _build_block(job: Job, width: int, end_first: bool) -> Block:
    dealt = job.gather(_DEALT).sort_by([("share", "ascending"), ("source", "ascending")])
    count = int(dealt["length"].to_numpy().sum())
    with job.create("bin") as file:
        if count:
            (tokens,) = dealt["tokens"].chunks
            content = memoryview(tokens.buffers()[2])[: count * width]
            # Every document ends in the same token, so turning the block by one puts it before each instead.
            file.writelines((content[-width:], content[:-width]) if end_first else (content,))
    return Block(job.save_table("index", dealt.select(["id", "source", "length"])), job.name_of("bin"), count)
