"""Removes exact and near duplicates, within and across sources, without ever holding them all in one place.

Documents are ranked by source, then id. In each round an undecided document is compared with the best member of each
of its LSH buckets. One that matches none of them is kept for good, and those that match it go. The rest wait for the
next round, so a chain of small edits never costs a document that differs from every kept one.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from webtext import storage
from webtext.documents import without_credentials
from webtext.errors import UsageError
from webtext.filters import words
from webtext.filters.minhash import band_shape
from webtext.manifests.schema import read_manifest
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import buckets_for
from webtext.pipeline.stages import dedup_tasks
from webtext.pipeline.stages.dedup_tasks import Sheet, Signed
from webtext.storage import InputFile

STAGE = Stage("dedup", ("filters/minhash.py", "pipeline/stages/dedup_tasks.py", *words.CODE))
ROUNDS = 6  # the last one compares exact copies only, which leaves none undecided
PHASES = 1 + 5 * ROUNDS
SHEET_ROWS = 1 << 17


def check(run: Run) -> None:
    _earlier_documents(run)


def deduplicate(run: Run, parts: list[Part]) -> list[Part]:
    if run.recipe.dedup is None:
        return parts
    threshold = run.recipe.dedup.threshold
    order = {name: number for number, name in enumerate(run.recipe.sources, 1)}
    earlier = _earlier_documents(run)
    signed = run.execute(
        STAGE,
        [task(dedup_tasks.sign, part, order[part.source]) for part in parts]
        + [task(dedup_tasks.sign_earlier, file) for file in earlier],
        [part.rows for part in parts] + [0] * len(earlier),
        warm_up=dedup_tasks.warm_up,
    )
    sheets, parts = list(_fill_sheets(signed)), list(parts)
    count = len(sheets)
    for number in range(1, ROUNDS + 1):
        shape = band_shape(threshold) if number < ROUNDS else (0, 0)
        buckets = buckets_for(sum(sheet.active for sheet in sheets) * (shape[0] + 1) * dedup_tasks.BAND_BYTES)
        sizes = [sheet.active for sheet in sheets]
        bands = run.execute(STAGE, [task(dedup_tasks.send_bands, sheet, shape, buckets) for sheet in sheets], sizes)
        pairs = run.execute(STAGE, [task(dedup_tasks.pair_up, count)] * buckets, senders=bands)
        if not any(file.size for file in pairs):
            break
        offers = run.execute(STAGE, [task(dedup_tasks.offer, sheet, count) for sheet in sheets], sizes, senders=pairs)
        tasks = [task(dedup_tasks.compare, *each, threshold, count) for each in zip(sheets, offers, strict=True)]
        compared = run.execute(STAGE, tasks, sizes, senders=[offer.signatures for offer in offers])
        if not any(each.matched for each in compared):
            break
        endings = [task(dedup_tasks.settle, *each) for each in zip(sheets, compared, strict=True)]
        settled = run.execute(STAGE, endings, sizes, senders=[each.keepers for each in compared])
        for sheet, outcome in zip(sheets, settled, strict=True):
            for bucket in outcome.changed:
                part = parts[sheet.first + bucket]
                parts[sheet.first + bucket] = replace(part, verdicts=(*part.verdicts, (outcome.verdicts, bucket)))
        if not any(outcome.undecided for outcome in settled):
            break
        sheets = [outcome.sheet for outcome in settled]
    return parts


def _fill_sheets(signed: Sequence[Signed]) -> Iterator[Sheet]:
    first, rows, number = 0, 0, 0
    for end, each in enumerate(signed, 1):
        rows += each.rows
        if end == len(signed) or rows + signed[end].rows > SHEET_ROWS:
            yield Sheet(number, first, tuple(signed[first:end]), rows)
            first, rows, number = end, 0, number + 1


def _earlier_documents(run: Run) -> list[InputFile]:
    files = []
    for path in run.recipe.dedup.against if run.recipe.dedup else ():
        corpus = storage.resolve(path, run.folder)
        if corpus == run.work.corpus:
            raise UsageError(f"dedup.against: {without_credentials(corpus)} is the corpus being built. Name another.")
        try:
            names = [name for name in read_manifest(corpus).files if name.startswith("documents/")]
        except UsageError as error:
            raise UsageError(f"dedup.against: {error}") from None
        files += run.files([f"{corpus}/{name}" for name in names], "dedup.against")
    return files
