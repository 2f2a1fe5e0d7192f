"""Makes the corpus's two pages, the report and the dataset card, from the files that it has published."""

import zlib

import msgspec
import numpy as np

from webtext.manifests.card import render_card
from webtext.manifests.report import render_report
from webtext.manifests.schema import Manifest
from webtext.manifests.survey import Survey, leaders, survey_dropped, survey_kept, total
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed, Job, buckets_for, split_by_bucket

STAGE = Stage(
    "publish", ("pipeline/stages/report.py", "manifests/files.py", "manifests/survey.py", "manifests/sampling.py")
)

_FILES_PER_TASK = 8
_TALLY_BYTES = 400  # of a row, with what sorting takes


class _Surveyed(msgspec.Struct):
    survey: Survey
    tallies: Bucketed | None = None


def render_pages(run: Run, manifest: Manifest) -> dict[str, bytes]:
    """Return the content of each page, by its path in the corpus."""
    files = [file for file in manifest.files.items() if file[0].startswith(("documents/", "dropped/"))]
    groups = [files[start : start + _FILES_PER_TASK] for start in range(0, len(files), _FILES_PER_TASK)]
    # A domain's documents are spread over all tasks, so unless there is only one, an exchange adds them up.
    buckets = buckets_for(_TALLY_BYTES * sum(each.read for each in manifest.sources.values())) if groups[1:] else 0
    surveyed = run.execute(STAGE, [task(_survey, group, run.recipe.seed, buckets) for group in groups])
    ranked = run.execute(STAGE, [task(_rank)] * buckets, senders=[each.tallies for each in surveyed if each.tallies])
    survey = Survey()
    for each in [*(each.survey for each in surveyed), *ranked]:
        survey.add(each)
    return {"README.md": render_card(manifest).encode(), "report.html": render_report(manifest, survey).encode()}


def _survey(job: Job, files: list[tuple[str, str]], seed: int, buckets: int) -> _Surveyed:
    """`files` are paths with their checksums, which are there to name the task."""
    survey, tables = Survey(), []
    for path, _ in files:
        location = f"{job.corpus}/{path}"
        own, tallies = survey_kept(location) if path.startswith("documents/") else survey_dropped(location, seed)
        survey.add(own)
        tables.append(tallies)
        job.progress()
    totals = total(tables)
    if not buckets:
        survey.add(leaders(totals))
        return _Surveyed(survey)
    hashes = np.array([zlib.crc32(key.encode()) for key in totals["key"].to_pylist()], np.int64)
    return _Surveyed(survey, job.save_buckets("tallies", buckets, split_by_bucket(hashes % buckets, totals)))


def _rank(job: Job) -> Survey:
    totals, waiting = total([]), []
    for table in job.inbox():
        waiting.append(table)
        # A popular domain comes from every sender, so the inbox is added up as it comes.
        if sum(map(len, waiting)) > len(totals):
            totals, waiting = total([totals, *waiting]), []
    return leaders(total([totals, *waiting]))
