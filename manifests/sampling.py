"""Draws documents at random: those whose ids hash lowest, so that the layout of the files plays no part."""

import heapq
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.documents import as_matrix
from webtext.errors import UsageError, suggest
from webtext.hashing import Hashes, redraw
from webtext.manifests.answers import Record
from webtext.manifests.files import CorpusFiles, open_table, rows_at

_LAST = np.uint64(1 << 63)


def sample(files: CorpusFiles, count: int, reason: str | None, source: str | None, seed: int) -> list[Record]:
    sources = files.manifest.sources
    if count < 1:
        raise UsageError(f"ask for at least one document, not {count}")
    if source is not None and source not in sources:
        raise UsageError(f"there is no source {source!r}. {suggest(source, sources)}")
    reasons = [each for name, account in sources.items() if source in (None, name) for each in account.dropped]
    if reason is not None and reason not in reasons:
        hint = suggest(reason, reasons) if reasons else "Nothing was dropped at all."
        raise UsageError(f"nothing{f' of {source}' if source else ''} was dropped by {reason!r}. {hint}")

    def candidates(path: str) -> list[tuple[int, str, int]]:
        with open_table(files.location(path)) as table:
            rows = table.read(["id"] if reason is None else ["id", "reason", "excerpt"], use_threads=False)
        numbers = np.arange(len(rows))
        if reason is not None:
            numbers = numbers[np.asarray(pc.equal(rows["reason"], reason))]
        keys = sampling_keys(rows.take(numbers), seed)
        return [(int(keys[row]), path, int(numbers[row])) for row in np.argsort(keys)[:count]]

    paths = files.tables("documents" if reason is None else "dropped", source)
    drawn = heapq.nsmallest(count, chain.from_iterable(files.each(candidates, paths)))
    found: dict[tuple[str, int], Record] = {}
    for path in {path for _, path, _ in drawn}:
        numbers = sorted(number for _, own, number in drawn if own == path)
        with open_table(files.location(path)) as table:
            rows = rows_at(table, numbers).to_pylist()
        found |= {(path, number): Record(**row) for number, row in zip(numbers, rows, strict=True)}
    return [found[path, number] for _, path, number in drawn]


def sampling_keys(rows: pa.Table, seed: int) -> Hashes:
    """Return a random key per row. Among dropped rows, those that have an excerpt to show come first."""
    digits = as_matrix(rows["id"].cast(pa.binary(32)), "<u8")
    keys = redraw(redraw(digits[:, 0], seed, "sample") ^ digits[:, 1], seed) >> np.uint64(1)
    return keys + _LAST * np.asarray(rows["excerpt"].is_null()) if "excerpt" in rows.column_names else keys
