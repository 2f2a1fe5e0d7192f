"""Cuts inputs into the work of single tasks, opens them, and names their records for the recipe's `skip` list."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, BinaryIO, cast

import msgspec
import xxhash

from webtext import storage
from webtext.documents import is_id, without_credentials
from webtext.errors import UsageError, WebtextError
from webtext.pipeline.sources.http import UNSEEN, HttpFile, is_http
from webtext.storage import InputFile

SLICE_BYTES = 16 << 20
MAX_SLICE_BYTES = 256 << 20
SMALL_FILE_BYTES = 4 << 20
MAX_UNGROUPED_FILES = 32
MAX_GROUP_FILES = 2000
_MIN_GROUP_BITS = 4
END_OF_FILE = 1 << 62


class Slice(msgspec.Struct, frozen=True):
    """The records of a file that begin at `start` or later, and before `end`."""

    file: InputFile
    start: int
    end: int
    aligned: bool = False  # a record is known to begin at `start`

    @property
    def size(self) -> int:
        return min(self.end, self.file.size) - self.start


def whole(file: InputFile) -> Slice:
    return Slice(file, 0, END_OF_FILE if file.fingerprint == UNSEEN else file.size)


def plan_slices(files: Sequence[InputFile], can_split: Callable[[InputFile], bool]) -> list[tuple[Slice, ...]]:
    """Return the slices of each task. `can_split` is asked only about files that are large enough."""
    small = {file for file in files if file.size < SMALL_FILE_BYTES and file.fingerprint != UNSEEN}
    if len(small) <= MAX_UNGROUPED_FILES:
        small = set()
    tasks: list[tuple[Slice, ...]] = [
        (piece,) for file in files if file not in small for piece in _cut(file, can_split)
    ]
    hashed = [(xxhash.xxh3_64_intdigest(file.path.encode(errors="replace")), file) for file in files if file in small]
    return tasks + list(_group(hashed, 0))


def _cut(file: InputFile, can_split: Callable[[InputFile], bool]) -> list[Slice]:
    count = round(file.size / min(max(SLICE_BYTES, file.size / 8), MAX_SLICE_BYTES))
    if count < 2 or not can_split(file):
        return [whole(file)]
    return [Slice(file, *edges) for edges in pairwise(file.size * number // count for number in range(count + 1))]


def _group(hashed: list[tuple[int, InputFile]], bit: int) -> Iterator[tuple[Slice, ...]]:
    """Halve by one hash bit after another, so that an added file changes only the group that it falls into."""
    fits = len(hashed) <= MAX_GROUP_FILES and sum(file.size for _, file in hashed) <= SLICE_BYTES
    if not fits or bit < _MIN_GROUP_BITS:
        for side in (0, 1):
            yield from _group([entry for entry in hashed if entry[0] >> bit & 1 == side], bit + 1)
    elif hashed:
        yield tuple(whole(file) for _, file in hashed)


def open_input(file: InputFile) -> BinaryIO:
    """Open an input's raw bytes. A short transfer, or a file that changes during the run, raises WebtextError."""
    return cast(BinaryIO, io.BufferedReader(HttpFile(file) if is_http(file.path) else _Unchanged(file), 1 << 16))


class _Unchanged(io.RawIOBase):
    def __init__(self, file: InputFile) -> None:
        self._stream: Any = None
        self._file = storage.describe(file.path) if file.fingerprint == UNSEEN else file
        self._stream = storage.open_read(file.path)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._stream.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        count = int(self._stream.readinto(buffer))
        if not count and (position := self._stream.tell()) < self._file.size:
            raise WebtextError(f"{shown_path(self._file)} ended after {position:,} of its {self._file.size:,} bytes")
        return count

    def close(self) -> None:
        stream, self._stream = self._stream, None
        super().close()
        if stream is not None:
            stream.close()
            if storage.describe(self._file.path) != self._file:
                raise WebtextError(f"{shown_path(self._file)} changed during the run. Run again once it is complete.")


def shown_path(file: InputFile) -> str:
    return without_credentials(file.path)


def record_name(file: InputFile, offset: int) -> str:
    """Name a record for `job.progress`, as the `skip` list spells it."""
    return f"{shown_path(file)}@{offset}"


def skips_for(slices: Iterable[Slice], skip: Sequence[str]) -> tuple[str, ...]:
    """Return the entries of `skip` that concern a task, so that the other tasks' results stay valid."""
    paths = {shown_path(piece.file) for piece in slices} if skip else set()
    return tuple(sorted({entry for entry in skip if entry.rpartition("@")[0] in paths}))


def check_skips(skip: Sequence[str], inputs: Iterable[InputFile]) -> None:
    """Refuse an entry of `skip` that names no record of any input."""
    paths = set(map(shown_path, inputs)) if skip else set()
    for entry in skip:
        path, _, offset = entry.rpartition("@")
        if not is_id(entry) and (path not in paths or not offset.isdecimal()):
            raise UsageError(f"skip: {entry} matches no input. Copy it from the failed run's message.")
