"""Frees the stage results that the last finished run did not use."""

import os
import re

from webtext import storage
from webtext.errors import UsageError
from webtext.manifests.schema import read_manifest
from webtext.pipeline.engine.work import Work
from webtext.pipeline.output_folder import locked
from webtext.storage import InputFile

_USED = "used.txt"
_WITHOUT_MARKERS = ("bridge", "exchange", "jobs", "shared")
_RESULT = re.compile(r"([0-9a-f]{32})(\..*)?")


def record_used(work: Work, used: bytearray) -> None:
    storage.write_bytes(work.location(_USED), bytes(used))


def forget_used(work: Work) -> None:
    storage.remove(work.location(_USED))


def clean(corpus: str) -> tuple[int, int]:
    """Return the number of files removed from `work/`, and their bytes."""
    work = Work(storage.resolve(corpus))
    read_manifest(work.corpus)
    if not storage.exists(work.location("").rstrip("/")):
        return 0, 0
    with locked(work.corpus):
        try:
            used = set(storage.read_bytes(work.location(_USED)).decode().split())
        except FileNotFoundError:
            raise UsageError(f"{corpus} does not record what its recipe uses. Run the recipe again first.") from None
        unused = [file for stage in _folders(work.location("")) for file in _unused(work, stage, used)]
        for file in sorted(unused, key=lambda file: file.path.endswith(".done")):  # a kill leaves the folder ours
            storage.remove(file.path)
    return len(unused), sum(file.size for file in unused)


def _unused(work: Work, stage: str, used: set[str]) -> list[InputFile]:
    """A folder without markers is someone else's, whatever its files are called."""
    unused, ours = [], stage in _WITHOUT_MARKERS
    for name, file in storage.scan_folder(work.location(stage)):
        result = _RESULT.fullmatch(name)
        ours = ours or bool(result and result[2] == ".done")
        if storage.is_temporary(name) or (result and f"{stage}/{result[1]}" not in used):
            unused.append(file)
    return unused if ours else []


def _folders(location: str) -> list[str]:
    if storage.is_local(location):
        return [entry.name for entry in os.scandir(location) if entry.is_dir(follow_symlinks=False)]
    system, path = storage.filesystem(location)
    return [os.path.basename(info["name"]) for info in system.ls(path, detail=True) if info["type"] == "directory"]
