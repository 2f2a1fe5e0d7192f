"""Cuts benchmark text out of one part's documents."""

from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from webtext.documents import DOCUMENTS, as_dropped, batches, document_id, table_of
from webtext.filters.contamination import BenchmarkIndex, Matches, cut_out, look_up
from webtext.filters.overlap_settings import Decontamination
from webtext.filters.words import Bounds
from webtext.pipeline.engine.parts import REPLACED, Part, add_documents, add_dropped, add_verdicts, read_documents
from webtext.pipeline.engine.work import Job
from webtext.pipeline.stages.benchmark_index import SavedIndex
from webtext.pipeline.stages.benchmark_report import Evidence, SavedEvidence
from webtext.pipeline.stages.indexes import map_array

SHREDDED = "decontamination_shredded"
NOTHING_LEFT = "decontamination_nothing_left"
SHORT_PIECE = "decontamination_short_piece"


class Cleaned(msgspec.Struct, frozen=True):
    part: Part
    evidence: SavedEvidence


def clean(
    job: Job, part: Part, rows: str, saved: SavedIndex, common: str, settings: Decontamination, books: bool
) -> Cleaned:
    """Match the documents in `rows` again, which spares storing every match of the corpus, and cut them."""
    index = saved.open(job)
    evidence = Evidence(index, part.source)
    cutter = _Cutter(saved, index, map_array(job, common, np.int64), settings, books)
    documents = read_documents(job, part)
    documents = documents.filter(pc.is_in(documents["row"], job.read_table(rows)["row"]))
    job.progress(part.rows - len(documents))
    done = 0
    for batch in batches(documents):
        matches, _ = index.find(batch["text"])
        evidence.add_dirty(batch, matches)
        unchanged = [
            settings.report_only
            or not cutter.cut(done + number, text.as_buffer().to_pybytes(), matches.of_text(number))
            for number, text in enumerate(batch["text"])
        ]
        evidence.add_remaining(matches.take(np.array(unchanged)[matches.texts]))
        done += len(batch)
        job.progress(len(batch))
    if not cutter.verdicts:
        return Cleaned(part, evidence.save(job))

    numbers, reasons, details = map(list, zip(*cutter.verdicts, strict=True))
    part = add_verdicts(job, part, row=documents["row"].take(numbers), reason=reasons, detail=details)
    if cutter.pieces:
        parents, texts, shortfalls = map(list, zip(*cutter.pieces, strict=True))
        pieces = _as_documents(part.source, documents, parents, texts)
        short = pa.array(shortfalls, pa.string())
        kept, dropped = pieces.filter(short.is_null()), pieces.filter(short.is_valid())
        part = add_documents(job, part, kept)
        part = add_dropped(job, part, as_dropped(dropped, [SHORT_PIECE] * len(dropped), short.drop_null()))
        part = replace(part, read=part.read + len(pieces) - reasons.count(REPLACED))
        for batch in batches(kept):
            evidence.add_remaining(index.find(batch["text"])[0])
    return Cleaned(part, evidence.save(job))


def _as_documents(source: str, documents: pa.Table, parents: list[int], texts: list[str]) -> pa.Table:
    """Give pieces their parents' columns, and ids of their own."""
    inherited = documents.drop_columns(["text", "row"]).take(parents)
    places = np.arange(len(parents)) - np.searchsorted(parents, parents)  # tells equal pieces of a document apart
    ids = [
        document_id(source, None, parent + f"{place}\0{text}".encode())
        for parent, place, text in zip(inherited["id"].to_pylist(), places, texts, strict=True)
    ]
    columns: dict[str, Any] = dict(zip(inherited.column_names, inherited.columns, strict=True))
    return table_of(DOCUMENTS, **columns | {"id": ids, "text": texts})


class _Cutter:
    """Applies GPT-3's rule to one document after another."""

    def __init__(
        self, saved: SavedIndex, index: BenchmarkIndex, common: Bounds, settings: Decontamination, books: bool
    ) -> None:
        self.verdicts: list[tuple[int, str, str]] = []  # document, reason, detail
        self.pieces: list[tuple[int, str, str | None]] = []  # document, text, and the detail if it is too short
        self._saved = saved
        self._index = index
        self._common = common
        self._settings = settings
        self._books = books
        # A template that a thousand examples share is a common phrase with a thousand entries, in many documents.
        self._mostly_held = lru_cache(1024)(lambda key: index.of_examples_mostly_held(np.frombuffer(key, np.int64)))

    def cut(self, number: int, text: bytes, matches: Matches) -> bool:
        """Note what becomes of a document, and return False if it stays as it is."""
        matches = self._without_common_phrases(matches)
        if not len(matches.grams):
            return False
        settings = self._settings
        pieces = cut_out(text, matches, settings.window)
        longest = max((len(piece.text) for piece in pieces), default=0)
        cause = self._cause(text, matches, 0)
        if len(pieces) > settings.max_pieces and not self._books:
            self.verdicts.append((number, SHREDDED, f"{len(pieces)} pieces, above {settings.max_pieces}; {cause}"))
        elif longest < settings.min_piece:
            detail = f"the longest piece has {longest} characters, below {settings.min_piece}; {cause}"
            self.verdicts.append((number, NOTHING_LEFT, detail))
        else:
            self.verdicts.append((number, REPLACED, cause))
            for piece, match in pieces:
                detail = None
                if len(piece) < settings.min_piece:
                    detail = f"{len(piece)} characters, below {settings.min_piece}; {self._cause(text, matches, match)}"
                self.pieces.append((number, piece, detail))
        return True

    def _without_common_phrases(self, matches: Matches) -> Matches:
        common, _ = look_up(self._common, matches.grams)
        if not common.any():
            return matches
        return matches.take(~common | np.isin(matches.grams, self._mostly_held(np.unique(matches.grams).tobytes())))

    def _cause(self, text: bytes, matches: Matches, match: int) -> str:
        examples, _ = self._index.examples_of(matches.grams[match : match + 1])
        return f'matches {self._saved.name_example(int(examples.min()))} at "{matches.quote(text, match)}"'
