"""Extract: from the files of `crawl` sources to documents."""

from functools import partial
from weakref import WeakKeyDictionary

from webtext.documents import SKIPPED
from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.engine.parts import Part, PartWriter
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, Task, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.extract.page import warm_up
from webtext.pipeline.sources import pages
from webtext.pipeline.sources.commoncrawl import crawl_files
from webtext.pipeline.sources.settings import Crawl
from webtext.pipeline.sources.slices import Slice, plan_slices, record_name, skips_for
from webtext.pipeline.sources.warc import CrawlReader, check_crawls
from webtext.pipeline.sources.warc_seams import Reading, execute_slices
from webtext.storage import InputFile

EXTRACT = Stage("extract", ("pipeline/stages/extract.py", *pages.CODE), pages.LIBRARIES, unit="bytes")

_files: WeakKeyDictionary[Run, dict[str, list[InputFile]]] = WeakKeyDictionary()  # a run downloads each list once


def input_files(run: Run, name: str) -> list[InputFile]:
    known = _files.setdefault(run, {})
    if name not in known:
        known[name] = crawl_files(run, name, _crawls(run)[name])
    return known[name]


def check(run: Run) -> None:
    for name in _crawls(run):
        files = input_files(run, name)
        try:
            check_crawls(files)
        except UsageError as error:
            raise UsageError(f"sources.{name}.paths: {error}") from None


def extract_crawls(run: Run) -> list[Part]:
    extractor = run.recipe.extractor

    def make_task(name: str, slices: tuple[Slice, ...]) -> Task[Reading]:
        return task(_extract, name, slices, extractor, skips_for(slices, run.recipe.skip))

    # A file that turns out to be compressed as a whole is read by its first slice, and the others find nothing.
    plans = [(name, slices) for name in _crawls(run) for slices in plan_slices(input_files(run, name), lambda _: True)]
    return execute_slices(run, EXTRACT, plans, make_task, partial(warm_up, extractor))


def _crawls(run: Run) -> dict[str, Crawl]:
    return {name: source for name, source in run.recipe.sources.items() if isinstance(source, Crawl)}


def _extract(job: Job, name: str, slices: tuple[Slice, ...], extractor: str, skip: tuple[str, ...]) -> Reading:
    writer = PartWriter(job, name)
    for piece in slices:
        reader = CrawlReader(piece, lambda done: job.progress(done, ""))  # the page before is no longer to blame
        for page in reader:
            if isinstance(page, Damage):
                writer.damaged.append(page)
            elif (record := record_name(piece.file, page.offset)) in skip:
                writer.drop(page.url, page.payload, *SKIPPED)
            else:
                job.progress(0, record)
                pages.add_page(writer, page, extractor)
        writer.counts.update(reader.counts)
    return Reading(writer.close(), reader.seam)
