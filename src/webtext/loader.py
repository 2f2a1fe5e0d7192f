"""Batches for a trainer, from memory-mapped shards. It imports only NumPy and the standard library."""

import hashlib
import json
import math
import mmap
import os
import random
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from webtext.errors import UsageError, WebtextError, suggest
from webtext.tokenize.formats import LAYOUTS

IGNORED = -100  # the target that PyTorch's cross entropy skips
_FORMAT_VERSION = 1
_OPEN_SHARDS = 128  # each map holds a file descriptor

Batch = tuple[NDArray[np.int64], ...]


class Loader:
    """Yields `(inputs, targets)`, two int64 arrays of shape `(batch_size, seq_len)`.

    A split is cut into windows of `seq_len` inputs, and each step deals the next `batch_size * world_size` windows to
    the ranks. So the place in the data is one number, which holds at any batch size and world size.

    `loader[step]` is a batch too, which makes this a map-style dataset: `DataLoader(loader, batch_size=None)`.

    - `epochs`: passes over the split, one after another.
    - `shuffle`, `seed`: take windows from all over the split, not in order. It is always on for a training split whose
      sources are written apart.
    - `boundaries`: add a third array, each input's position in its document, counted from the window's start at most.
    - `pad`: fill up the last step, with targets of -100, rather than leave it out.
    """

    def __init__(
        self,
        corpus: str | os.PathLike[str],
        seq_len: int,
        batch_size: int,
        split: str = "train",
        rank: int = 0,
        world_size: int = 1,
        *,
        epochs: int = 1,
        shuffle: bool = False,
        seed: int = 0,
        boundaries: bool = False,
        pad: bool = False,
    ) -> None:
        counts = {"seq_len": seq_len, "batch_size": batch_size, "world_size": world_size, "epochs": epochs}
        for name, count in counts.items():
            if not isinstance(count, int | np.integer) or count < 1:
                raise UsageError(f"{name} must be a whole number above 0, not {count!r}")
        if rank not in range(world_size):
            raise UsageError(f"rank must be from 0 to {world_size - 1}, not {rank!r}")
        self.seq_len, self.batch_size, self.rank, self.world_size = map(int, (seq_len, batch_size, rank, world_size))
        self._tokens = tokens = _Tokens(os.path.expanduser(corpus).removeprefix("file://"), split)
        self.vocab_size, self.end_of_text = tokens.vocab_size, tokens.end_of_text
        self._seed = seed if shuffle or (tokens.sources_apart and split == "train") else None
        self._boundaries, self._pad = boundaries, pad
        self._step_windows = self.batch_size * self.world_size
        self._windows = self._count(tokens.size - 1, self.seq_len)
        self._end = self._windows * int(epochs)
        self._start = self._taken = 0
        self._indexed = mmap.mmap(-1, 1)  # a flag that forked workers share with the trainer's process
        if not len(self):
            raise UsageError(
                f"the {split} split of {corpus} has {tokens.size:,} tokens, and one step takes "
                f"{self._step_windows * self.seq_len + 1:,}. Lower seq_len or batch_size, or pass pad=True."
            )

    def __len__(self) -> int:
        """Return the number of batches from the restored place on, which is the same on every rank."""
        return self._count(max(self._end - self._start, 0), self._step_windows)

    def __iter__(self) -> Iterator[Batch]:
        """Begin at the restored place, or at the start once a loop has reached the end."""
        if 0 < self._taken == len(self):
            self._start = 0
        self._taken = self._indexed[0] = 0
        return self._batches()

    def __getitem__(self, step: int) -> Batch:
        self._indexed[0] = True
        return self._batch(range(len(self))[step])

    def state_dict(self, batches: int | None = None) -> dict[str, Any]:
        """Return the place after the last batch yielded, as plain values. All ranks have the same.

        Behind a DataLoader, which reads ahead, pass the number of `batches` that the loop has taken from it.
        """
        if batches is None and self._indexed[0]:
            raise UsageError("a DataLoader reads ahead, so say how many batches you took: state_dict(batches=N)")
        taken = self._taken if batches is None else int(batches)
        if not 0 <= taken <= len(self):
            raise UsageError(f"batches must be from 0 to {len(self):,}, counted from the restored place, not {taken:,}")
        left = max(self._end - self._start, 0)  # a padded last step takes fewer windows than the others
        return {"windows": self._start + min(taken * self._step_windows, left)} | self._order()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a saved place. The batch size, the world size and `epochs` may differ from what they were."""
        for name, value in self._order().items():
            if state.get(name) != value:
                raise UsageError(f"the saved state has {name} {state.get(name)!r}, and this loader has {value!r}")
        self._start = int(state["windows"])
        self._taken = self._indexed[0] = 0

    def __getstate__(self) -> dict[str, Any]:
        self._indexed[0] = True  # a spawned worker gets a copy, and cannot set our flag itself
        return vars(self) | {"_indexed": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _indexed=mmap.mmap(-1, 1))

    def _order(self) -> dict[str, Any]:
        """Return all that decides which window a place stands for."""
        return {
            "shards": self._tokens.fingerprint,
            "seq_len": self.seq_len,
            "windows_per_epoch": self._windows,
            "shuffle_seed": self._seed,
        }

    def _count(self, items: int, size: int) -> int:
        return -(-items // size) if self._pad else items // size

    def _batches(self) -> Iterator[Batch]:
        for step in range(len(self)):
            batch = self._batch(step)
            self._taken = step + 1
            yield batch

    def _batch(self, step: int) -> Batch:
        first, length = self._start + step * self._step_windows + self.rank * self.batch_size, self.seq_len
        shape, window = (self.batch_size, length), first % self._windows
        unbroken = first < self._end and (window + self.batch_size) * length < self._tokens.size
        if self._seed is None and unbroken:
            run = self._tokens.read(window * length, (window + self.batch_size) * length + 1)
            inputs, targets = run[:-1].astype(np.int64).reshape(shape), run[1:].astype(np.int64).reshape(shape)
        else:
            inputs, targets = np.empty(shape, np.int64), np.empty(shape, np.int64)
            for row, place in enumerate(range(first, first + self.batch_size)):
                start = self._window_at(place) * length
                run = self._tokens.read(start, start + length + 1)
                filled = len(run) - 1 if place < self._end else 0
                inputs[row, :filled], targets[row, :filled] = run[:filled], run[1 : filled + 1]
                if filled < length:
                    inputs[row, filled:], targets[row, filled:] = self.end_of_text, IGNORED
        return (inputs, targets, self._positions(inputs)) if self._boundaries else (inputs, targets)

    def _window_at(self, place: int) -> int:
        epoch, window = divmod(place, self._windows)
        if self._seed is None:
            return window
        offset, stride = _walk(self._windows, self._seed, epoch)
        return (offset + window * stride) % self._windows

    def _positions(self, inputs: NDArray[np.int64]) -> NDArray[np.int64]:
        begins = inputs == self.end_of_text
        if not self._tokens.end_of_text_first:
            begins = np.roll(begins, 1, axis=1)  # what wraps around lands on column 0, which begins anyway
        columns = np.arange(self.seq_len)
        return columns - np.maximum.accumulate(columns * begins, axis=1)


@lru_cache(16)
def _walk(windows: int, seed: int, epoch: int) -> tuple[int, int]:
    """Return a start and a stride that visit each window once.

    The documents are shuffled already, so this need only part neighbouring windows, and it takes no memory.
    """
    draw = random.Random(f"{seed}/{epoch}").random
    offset, stride = int(draw() * windows), int((0.25 + draw() / 2) * windows)
    while math.gcd(stride, windows) != 1:
        stride += 1
    return offset, stride


class _Tokens:
    """The shards of a split, as one sequence."""

    def __init__(self, corpus: str, split: str) -> None:
        manifest = _read_manifest(corpus)
        if split not in ("train", "val"):
            raise UsageError(f"there is no split {split!r}. {suggest(split, ('train', 'val'))}")
        if manifest["shard_format"] == "parquet":
            raise UsageError(f"{corpus} has Parquet shards, which cannot be mapped. Rerun with another shards.format.")
        shards = [shard for shard in manifest["shards"] if shard["split"] == split]
        if not shards:
            raise UsageError(f"{corpus} has no {split} split. Raise shards.validation in its recipe.")
        layout = LAYOUTS[manifest["shard_format"]]
        self.vocab_size: int = manifest["tokenizer"]["vocab_size"]
        self.end_of_text: int = manifest["tokenizer"]["end_of_text"]
        self.end_of_text_first = layout.end_of_text_first
        self.sources_apart = manifest["recipe"]["shards"]["per_source"] and len(manifest["sources"]) > 1
        self.fingerprint = hashlib.sha256("".join(shard["sha256"] for shard in shards).encode()).hexdigest()[:16]
        self._header_bytes, self._dtype = layout.header_bytes, np.dtype(f"<u{manifest['token_bytes']}")
        self._paths = [os.path.abspath(os.path.join(corpus, shard["path"])) for shard in shards]
        self._starts: list[int] = list(accumulate((shard["tokens"] for shard in shards), initial=0))
        self.size = self._starts[-1]
        self._stamps = [self._stamp(number) for number in range(len(shards))]
        self._maps: dict[int, NDArray[Any]] = {}

    def read(self, start: int, end: int) -> NDArray[Any]:
        """Return the tokens from `start` up to `end`, or up to the end of the split."""
        pieces = []
        while start < min(end, self.size):
            number = bisect_right(self._starts, start) - 1
            pieces.append(self._map(number)[start - self._starts[number] : end - self._starts[number]])
            start += len(pieces[-1])
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}

    def _stamp(self, number: int) -> int:
        """Check a shard's size, and return when it was written."""
        path, tokens = self._paths[number], self._starts[number + 1] - self._starts[number]
        try:
            status = os.stat(path)
        except FileNotFoundError:
            raise WebtextError(f"{path} is missing. `webtext verify` checks the whole corpus.") from None
        if status.st_size != (size := self._header_bytes + tokens * self._dtype.itemsize):
            raise WebtextError(f"{path} has {status.st_size:,} bytes, and the manifest says {size:,}")
        return status.st_mtime_ns

    def _map(self, number: int) -> NDArray[Any]:
        if number not in self._maps:
            if self._stamp(number) != self._stamps[number]:
                raise WebtextError(f"{self._paths[number]} has changed since the loader was made")
            if len(self._maps) == _OPEN_SHARDS:
                del self._maps[next(iter(self._maps))]
            with open(self._paths[number], "rb") as file:
                content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._maps[number] = np.frombuffer(content, self._dtype, offset=self._header_bytes)
        return self._maps[number]


def _read_manifest(corpus: str) -> dict[str, Any]:
    if "://" in corpus:
        raise UsageError("the Loader maps local files. Copy the corpus's manifest.json and shards/, or mount them.")
    path = os.path.join(corpus, "manifest.json")
    try:
        with open(path, "rb") as file:
            manifest: dict[str, Any] = json.load(file)
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{corpus} has no manifest.json. Is it the folder of a finished corpus?") from None
    except (ValueError, KeyError, TypeError) as error:
        raise WebtextError(f"{path} is damaged, or not a webtext manifest: {error!r}") from None
    if version > _FORMAT_VERSION:
        raise UsageError(f"{corpus} has format version {version}. Upgrade webtext to open it.")
    return manifest
