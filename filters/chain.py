"""Applies a source's filters to a table of documents, cheapest rejections first."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from webtext.documents import DOCUMENTS, DROPPED, as_dropped, batches, table_of, utf8_of, with_column
from webtext.filters import c4, language, opt_out, personal_data, wikipedia
from webtext.filters.blocklist import Blocklist
from webtext.filters.custom import UserFilter
from webtext.filters.fineweb import fineweb_rejections
from webtext.filters.gopher import gopher_rejections
from webtext.filters.lines import MAX_LINES, Lines
from webtext.filters.rejections import Rejections, flagged
from webtext.filters.settings import Filters, Gopher, PersonalData
from webtext.filters.strings import matching, replace_rows, to_flags
from webtext.filters.words import split_words, text_draws

_BATCH_BYTES, _BATCH_ROWS = 2 << 20, 10_000  # enough to hide the cost of a call, and few enough to stay in the cache
_VISIBLE = r"[^\s\pZ\pC]"


class _Batch:
    """The documents that have passed so far, and those that have not."""

    def __init__(self, documents: pa.Table) -> None:
        self.documents = documents
        self.dropped: list[pa.Table] = []

    @property
    def texts(self) -> pa.Array:
        column = self.documents["text"]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies

    def set(self, column: str, values: object) -> None:
        self.documents = with_column(self.documents, column, values)

    def drop(self, rejections: Rejections, edited: pa.Array | None = None) -> None:
        """Drop documents with the text that they were judged on, and give the others their edited text."""
        rows = sorted(rejections)
        if rows:
            self.dropped.append(as_dropped(self.documents.take(rows), *zip(*map(rejections.get, rows), strict=True)))
        if edited is not None:
            self.set("text", edited)
        if rows:
            self.documents = self.documents.take(np.delete(np.arange(len(self.documents)), rows))


def apply_filters(
    documents: pa.Table,
    filters: Filters,
    languages: Sequence[str],
    blocklist: Blocklist | None = None,
    user_filters: Sequence[UserFilter] = (),
    progress: Callable[[int], object] = lambda done: None,
) -> tuple[pa.Table, pa.Table]:
    """Return the DOCUMENTS that pass, with their final text, `language` and `draw`, and the others as DROPPED.

    `user_filters` are `filters.custom`, loaded. A language model must be given as a local path.
    """
    kept, dropped = [DOCUMENTS.empty_table()], [DROPPED.empty_table()]
    for batch in map(_Batch, batches(documents.select(DOCUMENTS.names), _BATCH_BYTES, _BATCH_ROWS)):
        size = len(batch.documents)
        _drop_refused(batch, filters, blocklist)
        _drop_empty(batch)
        if filters.language:
            found, rejections = language.identify(batch.texts, languages, filters.language)
            batch.set("language", found)
            batch.drop(rejections)
        if filters.has_heuristics:
            _apply_heuristics(batch, filters, languages)
        for user_filter in user_filters:
            batch.drop(*user_filter.apply(batch.documents))
        if filters.c4 or user_filters:
            _drop_empty(batch)
        if filters.personal_data:
            batch.set("text", _masked(batch.texts, filters.personal_data))
        batch.set("draw", text_draws(texts := batch.texts, split_words(texts)))
        kept.append(batch.documents)
        dropped += batch.dropped
        progress(size)
    return pa.concat_tables(kept), pa.concat_tables(dropped)


def warm_up(heuristics: bool) -> None:
    """Load the kernels."""
    documents = table_of(DOCUMENTS, id=[bytes(16)], text=["Some words."])
    apply_filters(documents, Filters(gopher=Gopher(min_words=0, min_stop_words=0) if heuristics else None), ["en"])


def _drop_refused(batch: _Batch, filters: Filters, blocklist: Blocklist | None) -> None:
    """Drop documents for where they come from, whatever their text is worth."""
    if filters.opt_out:
        signals = batch.documents["opt_out"].to_pylist()
        binding = [
            signal if signal and (filters.opt_out.noindex or not opt_out.is_about_search(signal)) else None
            for signal in signals
        ]
        batch.set("opt_out", binding)  # a signal that is no refusal must not withhold the excerpt
        batch.drop({row: ("opt_out", signal) for row, signal in enumerate(binding) if signal})
    if blocklist:
        domains = blocklist.listed_domains(batch.documents["url"].to_pylist())
        batch.drop({row: ("blocklist", f"{domain} is listed") for row, domain in enumerate(domains) if domain})
    if filters.wikipedia:
        has_tagline = to_flags(batch.documents["wikipedia_tagline"]) | wikipedia.have_tagline(batch.texts)
        rejections = flagged(has_tagline, "wikipedia", "shows Wikipedia's tagline")
        on_host = wikipedia.are_wikipedia_urls(batch.documents["url"].combine_chunks())
        batch.drop(rejections | flagged(on_host, "wikipedia", "the address is Wikipedia's or a mirror's"))


def _drop_empty(batch: _Batch) -> None:
    batch.drop(flagged(~matching(batch.texts, _VISIBLE), "empty", "no visible text"))


def _apply_heuristics(batch: _Batch, filters: Filters, wanted: Sequence[str]) -> None:
    batch.drop(_with_too_many_lines(batch.texts))
    texts = batch.texts
    if filters.language and not filters.language.model:
        languages = batch.documents["language"].to_pylist()
    else:  # a model's labels may be anything, and the rules know CLD2's
        languages = language.guess(texts, language.standard_code(wanted[0]) if len(wanted) == 1 else language.UNKNOWN)
    lines = Lines(c4.without_citations(texts) if filters.c4 and filters.c4.remove_citations else texts)
    kept, rejections = c4.c4_verdicts(lines, languages, filters.c4) if filters.c4 else (lines.sizes > 0, {})
    # Of several reasons the right-hand one stands, which gives FineWeb's order: Gopher, C4, its own.
    if filters.fineweb:
        rejections = fineweb_rejections(lines, kept, languages, filters.fineweb) | rejections
    if filters.gopher:
        rejections |= gopher_rejections(lines, languages, filters.gopher)
    batch.drop(rejections, lines.join(kept) if filters.c4 else None)


def _with_too_many_lines(texts: pa.Array) -> Rejections:
    data, offsets = utf8_of(texts)
    large = np.flatnonzero(np.diff(offsets) > MAX_LINES).tolist()
    counts = {row: np.count_nonzero(data[offsets[row] : offsets[row + 1]] == ord("\n")) for row in large}
    return {row: ("too_many_lines", f"lines: {n} > {MAX_LINES}") for row, n in counts.items() if n > MAX_LINES}


def _masked(texts: pa.Array, settings: PersonalData) -> pa.Array:
    suspects = matching(texts, personal_data.SUSPECT)
    originals = texts.filter(suspects).to_pylist()
    return replace_rows(
        texts, suspects, [personal_data.mask(text, settings.email, settings.ip_address) for text in originals]
    )
