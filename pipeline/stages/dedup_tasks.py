"""The steps of a round of deduplication, in order.

A sheet holds the signatures of consecutive parts. A document's place is its sheet's number and its index there, in one
64-bit number, so a message about it can be routed to the task that holds its signature.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace
from numpy.typing import NDArray

from webtext import storage
from webtext.documents import ID, as_matrix, id_halves, table_of
from webtext.filters import minhash
from webtext.hashing import Hashes, bucket_of, group_starts
from webtext.pipeline.engine.parts import VERDICTS, Part, read_documents
from webtext.pipeline.engine.work import Bucketed, Job, split_by_bucket
from webtext.storage import InputFile

BAND_BYTES = 40  # of a row, with its share of what sorting takes

_IGNORED, _KEPT, _UNDECIDED = range(3)
_EARLIER_CORPUS = 0  # ranks before the recipe's sources, which count from 1
_SOURCE_BITS = 10
_PAIRS_AT_ONCE = 1 << 14
_SHEET_SHIFT = np.uint64(32)

_NUMBER = pa.uint64()
_SIGNATURE = pa.binary(2 * minhash.HASHES)
_BANDS = pa.schema([("key", _NUMBER), ("rank", _NUMBER), ("place", _NUMBER), ("undecided", pa.bool_())])
_PAIRS = pa.schema([("best", _NUMBER), ("member", _NUMBER)])
_MATCHES = pa.schema([("index", pa.int64()), ("best", _NUMBER), ("rank", _NUMBER), ("id", ID), ("score", pa.float64())])
_KEEPERS = pa.schema([("best", _NUMBER)])
_EXACT_SCORE = 2.0  # above any similarity


class Signed(msgspec.Struct, frozen=True):
    file: str
    rows: int


class Sheet(msgspec.Struct, frozen=True):
    number: int
    first: int  # the number of its first part
    parts: tuple[Signed, ...]
    active: int  # documents that take part in this round
    states: str | None = None  # None in the first round


class Offer(msgspec.Struct, frozen=True):
    signatures: Bucketed
    audience: str  # which sheets were offered which documents


class Compared(msgspec.Struct, frozen=True):
    matches: str
    matched: int
    involved: str  # documents that shared a bucket with another
    keepers: Bucketed


class Settled(msgspec.Struct, frozen=True):
    sheet: Sheet
    verdicts: Bucketed  # by part
    changed: list[int]
    undecided: int


def warm_up() -> None:
    texts = pa.array(["one two three four five"], pa.large_string())
    minhash.signatures(texts, minhash.text_hashes(texts))


def sign(job: Job, part: Part, source: int) -> Signed:
    documents = read_documents(job, part, ["id", "text"])
    return _sign(job, documents["id"], documents["text"], documents["row"], source)


def sign_earlier(job: Job, file: InputFile) -> Signed:
    with storage.open_read(file.path) as stream:
        documents = pq.ParquetFile(stream).read(["id", "text"], use_threads=False)
    ids = pa.array(map(bytes.fromhex, documents["id"].to_pylist()), ID)
    return _sign(job, ids, documents["text"], np.arange(len(ids)), _EARLIER_CORPUS)


def _sign(job: Job, ids: pa.Array, texts: pa.ChunkedArray, rows: pa.Array, source: int) -> Signed:
    exact = minhash.text_hashes(texts)
    ranks = np.uint64(source << (64 - _SOURCE_BITS)) | id_halves(ids)[:, 0] >> np.uint64(_SOURCE_BITS)
    signatures = _as_binary(minhash.signatures(texts, exact), _SIGNATURE)
    table = pa.table({"row": rows, "id": ids, "rank": ranks, "exact": _as_binary(exact, ID), "signature": signatures})
    return Signed(job.save_table("signatures", table), len(table))


def send_bands(job: Job, sheet: Sheet, shape: tuple[int, int], buckets: int) -> Bucketed:
    """Send each active document to a bucket per band, and to one more for its exact copies."""
    documents = _load(job, sheet, ["rank", "exact", "signature"])
    states = _states(job, sheet, documents)
    active = np.flatnonzero(states != _IGNORED)
    signatures = as_matrix(documents["signature"], np.uint16)
    keys = np.empty((len(active), shape[0] + 1), np.uint64)
    keys[:, 0] = as_matrix(documents["exact"], np.uint64)[active, 0]
    for start in range(0, len(active), 1024):  # small enough for the processor's cache
        keys[start : start + 1024, 1:] = minhash.band_keys(signatures[active[start : start + 1024]], *shape)
    columns = documents["rank"].to_numpy()[active], _places(sheet, active), states[active] == _UNDECIDED
    table = pa.table([keys.ravel(), *(column.repeat(keys.shape[1]) for column in columns)], schema=_BANDS)
    return job.save_buckets("bands", buckets, split_by_bucket(bucket_of(keys.ravel(), buckets), table))


def pair_up(job: Job, sheets: int) -> Bucketed:
    """Tell the sheet of each bucket's best member which undecided documents want to be compared with it."""
    keys, ranks, places, undecided = (column.to_numpy() for column in job.gather(_BANDS).columns)
    bests, members = minhash.pair_with_best(keys, ranks, places)
    asking = undecided[members]
    pairs = _distinct(pa.table([places[bests[asking]], places[members[asking]]], schema=_PAIRS))
    return job.save_buckets("pairs", sheets, split_by_bucket(_sheet_of(pairs["best"].to_numpy()), pairs))


