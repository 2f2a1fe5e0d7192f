"""Expands Common Crawl's names and lists of files, and draws the sample of a crawl source."""

import os
import re

from webtext import storage
from webtext.errors import UsageError
from webtext.hashing import digest
from webtext.pipeline.engine.inputs import as_recorded
from webtext.pipeline.engine.run import Run
from webtext.pipeline.sources.companions import data_files
from webtext.pipeline.sources.http import UNSEEN, is_http
from webtext.pipeline.sources.settings import Crawl
from webtext.pipeline.sources.slices import shown_path, whole
from webtext.pipeline.sources.streams import DamagedStream, text_blocks
from webtext.pipeline.sources.warc import is_list
from webtext.storage import InputFile

COMMON_CRAWL = "https://data.commoncrawl.org"
MAX_LOOKUPS = 32  # a few listed files are worth a request each: a known size lets all workers share them
MAX_LIST_BYTES = 128 << 20

_CRAWL_NAME = re.compile(r"(CC-MAIN-\d{4}-\d{2})(?:/(warc|wet|wat))?/?", re.IGNORECASE)
_ENTRY = re.compile(r"[^\0-\x1f<>{}\ufffd]{1,4000}")


def crawl_files(run: Run, name: str, source: Crawl) -> list[InputFile]:
    """Return a source's crawl files, sorted, with each list replaced by the files that it names."""
    key = f"sources.{name}.paths"
    given = data_files(run, [_list_of_crawl(run, source, path) or path for path in source.paths], key)
    files = {file.path: file for file in given if not is_list(file.path)}
    listed = (location for file in given if is_list(file.path) for location in _listed(run, source, file, key))
    locations = list({*files, *listed})
    if source.sample:  # by file name, so that every mirror gives the same sample, and a larger one includes it
        locations.sort(key=lambda location: (digest(run.recipe.seed, location.rpartition("/")[2]), location))
        del locations[source.sample :]
    unseen = [location for location in locations if location not in files]
    look_up = [location for location in unseen if len(unseen) <= MAX_LOOKUPS or storage.is_local(location)]
    files |= {location: run.files([location], key)[0] for location in look_up}
    chosen = [files.get(location) or InputFile(location, 0, UNSEEN) for location in sorted(locations)]
    run.inputs |= as_recorded(chosen)
    return chosen


def _list_of_crawl(run: Run, source: Crawl, path: str) -> str | None:
    crawl = _CRAWL_NAME.fullmatch(path)
    if not crawl or os.path.exists(storage.resolve(path, run.folder)):
        return None
    base = (source.base_url or COMMON_CRAWL).rstrip("/")
    return f"{base}/crawl-data/{crawl[1].upper()}/{(crawl[2] or 'warc').lower()}.paths.gz"


def _listed(run: Run, source: Crawl, file: InputFile, key: str) -> list[str]:
    """A list that lies on a mirror names files of that mirror, unless `base_url` says otherwise."""
    remote = not storage.is_local(file.path)
    mirror, found, _ = file.path.rpartition("/crawl-data/")
    base = storage.resolve(source.base_url or (mirror if found and remote else COMMON_CRAWL), run.folder)
    content = bytearray()
    try:
        for block in text_blocks(whole(file)):
            content += block
            if len(content) > MAX_LIST_BYTES:
                raise UsageError(f"{key}: {shown_path(file)} is over {MAX_LIST_BYTES >> 20} MiB. Split the list.")
    except DamagedStream as error:
        raise UsageError(f"{key}: {error}. Download the list again.") from error
    locations = []
    for number, line in enumerate(content.decode(errors="replace").splitlines(), 1):
        if not (entry := line.strip()) or entry.startswith("#"):
            continue
        if not _ENTRY.fullmatch(entry):
            raise UsageError(f"{key}: line {number} of {shown_path(file)} is not the path of a file: {entry[:60]!r}")
        # A stranger's list must not make the run read this machine's files or private buckets.
        absolute = is_http(entry) or (not remote and not storage.is_local(entry))
        locations.append(entry if absolute else f"{base}/{entry.lstrip('/')}")
    if not locations:
        raise UsageError(f"{key}: {shown_path(file)} lists no files")
    return locations
