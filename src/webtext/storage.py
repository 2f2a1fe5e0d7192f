"""Files on a local disk or behind an fsspec URL. A location without `://` is a local path, taken literally."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import unquote

import msgspec

from webtext.errors import UsageError

_TEMPORARY = re.compile(r"\.webtext-[0-9a-f]{16}\.tmp")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcp", "gcs": "gcp"}


class InputFile(msgspec.Struct, frozen=True):
    """A file as it was when the run began. The fingerprint changes whenever the content may have."""

    path: str
    size: int
    fingerprint: str


def is_local(location: str) -> bool:
    return "://" not in location


def resolve(location: str | os.PathLike[str], folder: str = ".") -> str:
    """Return a URL or an absolute path. Relative paths start at `folder`."""
    location = os.fspath(location)
    location = unquote(location.removeprefix("file://")) if location.startswith("file://") else location
    location = os.path.expanduser(location)
    if not is_local(location):
        return location.rstrip("/")
    if is_local(folder) or os.path.isabs(location):
        return os.path.abspath(os.path.join(folder, location))
    return f"{folder}/{location}".rstrip("/")


def cache_path(name: str) -> str:
    """Return where this machine keeps a download for later runs."""
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "webtext", name)


def filesystem(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of a URL, and the path inside it."""
    import fsspec  # local runs save its import time

    try:
        # Other machines write here too, so a remembered listing would be out of date.
        return cast(tuple[Any, str], fsspec.url_to_fs(url, use_listings_cache=False))
    except (ImportError, ValueError) as error:
        scheme = url.partition("://")[0]
        fix = f"Install webtext with its `{_EXTRAS[scheme]}` extra." if scheme in _EXTRAS else error
        raise UsageError(f"cannot open {scheme}:// locations. {fix}") from error


def open_read(location: str) -> BinaryIO:
    """Open a file for buffered, seekable reading."""
    if is_local(location):
        return open(location, "rb")
    system, path = filesystem(location)
    return cast(BinaryIO, system.open(path, "rb", block_size=8 << 20))


@contextmanager
def open_write(location: str) -> Iterator[BinaryIO]:
    """Write a file that appears whole when the block ends, or not at all."""
    if not is_local(location):
        system, path = filesystem(location)
        upload = system.open(path, "wb", autocommit=False)
        try:
            with upload:
                yield upload
        except BaseException:
            with suppress(OSError):
                upload.discard()
            raise
        upload.commit()
        return
    temporary = Path(location).with_name(f".webtext-{secrets.token_hex(8)}.tmp")
    temporary.parent.mkdir(parents=True, exist_ok=True)
    try:
        with temporary.open("wb") as file:
            yield file
        temporary.replace(location)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def is_temporary(name: str) -> bool:
    """Tell whether a file name is one that a killed `open_write` leaves behind."""
    return _TEMPORARY.fullmatch(name) is not None


def read_bytes(location: str, start: int = 0, end: int | None = None) -> bytes:
    if not is_local(location):
        system, path = filesystem(location)
        return cast(bytes, system.cat_file(path, start=start or None, end=end))
    with open(location, "rb") as file:
        file.seek(start)
        return file.read(-1 if end is None else end - start)


def read_many(locations: Iterable[str]) -> Iterator[bytes]:
    """Read small files of one file system, a thousand at once if it is remote."""
    locations = iter(locations)
    while batch := list(islice(locations, 1000)):
        if is_local(batch[0]):
            yield from map(read_bytes, batch)
            continue
        for content in filesystem(batch[0])[0].cat_ranges(batch, None, None):
            if isinstance(content, Exception):
                raise content
            yield content


def write_bytes(location: str, content: bytes) -> None:
    with open_write(location) as file:
        file.write(content)


def exists(location: str) -> bool:
    if is_local(location):
        return os.path.lexists(location)
    system, path = filesystem(location)
    return bool(system.exists(path))


def remove(location: str) -> None:
    """Delete a file, if it is there."""
    with suppress(FileNotFoundError):
        if is_local(location):
            os.unlink(location)
        else:
            system, path = filesystem(location)
            system.rm_file(path)


def describe(location: str, info: dict[str, Any] | None = None) -> InputFile:
    """Return a file's size and fingerprint. `info` is its entry in an fsspec listing, if one is at hand."""
    if is_local(location):
        status = os.stat(location)
        return InputFile(location, status.st_size, f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}")
    if info is None:
        system, path = filesystem(location)
        info = system.info(path)
    stamp = next((info[key] for key in ("ETag", "etag", "mtime", "created") if info.get(key)), "")
    stamp = stamp.timestamp() if hasattr(stamp, "timestamp") else stamp  # a listing may give the time as a number
    return InputFile(location, info["size"], f"{info['size']}-{stamp}".replace('"', ""))


def list_folder(folder: str) -> dict[str, InputFile]:
    """Return the files directly inside a folder, by name. A missing folder is empty."""
    return dict(scan_folder(folder))


def scan_folder(folder: str, prefixes: Sequence[str] = ()) -> Iterator[tuple[str, InputFile]]:
    """Yield what `list_folder` returns. Given `prefixes` that cover all names, a bucket is listed piece by piece."""
    with suppress(FileNotFoundError):
        if is_local(folder):
            for entry in os.scandir(folder):
                with suppress(FileNotFoundError):  # another writer's temporary file can go at any moment
                    if entry.is_file():
                        yield entry.name, describe(entry.path)
            return
        system, path = filesystem(folder)
        if prefixes and folder.partition("://")[0] in _EXTRAS:
            infos = (info for prefix in prefixes for info in system.find(path, prefix=prefix, detail=True).values())
        else:
            infos = system.ls(path, detail=True)
        for info in infos:
            if info["type"] == "file":
                name = info["name"].rpartition("/")[2]
                yield name, describe(f"{folder}/{name}", info)
