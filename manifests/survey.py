"""Sums up `documents/` and `dropped/` for the report. A survey stays small, and surveys add up in any order."""

from collections import Counter
from collections.abc import Iterable

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.documents import table_of
from webtext.manifests.files import open_table
from webtext.manifests.sampling import sampling_keys

QUALITY_BINS = 20
_SAMPLES_PER_REASON = 3
_LEADERS = 15
_MOST_CHARACTERS = 300  # of a URL or a detail
_HOST = r"(?i)^https?://(?:www\.)?(?P<host>[^/?#:]{1,253})"

# Kept documents by host, and duplicates by the id of their kept copy, with the URL and excerpt of one of them.
TALLIES = pa.schema(
    [
        ("key", pa.string()),
        ("is_cluster", pa.bool_()),
        ("documents", pa.int64()),
        ("tokens", pa.int64()),
        ("url", pa.string()),
        ("excerpt", pa.string()),
    ]
)


class Tally(msgspec.Struct, frozen=True):
    key: str
    is_cluster: bool
    documents: int
    tokens: int
    url: str | None
    excerpt: str | None


class Sample(msgspec.Struct, frozen=True):
    key: int
    id: str
    source: str
    url: str | None
    detail: str | None
    excerpt: str | None


class Survey(msgspec.Struct):
    lengths: dict[int, int] = {}  # kept documents by the power of two at or below their tokens
    languages: dict[str, int] = {}  # of the kept documents that were checked
    kept_quality: dict[int, int] = {}  # by bin
    dropped_quality: dict[int, int] = {}
    samples: dict[str, list[Sample]] = {}  # by reason
    domains: list[Tally] = []
    clusters: list[Tally] = []

    def add(self, other: "Survey") -> None:
        """Add a survey of other documents, whose leaders must be of other domains and clusters."""
        for field in ("lengths", "languages", "kept_quality", "dropped_quality"):
            setattr(self, field, dict(Counter(getattr(self, field)) + Counter(getattr(other, field))))
        for reason, samples in other.samples.items():
            distinct = {*self.samples.get(reason, ()), *samples}
            self.samples[reason] = sorted(distinct, key=lambda each: (each.key, repr(each)))[:_SAMPLES_PER_REASON]
        self.domains = sorted(self.domains + other.domains, key=lambda each: (-each.tokens, each.key))[:_LEADERS]
        self.clusters = sorted(self.clusters + other.clusters, key=lambda each: (-each.documents, each.key))[:_LEADERS]


def survey_kept(location: str) -> tuple[Survey, pa.Table]:
    with open_table(location) as table:
        urls, tokens, languages, quality = table.read(["url", "tokens", "language", "quality"], use_threads=False)
    survey = Survey(
        lengths=_histogram(np.frexp(tokens.to_numpy())[1] - 1),
        languages={each["values"]: each["counts"] for each in languages.drop_null().value_counts().to_pylist()},
        kept_quality=_quality_histogram(quality),
    )
    hosts = pc.utf8_lower(pc.struct_field(pc.extract_regex(urls, _HOST), "host"))
    return survey, _tallies(hosts, False, tokens=tokens)


def survey_dropped(location: str, seed: int) -> tuple[Survey, pa.Table]:
    with open_table(location) as table:
        rows = table.read(use_threads=False).combine_chunks()
    survey, keys = Survey(dropped_quality=_quality_histogram(rows["quality"])), sampling_keys(rows, seed)
    for reason in rows["reason"].unique().to_pylist():
        own = np.flatnonzero(pc.equal(rows["reason"], reason))
        _, firsts = np.unique(keys[own], return_index=True)  # copies of a record have one key, and are shown once
        chosen = own[firsts[:_SAMPLES_PER_REASON]]
        survey.samples[reason] = [
            Sample(key, row["id"], row["source"], _clip(row["url"]), _clip(row["detail"]), row["excerpt"])
            for key, row in zip(keys[chosen].tolist(), rows.take(chosen).to_pylist(), strict=True)
        ]
    urls = pc.utf8_slice_codeunits(rows["url"], 0, _MOST_CHARACTERS)
    return survey, _tallies(
        rows["kept_id"], True, tokens=np.zeros(len(rows), np.int64), url=urls, excerpt=rows["excerpt"]
    )


def total(tables: Iterable[pa.Table]) -> pa.Table:
    """Return one row of TALLIES for each key."""
    rows = pa.concat_tables([TALLIES.empty_table(), *tables]).combine_chunks()
    rows = rows.sort_by([(name, "ascending") for name in ("key", "excerpt", "url")])
    firsts = np.flatnonzero(np.diff(rows["key"].combine_chunks().dictionary_encode().indices, prepend=-1))
    sums = {name: np.add.reduceat(rows[name].to_numpy(), firsts) for name in ("documents", "tokens")}
    return pa.table([sums.get(name, rows[name].take(firsts)) for name in TALLIES.names], schema=TALLIES)


def leaders(totals: pa.Table) -> Survey:
    """Return the largest domains and clusters, given the whole count of each."""

    def largest(is_cluster: bool, column: str) -> list[Tally]:
        rows = totals.filter(pc.equal(totals["is_cluster"], is_cluster))
        order = pc.sort_indices(rows, [(column, "descending"), ("key", "ascending")])
        return [Tally(**row) for row in rows.take(order[:_LEADERS]).to_pylist()]

    return Survey(domains=largest(False, "tokens"), clusters=largest(True, "documents"))


def _tallies(keys: pa.ChunkedArray, is_cluster: bool, **columns: object) -> pa.Table:
    ones = np.ones(len(keys), np.int64)
    rows = table_of(TALLIES, key=keys, is_cluster=np.full(len(keys), is_cluster), documents=ones, **columns)
    return total([rows.filter(keys.is_valid())])


def _histogram(bins: Iterable[int]) -> dict[int, int]:
    return {number: count for number, count in enumerate(np.bincount(np.asarray(bins)).tolist()) if count}


def _quality_histogram(quality: pa.ChunkedArray) -> dict[int, int]:
    scores = quality.to_numpy()
    return _histogram((scores[np.isfinite(scores)] * QUALITY_BINS).clip(0, QUALITY_BINS - 1).astype(np.int64))


def _clip(text: str | None) -> str | None:
    return text and text[:_MOST_CHARACTERS]
