"""Keeps track of which files in the output folder are ours, since no other may be deleted or overwritten."""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

import msgspec

from webtext import storage
from webtext.errors import UsageError, WebtextError
from webtext.manifests.schema import CORPUS_ENTRIES, MANIFEST, PAGES, Manifest, read_manifest

_LEDGER = ".webtext.json"
_OPENING = b'{\n  "format_version"'  # of a manifest


class _Ledger(msgspec.Struct):
    """Written before the files that it lists, so that it still knows them after a kill has left no manifest."""

    paths: set[str] = set()
    pages: set[str] = set()  # checksums: a page that someone has edited is theirs


@contextmanager
def locked(corpus: str) -> Iterator[None]:
    """Keep other runs out of a local corpus. The system releases the lock when the process ends, however it ends."""
    if not storage.is_local(corpus):
        yield
        return
    try:
        os.makedirs(f"{corpus}/work", exist_ok=True)
        descriptor = os.open(f"{corpus}/work/webtext.lock", os.O_WRONLY | os.O_CREAT, 0o666)
    except OSError as error:
        raise UsageError(f"cannot write to {corpus}: {error.strerror}. Choose another output folder.") from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another run is building {corpus}. Wait for it, or choose another folder.") from None
        yield
    finally:
        os.close(descriptor)


class OutputFolder:
    def __init__(self, corpus: str) -> None:
        self._corpus = corpus
        self._ledger = _Ledger()
        with suppress(msgspec.DecodeError):
            self._ledger = msgspec.json.decode(self._read(_LEDGER) or b"{}", type=_Ledger)
        if not storage.exists(f"{corpus}/{MANIFEST}"):
            return
        try:
            checksums = read_manifest(corpus).checksums()
        except UsageError:
            raise
        except WebtextError:
            opening = (self._read(MANIFEST) or b"")[: len(_OPENING)]
            if not (self._ledger.paths and _OPENING.startswith(opening)):  # else it is ours, and only damaged
                raise self._in_the_way(MANIFEST) from None
        else:  # the ledger is hidden, so a copy of the corpus may lack it
            self._ledger.paths |= checksums.keys() - set(PAGES)
            self._ledger.pages |= {checksums[path] for path in PAGES if path in checksums}

    def claim(self, paths: Iterable[str]) -> None:
        """Make way for writing these files. From here on the corpus is unfinished."""
        new = set(paths) - self._ledger.paths
        if taken := sorted(new & set(self._listing(new))):
            raise self._in_the_way(taken[0])
        self._ledger.paths |= new
        self._save_ledger()
        storage.remove(f"{self._corpus}/{MANIFEST}")

    def finish(self, manifest: Manifest, pages: Mapping[str, bytes]) -> None:
        """Remove our files of earlier runs, then write the pages and the manifest, unless all is as it should be."""
        current, found = set(manifest.checksums()), {path: self._page_checksum(path) for path in pages}
        ours = [path for path in pages if found[path] in {None, *self._ledger.pages}]
        manifest.warnings += [
            f"{path} is not webtext's own, and was left as it is" for path in pages if path not in ours
        ]
        manifest.files |= {path: hashlib.sha256(pages[path]).hexdigest() for path in ours}
        content = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
        if self._read(MANIFEST) == content and all(found[path] == manifest.files[path] for path in ours):
            return
        self._ledger.pages |= {manifest.files[path] for path in ours}
        self._ledger.paths |= current
        self.claim(current)
        outdated = self._ledger.paths - current
        for path in self._listing(self._ledger.paths | {MANIFEST}):
            if path in outdated or storage.is_temporary(PurePosixPath(path).name):
                storage.remove(f"{self._corpus}/{path}")
                self._remove_empty_folders(path)
        for path in ours:
            storage.write_bytes(f"{self._corpus}/{path}", pages[path])
        self._ledger = _Ledger(current, {manifest.files[path] for path in ours})
        self._save_ledger()
        storage.write_bytes(f"{self._corpus}/{MANIFEST}", content)

    def _listing(self, paths: Iterable[str]) -> Iterator[str]:
        """Yield the files in the folders of these paths. A path that leaves the corpus is not one that we wrote."""
        for folder in {PurePosixPath(path).parent for path in paths}:
            if not folder.parts or (folder.parts[0] in CORPUS_ENTRIES and ".." not in folder.parts):
                location = "/".join([self._corpus, *folder.parts])
                yield from (str(folder / name) for name in storage.list_folder(location))

    def _remove_empty_folders(self, path: str) -> None:
        if storage.is_local(self._corpus):
            with suppress(OSError):
                for folder in PurePosixPath(path).parents[:-1]:
                    os.rmdir(f"{self._corpus}/{folder}")

    def _read(self, path: str) -> bytes | None:
        try:
            return storage.read_bytes(f"{self._corpus}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _page_checksum(self, path: str) -> str | None:
        content = self._read(path)
        return None if content is None else hashlib.sha256(content).hexdigest()

    def _save_ledger(self) -> None:
        storage.write_bytes(f"{self._corpus}/{_LEDGER}", msgspec.json.encode(self._ledger, order="sorted"))

    def _in_the_way(self, path: str) -> UsageError:
        return UsageError(
            f"{self._corpus}/{path} was not written by webtext. Move it, or choose another output folder."
        )
