"""Picks the passages that a quality classifier learns from, by hashes of their text alone."""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from webtext.documents import DOCUMENTS, text_batches, with_column
from webtext.filters.words import Offsets, split_words, text_draws
from webtext.hashing import Hashes, redraw
from webtext.pipeline.engine.parts import Part, read_documents
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages.filter import Plan, filter_table

PASSAGE_WORDS = 1000
FEW_DOCUMENTS = 20

PASSAGES = pa.schema(
    [
        ("pick", pa.uint64()),  # the sample is the lowest
        ("parent", pa.uint64()),  # the draw that the whole document has, or would have, in the source being scored
        ("text", pa.large_string()),
    ]
)

_PASSAGE_BYTES = 6 * PASSAGE_WORDS
_BOOK_BYTES = 5 * _PASSAGE_BYTES
_SPARE = 3  # filters and copies take some of what is picked


class Sampled(msgspec.Struct, frozen=True):
    file: str
    parents: tuple[int, ...]  # up to FEW_DOCUMENTS of them


def pick_limit(parts: list[Part], wanted: int) -> int:
    """Return the hash below which enough passages lie. It depends on totals only, so not on the layout of files."""
    passages = sum(part.rows for part in parts) + sum(part.size for part in parts) // _PASSAGE_BYTES
    return min(2**64 - 1, 2**64 * _SPARE * wanted // max(passages, 1))


def sample_part(job: Job, part: Part, limit: int, seed: int, source: str, plan: Plan | None) -> Sampled:
    """Save a part's picked passages. `plan` is the filters of `source`, for documents that are not its own."""
    documents = read_documents(job, part).select(DOCUMENTS.names)
    if documents["draw"].null_count:
        draws = [text_draws(batch, split_words(batch)) for batch in text_batches(documents["text"])]
        documents = with_column(documents, "draw", np.concatenate(draws))
    draws, sizes = documents["draw"].to_numpy(), pc.binary_length(documents["text"]).to_numpy()
    most = sizes // (2 * PASSAGE_WORDS) + 1  # a word takes two bytes at least
    owners = np.repeat(np.arange(len(documents)), most)
    numbers = np.arange(len(owners)) - np.repeat(most.cumsum() - most, most)
    documents = documents.take(np.unique(owners[_picks(draws[owners], numbers, seed) <= limit]))

    if plan:
        # Filters keep the id, so rows take their number as one. Passages are picked by the draw from before any edit.
        documents = _numbered(documents)
        kept = filter_table(job, documents, source, plan)[0]
        rows = _numbers(kept)
        failed = documents.take(np.delete(np.arange(len(documents)), rows))
        # Rules for web pages refuse a whole book for its length or for one line, so its passages are judged instead.
        books = failed.filter(pc.greater(pc.binary_length(failed["text"]), _BOOK_BYTES))
        pieces, places = _cut(books, books["draw"].to_numpy(), limit, seed)
        passed = filter_table(job, _numbered(with_column(books.take(places), "text", pieces["text"])), source, plan)[0]
        tables = [
            _cut(kept, documents["draw"].to_numpy()[rows], limit, seed)[0],
            with_column(pieces.take(_numbers(passed)), "text", passed["text"]),
        ]
    else:
        tables = [_cut(documents, documents["draw"].to_numpy(), limit, seed)[0]]
    passages = pa.concat_tables(tables)
    parents = np.unique(passages["parent"].to_numpy())[:FEW_DOCUMENTS]
    return Sampled(job.save_table("passages", passages), tuple(parents.tolist()))


def _picks(draws: Hashes, numbers: NDArray[np.int64], seed: int) -> Hashes:
    return redraw(draws + numbers.astype(np.uint64), seed, "quality sample")


def _numbered(documents: pa.Table) -> pa.Table:
    return with_column(documents, "id", [row.to_bytes(16) for row in range(len(documents))])


def _numbers(documents: pa.Table) -> NDArray[np.int64]:
    return np.array([int.from_bytes(number) for number in documents["id"].to_pylist()], np.int64)


def _cut(documents: pa.Table, draws: Hashes, limit: int, seed: int) -> tuple[pa.Table, NDArray[np.int64]]:
    """Return the picked PASSAGES and their documents' rows. Cuts go by words, so that formatting cannot move them."""
    rows, picks, texts = [], [], []
    for row, (text, starts) in enumerate(_with_word_starts(documents["text"])):
        edges = [0, *starts[PASSAGE_WORDS::PASSAGE_WORDS].tolist(), len(text)]
        numbers = np.arange(max(round(len(starts) / PASSAGE_WORDS), min(len(starts), 1)))
        for number, pick in enumerate(_picks(draws[row : row + 1], numbers, seed).tolist()):
            if pick <= limit:
                rows.append(row)
                picks.append(pick)
                texts.append(str(text[edges[number] : edges[number + 1]], "utf-8"))
    places = np.array(rows, np.int64)
    return pa.table([picks, documents["draw"].take(places), texts], schema=PASSAGES), places


def _with_word_starts(texts: pa.ChunkedArray) -> Iterator[tuple[memoryview, Offsets]]:
    for batch in text_batches(texts):
        words = split_words(batch)
        for text, starts in zip(batch, np.split(words.starts, words.bounds[1:-1]), strict=True):
            yield memoryview(text.as_buffer()), starts


def held_draws(job: Job, part: Part, draws: tuple[int, ...]) -> list[int]:
    """Return those of the draws that documents of the part have."""
    held = read_documents(job, part, ["draw"])["draw"].to_numpy()
    return list(map(int, np.intersect1d(held, np.array(draws, np.uint64))))


def lowest_picks(job: Job, files: tuple[str, ...], wanted: int) -> pa.Table:
    """Return the PASSAGES with the lowest picks, one of each, in that order."""
    best: dict[int, tuple[int, bytes]] = {}
    for file in files:
        passages = job.read_table(file)
        columns = passages["pick"], passages["parent"], passages["text"].cast(pa.large_binary())
        for pick, parent, text in zip(*(column.to_pylist() for column in columns), strict=True):
            best[pick] = min(best.get(pick, (parent, text)), (parent, text))  # copies may differ in punctuation
        if len(best) > 1.1 * wanted:
            best = {pick: best[pick] for pick in sorted(best)[:wanted]}
        job.progress()
    picks = sorted(best)[:wanted]
    return pa.table([picks, [best[pick][0] for pick in picks], [best[pick][1] for pick in picks]], schema=PASSAGES)
