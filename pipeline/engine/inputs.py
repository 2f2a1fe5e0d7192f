"""Turns a recipe's paths (files, folders, globs and URLs) into files."""

import glob
import os
from collections.abc import Iterable, Iterator

from webtext import storage
from webtext.documents import without_credentials
from webtext.errors import UsageError, WebtextError
from webtext.manifests.schema import CORPUS_ENTRIES
from webtext.pipeline.sources.http import describe_url, is_http
from webtext.storage import InputFile


def find_files(pattern: str, folder: str, corpus: str, key: str) -> list[InputFile]:
    """Return the files at a path, leaving out whatever a run writes into `corpus`."""
    location = storage.resolve(pattern, folder)
    shown = without_credentials(location)
    try:
        if storage.is_local(location):
            corpus = os.path.realpath(corpus) if storage.is_local(corpus) else corpus
            files = [storage.describe(path) for path in _local_paths(pattern, folder, corpus)]
        elif is_http(location):
            files = [describe_url(location)]
        else:
            files = list(_remote_files(location))
    except WebtextError as error:
        raise UsageError(f"{key}: {error}") from error
    except OSError as error:
        raise UsageError(f"{key}: cannot read {error.filename or shown}: {error.strerror or error}") from error
    written = tuple(f"{corpus}/{entry}/" for entry in CORPUS_ENTRIES)
    inputs = [file for file in files if not f"{_target(file.path)}/".startswith(written)]
    if files and not inputs:
        raise UsageError(f"{key}: {shown} is part of the corpus being built. Choose another output folder.")
    if not inputs:
        raise UsageError(f"{key}: no file at {shown}. Relative paths start at {without_credentials(folder)}.")
    return inputs


def as_recorded(files: Iterable[InputFile]) -> dict[str, InputFile]:
    """Return files by path as the manifest lists them, without the credentials in their URLs."""
    recorded = (InputFile(without_credentials(file.path), file.size, file.fingerprint) for file in files)
    return {file.path: file for file in recorded}


def _target(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def _local_paths(pattern: str, folder: str, corpus: str) -> Iterator[str]:
    """A path that exists is taken literally, so that brackets in a name need no escaping."""
    literal = storage.resolve(pattern, folder)
    matches = (
        [literal]
        if os.path.exists(literal)
        else glob.glob(storage.resolve(pattern, glob.escape(folder)), recursive=True)
    )
    seen = {corpus} - {os.path.realpath(literal)}  # the output folder is entered only if it is named
    for match in matches:
        yield from _walk(match, seen)


def _walk(path: str, seen: set[str]) -> Iterator[str]:
    parent, name = os.path.split(path)
    if os.path.isdir(path):
        path = os.path.realpath(path)
        if path not in seen:  # links can form a loop
            seen.add(path)
            for entry in os.scandir(path):
                if entry.is_dir() and not _is_bookkeeping(entry.name) and not _is_corpus(entry.path):
                    yield from _walk(entry.path, seen)
                elif not entry.is_dir() and not _is_bookkeeping(entry.name):
                    yield _readable(entry.path)
    else:
        yield _readable(os.path.join(os.path.realpath(parent), name))


def _readable(path: str) -> str:
    if not os.path.isfile(path):
        raise OSError(None, "it is a pipe, a device or a broken link, not a regular file", path)
    if any("\udc80" <= character <= "\udcff" for character in ("" if path.isascii() else path)):
        raise OSError(None, "its name is not UTF-8. Rename it", path)
    if not os.access(path, os.R_OK):
        raise PermissionError(None, "permission denied", path)
    return path


def _remote_files(location: str) -> Iterator[InputFile]:
    system, path = storage.filesystem(location)
    matches = system.glob(path, detail=True) if glob.has_magic(path) and not system.exists(path) else None
    for name, info in (matches if matches is not None else {path: system.info(path)}).items():
        inside = {name: info} if info["type"] == "file" else system.find(name, detail=True)
        for child, child_info in inside.items():
            if not any(map(_is_bookkeeping, child.removeprefix(name).split("/"))) and not child.endswith("/"):
                yield storage.describe(system.unstrip_protocol(child), child_info)


def _is_bookkeeping(name: str) -> bool:
    return name.startswith(".") or name in {"_SUCCESS", "__MACOSX", "Thumbs.db", "desktop.ini"}


def _is_corpus(folder: str) -> bool:
    return os.path.exists(f"{folder}/work/webtext.lock")