def offer(job: Job, sheet: Sheet, sheets: int) -> Offer:
    """Send each wanted signature, once, to every sheet that has a document to compare with it."""
    documents = _load(job, sheet, ["id", "rank", "exact", "signature"])
    pairs = _distinct(job.gather(_PAIRS))
    audience = [pa.table({"best": pa.array([], _NUMBER), "sheet": pa.array([], pa.int64())})]

    def offers() -> Iterator[tuple[int, pa.Table]]:
        for receiver, wanted in split_by_bucket(_sheet_of(pairs["member"].to_numpy()), pairs):
            bests, starts = np.unique(wanted["best"].to_numpy(), return_index=True)
            members = pa.LargeListArray.from_arrays(np.append(starts, len(wanted)), _index_of(wanted["member"]))
            audience.append(pa.table({"best": bests, "sheet": np.full(len(bests), receiver)}))
            offered = documents.take(_index_of(bests))
            yield receiver, offered.append_column("best", pa.array(bests)).append_column("members", members)

    signatures = job.save_buckets("offers", sheets, offers())
    return Offer(signatures, job.save_table("audience", pa.concat_tables(audience)))


def compare(job: Job, sheet: Sheet, offered: Offer, threshold: float, sheets: int) -> Compared:
    """Find each document's matches, and announce the offered documents that have none: they are kept for good."""
    documents = _load(job, sheet, ["exact", "signature"])
    signatures, exact = as_matrix(documents["signature"], np.uint16), as_matrix(documents["exact"], np.uint64)
    involved, found = np.zeros(len(documents), bool), [_MATCHES.empty_table()]
    for offers in job.inbox():
        lists = offers["members"].combine_chunks()
        members, bests = lists.flatten().to_numpy(), lists.value_parent_indices().to_numpy()
        theirs, scores = as_matrix(offers["signature"], np.uint16), np.empty(len(members))
        for start in range(0, len(members), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            scores[some] = minhash.similarity(signatures[members[some]], theirs[bests[some]])
        scores[(exact[members] == as_matrix(offers["exact"], np.uint64)[bests]).all(axis=1)] = _EXACT_SCORE
        involved[members], alike = True, scores >= threshold
        about = offers.select(["best", "rank", "id"]).take(bests[alike])
        found.append(pa.table([members[alike], *about.columns, scores[alike]], schema=_MATCHES))
    matches, audience = pa.concat_tables(found), job.read_table(offered.audience)
    involved[_index_of(audience["best"])] = True
    keepers = audience.filter(~np.isin(_index_of(audience["best"]), matches["index"].to_numpy()))
    return Compared(
        job.save_table("matches", matches),
        len(matches),
        job.save_table("involved", pa.table({"involved": involved})),
        job.save_buckets("keepers", sheets, split_by_bucket(keepers["sheet"].to_numpy(), keepers.select(["best"]))),
    )


def settle(job: Job, sheet: Sheet, compared: Compared) -> Settled:
    """Drop each document that matches a keeper, in favour of the most similar one."""
    matches = job.read_table(compared.matches)
    states = np.where(job.read_table(compared.involved)["involved"].to_numpy(), _KEPT, _IGNORED).astype(np.int8)
    states[matches["index"].to_numpy()] = _UNDECIDED
    losers = matches.filter(np.isin(matches["best"].to_numpy(), job.gather(_KEEPERS)["best"].to_numpy()))
    losers = losers.sort_by([("score", "descending"), ("rank", "ascending")])
    indexes, firsts = np.unique(losers["index"].to_numpy(), return_index=True)
    losers = losers.take(firsts)
    states[indexes] = _IGNORED
    scores, earlier = losers["score"].to_numpy(), _source_of(losers["rank"].to_numpy()) == _EARLIER_CORPUS
    verdicts = table_of(
        VERDICTS,
        row=_load(job, sheet, ["row"])["row"].take(indexes),
        reason=np.where(scores == _EXACT_SCORE, "exact_duplicate", "near_duplicate"),
        detail=list(map(_describe, scores.tolist(), earlier.tolist())),
        kept_id=losers["id"],
    )
    parts = np.searchsorted(np.cumsum([part.rows for part in sheet.parts]), indexes, side="right")
    saved = job.save_table("states", pa.table({"state": states}))
    return Settled(
        replace(sheet, active=int((states != _IGNORED).sum()), states=saved),
        job.save_buckets("verdicts", len(sheet.parts), split_by_bucket(parts, verdicts)),
        np.unique(parts).tolist(),
        int((states == _UNDECIDED).sum()),
    )


def _describe(score: float, earlier: bool) -> str:
    likeness = "the same text as" if score == _EXACT_SCORE else f"similarity {score:.2f} to"
    return f"{likeness} {'a document of an earlier corpus' if earlier else 'the kept document'}"


def _load(job: Job, sheet: Sheet, columns: list[str]) -> pa.Table:
    return pa.concat_tables([job.read_table(part.file, columns) for part in sheet.parts]).combine_chunks()


def _states(job: Job, sheet: Sheet, documents: pa.Table) -> NDArray[np.int8]:
    if sheet.states:
        return np.asarray(job.read_table(sheet.states)["state"].to_numpy(), np.int8)
    return np.where(_source_of(documents["rank"].to_numpy()) == _EARLIER_CORPUS, _KEPT, _UNDECIDED).astype(np.int8)


def _distinct(pairs: pa.Table) -> pa.Table:
    """Return each pair once, in order."""
    bests, members = (column.to_numpy() for column in pairs.columns)
    order = np.lexsort((members, bests))
    return pairs.take(order[group_starts(bests[order], members[order])])


def _places(sheet: Sheet, indexes: NDArray[np.intp]) -> Hashes:
    return np.uint64(sheet.number) << _SHEET_SHIFT | indexes.astype(np.uint64)


def _sheet_of(places: Hashes) -> NDArray[np.int64]:
    return (places >> _SHEET_SHIFT).astype(np.int64)


def _index_of(places: Hashes | pa.ChunkedArray) -> NDArray[np.int64]:
    return np.asarray(places).astype(np.uint32).astype(np.int64)


def _source_of(ranks: Hashes) -> Hashes:
    return ranks >> np.uint64(64 - _SOURCE_BITS)


def _as_binary(matrix: NDArray[np.generic], binary: pa.DataType) -> pa.Array:
    return pa.Array.from_buffers(binary, len(matrix), [None, pa.py_buffer(matrix.ravel())])
