"""Builds the recipe's domain blocklists into one file, for `filters.blocklist.Blocklist`."""

from collections.abc import Iterator

import msgspec
import numpy as np

from webtext.errors import UsageError
from webtext.filters.blocklist import hash_domains
from webtext.filters.blocklist_files import parse_line
from webtext.manifests.schema import Damage
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.sources.companions import data_files
from webtext.pipeline.sources.slices import whole
from webtext.pipeline.sources.streams import Chunk, line_chunks, numbered_lines, read_head
from webtext.storage import InputFile

STAGE = Stage(
    "blocklists",
    (
        "filters/blocklist*.py",
        "filters/hosts.py",
        "pipeline/sources/slices.py",
        "pipeline/sources/compression.py",
        "pipeline/sources/streams.py",
        "pipeline/stages/blocklists.py",
    ),
    unit="bytes",
)

_MAX_DAMAGE_ENTRIES = 100


class Built(msgspec.Struct):
    name: str
    damaged: list[Damage]


def check(run: Run) -> None:
    """Refuse a file that is no list of domains, judging by its start."""
    for file in data_files(run, run.recipe.blocklists, "blocklists"):
        head = read_head(file)
        if not head:
            raise UsageError(f"blocklists: {file.path} is empty. Download it again, or take it off the list.")
        damaged: list[Damage] = []
        domains = list(_domains(file, Chunk(0, head[: head.rfind(b"\n") + 1] or head), damaged))
        if len(damaged) > len(domains) or b"\0" in head:
            cause = "it is an archive or another binary file" if b"\0" in head else damaged[0].problem
            raise UsageError(f"blocklists: {file.path}: {cause}. Give one domain a line, or a hosts file.")


def prepare(run: Run) -> str | None:
    """Return the name in `work/` to open with `Blocklist(job.local_path(name))`, or None if there are no lists."""
    files = data_files(run, run.recipe.blocklists, "blocklists")
    if not files:
        return None
    [built] = run.execute(STAGE, [task(build, files)], [sum(file.size for file in files)])
    run.findings.damaged += [damage for damage in built.damaged if damage not in run.findings.damaged]
    return built.name


def build(job: Job, files: list[InputFile]) -> Built:
    content = bytearray()
    damaged: list[Damage] = []
    for file in files:
        for chunk in line_chunks(whole(file), job.progress):
            if isinstance(chunk, Damage):  # going on would let through the domains that are lost
                raise UsageError(f"blocklists: {file.path}: {chunk.problem}")
            content += hash_domains(_domains(file, chunk, damaged)).astype("<u8").tobytes()
            del damaged[_MAX_DAMAGE_ENTRIES:]
    np.frombuffer(content, "<u8").sort()
    with job.create("hashes") as output:
        output.write(content)
    return Built(job.name_of("hashes"), damaged)


def _domains(file: InputFile, chunk: Chunk, damaged: list[Damage]) -> Iterator[str]:
    for offset, line in numbered_lines(chunk):
        text = line.decode(errors="replace")
        try:
            yield from parse_line(text)
        except ValueError:
            damaged.append(Damage(file.path, offset, f"{text.strip()[:80]!r} is not a domain"))
