"""Drops the documents that are mostly Wikipedia text, whatever their host."""

import numpy as np
import pyarrow as pa

from webtext.documents import batches
from webtext.errors import UsageError
from webtext.filters import words
from webtext.filters.wikipedia_share import sample_grams, spacing_for, wikipedia_shares
from webtext.pipeline.engine.parts import Part, add_verdicts, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed, Job, buckets_for
from webtext.pipeline.sources.settings import Source, Wikipedia
from webtext.pipeline.stages import read
from webtext.pipeline.stages.accounts import gather_findings, refuse_damage
from webtext.pipeline.stages.indexes import bucket_tables, map_array, save_by_hash

REASON = "wikipedia_text"

_CODE = (
    *words.CODE,
    "filters/wikipedia_share.py",
    "filters/contamination.py",
    "filters/windows.py",
    "pipeline/stages/wikipedia_text.py",
    "pipeline/stages/indexes.py",
)
SAMPLE = Stage("wikipedia_text", _CODE)
INDEX = Stage("wikipedia_text", _CODE, unit="buckets")
MATCH = Stage("wikipedia_text", _CODE)


def check(run: Run) -> None:
    excluded = _excluded(run)
    for source in excluded.values():
        run.files(source.paths, "wikipedia_text")
    read.check_sources(run, excluded)
    if excluded and not _checked_sources(run):
        raise UsageError(
            "wikipedia_text: no source has the `wikipedia` filter on, so nothing would be excluded. "
            "Give a source `filters: {wikipedia: true}`."
        )


def describe(run: Run) -> list[str]:
    if not (settings := run.recipe.wikipedia_text) or not _is_active(run):
        return []
    return [f"Wikipedia text: dropped above a share of {settings.max_share:g} from {', '.join(_checked_sources(run))}"]


def drop_wikipedia_text(run: Run, parts: list[Part]) -> list[Part]:
    if not (settings := run.recipe.wikipedia_text) or not _is_active(run):
        return parts
    own = [part for part in parts if isinstance(run.recipe.sources[part.source], Wikipedia)]
    articles = [part for part in own + _read_excluded(run) if part.rows]
    names = _checked_sources(run)
    checked = {number: part for number, part in enumerate(parts) if part.source in names and part.rows}
    if not articles or not checked:
        return parts

    size = sum(part.size for part in articles)
    spacing = spacing_for(size)
    buckets = buckets_for(3 * size / spacing)  # eight bytes for a word, and a word may be one character of three bytes
    samples = run.each_part(SAMPLE, articles, sample_part, spacing, buckets)
    [index] = run.execute(INDEX, [task(build_index, samples, buckets)], [buckets])
    results = run.each_part(MATCH, list(checked.values()), match_part, index, spacing, settings.max_share)
    checked = dict(zip(checked, results, strict=True))
    return [checked.get(number, part) for number, part in enumerate(parts)]


def _excluded(run: Run) -> dict[str, Source]:
    settings = run.recipe.wikipedia_text
    return {"wikipedia_text": Wikipedia(paths=settings.paths)} if settings and settings.paths else {}


def _checked_sources(run: Run) -> list[str]:
    sources = run.recipe.sources.items()
    return [name for name, source in sources if source.filters.wikipedia and not isinstance(source, Wikipedia)]


def _is_active(run: Run) -> bool:
    has_articles = _excluded(run) or any(isinstance(source, Wikipedia) for source in run.recipe.sources.values())
    return bool(has_articles and _checked_sources(run))


def _read_excluded(run: Run) -> list[Part]:
    parts = read.read_sources(run, _excluded(run))
    if run.strict:
        refuse_damage(run, parts)
    run.findings.damaged = gather_findings(run, parts).damaged
    if _excluded(run) and not any(part.rows for part in parts):
        raise UsageError("wikipedia_text: its files hold no articles, so nothing would be excluded.")
    return parts


def sample_part(job: Job, part: Part, spacing: int, buckets: int) -> Bucketed:
    samples = [np.empty(0, np.uint64)]
    for batch in batches(read_documents(job, part, ["text"])):
        samples.append(sample_grams(batch["text"], spacing))
        job.progress(len(batch))
    return save_by_hash(job, "grams", pa.table({"hash": np.concatenate(samples)}), buckets)


def build_index(job: Job, samples: list[Bucketed], buckets: int) -> str:
    """Write all distinct hashes in order, holding one bucket at a time."""
    with job.create("hashes") as file:
        for bucket in range(buckets):
            if tables := bucket_tables(job, samples, bucket):
                hashes = np.concatenate([table["hash"].to_numpy() for table in tables])
                del tables
                hashes.sort()
                file.write(hashes[np.r_[True, hashes[1:] != hashes[:-1]]].data)
            job.progress(1)
    return job.name_of("hashes")


def match_part(job: Job, part: Part, index: str, spacing: int, max_share: float) -> Part:
    hashes = map_array(job, index, np.uint64)
    rows, details = [], []
    for batch in batches(read_documents(job, part, ["text"])):
        shares = wikipedia_shares(batch["text"], hashes, spacing)
        rows += batch["row"].filter(over := shares > max_share).to_pylist()
        details += [
            f"a share of {share:.3f} of its words is Wikipedia's, above {max_share:g}" for share in shares[over]
        ]
        job.progress(len(batch))
    return add_verdicts(job, part, row=rows, reason=[REASON] * len(rows), detail=details)
