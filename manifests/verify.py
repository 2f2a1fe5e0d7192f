"""Checks a corpus's files against its manifest and against each other."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from webtext import storage
from webtext.manifests.files import CorpusFiles, open_table
from webtext.manifests.schema import MANIFEST, Shard
from webtext.tokenize import formats

_OWN_FOLDERS = ("shards", "documents", "dropped")  # readers glob these, so a stranger in them gets read
_CHUNK_BYTES = 8 << 20


class Problem(msgspec.Struct, frozen=True):
    path: str
    problem: str


def verify(files: CorpusFiles) -> list[Problem]:
    checksums = files.manifest.checksums()
    shards = {shard.path for shard in files.manifest.shards}
    others = [path for path in checksums if path not in shards]
    checked = files.each(lambda path: _check_file(files, path, checksums[path]), others)
    problems = [problem for own in checked for problem in own]
    unsound = {problem.path for problem in problems}
    for own in files.each(lambda shard: _check_shard(files, shard, unsound), files.manifest.shards):
        problems += own
    problems += [Problem(path, "is not in the manifest") for path in _listed(files) if path not in checksums]
    return problems + [Problem(MANIFEST, problem) for problem in _check_counts(files, unsound)]


def _check_file(files: CorpusFiles, path: str, expected: str, scan: "_Scan | None" = None) -> list[Problem]:
    checksum = hashlib.sha256()
    try:
        with storage.open_read(files.location(path)) as file:
            for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                checksum.update(chunk)
                if scan:
                    scan.add_bytes(chunk)
    except FileNotFoundError:
        return [Problem(path, "is missing")]
    except OSError as error:
        return [Problem(path, f"cannot be read: {error}")]
    return [] if checksum.hexdigest() == expected else [Problem(path, "does not have the manifest's SHA-256 checksum")]


class _Scan:
    """Gathers what there is to check of a shard's content, in the pass that hashes it."""

    def __init__(self, files: CorpusFiles, shard: Shard, ends: NDArray[np.int64] | None) -> None:
        self._manifest, self._shard, self._ends = files.manifest, shard, ends
        self._header = formats.header(files.manifest.shard_format, shard.tokens, files.manifest.token_bytes)
        self._bytes = self._tokens = 0
        self._first: dict[str, str] = {}  # of each kind of problem

    def add_bytes(self, chunk: bytes) -> None:
        skipped, width = 0 if self._bytes else len(self._header), self._manifest.token_bytes
        if skipped and chunk[:skipped] != self._header:
            self._first["header"] = f"does not begin with the llm.c header of {self._shard.tokens:,} tokens"
        self._bytes += len(chunk)
        content = memoryview(chunk)[skipped:]
        self.add_tokens(np.frombuffer(content, f"<u{width}", len(content) // width))

    def add_tokens(self, tokens: NDArray[np.unsignedinteger]) -> None:
        tokenizer, start = self._manifest.tokenizer, self._tokens
        self._tokens += len(tokens)
        if tokens.max(initial=0) >= tokenizer.vocab_size:
            at = int(np.argmax(tokens >= tokenizer.vocab_size))
            beyond = f"has id {tokens[at]} at offset {start + at}, beyond the vocabulary of {tokenizer.vocab_size:,}"
            self._first.setdefault("range", beyond)
        if self._ends is not None:
            expected = self._ends[slice(*np.searchsorted(self._ends, [start, self._tokens]))]
            found = start + np.flatnonzero(tokens == tokenizer.end_of_text)
            if not np.array_equal(found, expected):
                at = np.setxor1d(found, expected)[0]
                self._first.setdefault("ends", f"disagrees with its trace about an end-of-text token at offset {at}")

    def problems(self) -> Iterator[str]:
        size = len(self._header) + self._shard.tokens * self._manifest.token_bytes
        if self._manifest.shard_format != "parquet" and self._bytes != size:
            yield f"has {self._bytes:,} bytes, and its {self._shard.tokens:,} tokens should take {size:,}"
        elif self._tokens != self._shard.tokens:
            yield f"has {self._tokens:,} tokens, and the manifest says {self._shard.tokens:,}"
        yield from self._first.values()


def _check_shard(files: CorpusFiles, shard: Shard, unsound: set[str]) -> list[Problem]:
    """A file that is known to be damaged is no witness against the others."""
    problems, ends = list[Problem](), None
    if shard.trace not in unsound:
        trace = files.stretches(shard, ["source", "start", "tokens", "position"])
        problems += _check_trace(files, shard, trace, unsound)
        starts, lengths, positions = (trace[name].to_numpy() for name in ("start", "tokens", "position"))
        # Formats that put the token last never split a document between shards.
        ends = starts[positions == 0] if files.layout.end_of_text_first else starts + lengths - 1
    scan, is_parquet = _Scan(files, shard, ends), files.manifest.shard_format == "parquet"
    damage = _check_file(files, shard.path, shard.sha256, None if is_parquet else scan)
    if damage and (is_parquet or not storage.exists(files.location(shard.path))):
        return problems + damage
    if is_parquet:
        with open_table(files.location(shard.path)) as table:
            for group in range(table.num_row_groups):
                ids = table.read_row_group(group, ["input_ids"], use_threads=False)["input_ids"]
                scan.add_tokens(np.asarray(pc.list_flatten(ids)).view(np.uint32))
    return problems + damage + [Problem(shard.path, problem) for problem in scan.problems()]


def _check_trace(files: CorpusFiles, shard: Shard, trace: pa.Table, unsound: set[str]) -> Iterator[Problem]:
    manifest, lengths = files.manifest, trace["tokens"].to_numpy()
    if not np.array_equal(np.append(trace["start"], shard.tokens), np.append(0, lengths.cumsum())):
        yield Problem(shard.trace, f"does not cover the {shard.tokens:,} tokens that the manifest gives its shard")
    if _sums(trace["source"], lengths) != shard.source_tokens:
        yield Problem(shard.trace, "disagrees with the manifest's source_tokens")
    contents = formats.index_contents(manifest.shard_format, lengths, manifest.token_bytes, "")
    # The second of datatrove's files is text about the tokenizer, for which the checksum must do.
    for path, content in zip(formats.index_paths(manifest.shard_format, shard.path)[:1], contents, strict=False):
        if path not in unsound and storage.read_bytes(files.location(path)) != content:
            yield Problem(path, "does not index the documents of its shard")


def _sums(keys: pa.ChunkedArray, values: NDArray[np.int64] | None = None) -> dict[str, int]:
    encoded = keys.combine_chunks().dictionary_encode()
    sums = np.bincount(encoded.indices.to_numpy(), values).astype(np.int64)
    return dict(zip(encoded.dictionary.to_pylist(), sums.tolist(), strict=True))


def _check_counts(files: CorpusFiles, unsound: set[str]) -> Iterator[str]:
    in_shards = {"train": Counter[str](), "val": Counter[str]()}
    for shard in files.manifest.shards:
        in_shards[shard.split].update(shard.source_tokens)
    for name, account in files.manifest.sources.items():
        unused = max(account.tokens - account.validation_tokens - account.train_tokens, 0)
        claims = [
            ("read", account.read, "its kept and dropped documents", account.documents + sum(account.dropped.values())),
            ("unused_tokens", account.unused_tokens, "its other counts", unused),
            ("train_tokens", account.train_tokens, "the shards", in_shards["train"][name]),
            ("validation_tokens", account.validation_tokens, "the shards", in_shards["val"][name]),
        ]
        if unsound.isdisjoint(paths := files.tables("documents", name)):
            found = _total(files.each(partial(_count_kept, files), paths))
            fields = "documents", "tokens", "validation_documents", "validation_tokens"
            claims += [(field, getattr(account, field), "documents/", found[field]) for field in fields]
        if unsound.isdisjoint(paths := files.tables("dropped", name)):
            found = _total(files.each(partial(_count_dropped, files), paths))
            reasons = account.dropped | found
            claims += [(f"dropped.{each}", account.dropped.get(each, 0), "dropped/", found[each]) for each in reasons]
        for field, claimed, witness, counted in claims:
            if claimed != counted:
                yield f"sources.{name}.{field} is {claimed:,}, but {counted:,} by {witness}"


def _total(counts: Iterable[dict[str, int]]) -> Counter[str]:
    return sum(map(Counter, counts), Counter[str]())


def _count_kept(files: CorpusFiles, path: str) -> dict[str, int]:
    with open_table(files.location(path)) as table:
        splits, tokens = table.read(["split", "tokens"], use_threads=False).columns
    lengths = tokens.to_numpy()
    held = lengths[np.asarray(pc.equal(splits, "val"))]
    return {
        "documents": len(lengths),
        "tokens": int(lengths.sum()),
        "validation_documents": len(held),
        "validation_tokens": int(held.sum()),
    }


def _count_dropped(files: CorpusFiles, path: str) -> dict[str, int]:
    with open_table(files.location(path)) as table:
        return _sums(table.read(["reason"], use_threads=False)["reason"])


def _listed(files: CorpusFiles) -> list[str]:
    """Return the files under the folders that belong to the corpus alone."""
    if files.path.startswith(("http://", "https://")):
        return []  # HTTP has no listings, so no reader can come upon a stray file either
    paths: list[str] = []
    for folder in _OWN_FOLDERS:
        location = files.location(folder)
        if storage.is_local(location):
            found = [os.path.join(parent, name) for parent, _, names in os.walk(location) for name in names]
        else:
            system, location = storage.filesystem(location)
            found = [path for path in system.find(location) if path.startswith(f"{location}/") and path[-1] != "/"]
        paths += [folder + path.removeprefix(location) for path in found]
    return sorted(paths)
