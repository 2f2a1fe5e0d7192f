"""A finished corpus, opened for reading. Each method imports what it needs, so that `inspect` stays quick."""

import hashlib
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from webtext import storage
from webtext.errors import UsageError, WebtextError
from webtext.manifests.answers import Fate, Origin, Record
from webtext.manifests.schema import MANIFEST, Manifest, read_manifest
from webtext.manifests.summary import inspection

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from webtext.manifests.files import CorpusFiles
    from webtext.manifests.verify import Problem
    from webtext.tokenize.encoders import Encoder


class Corpus:
    """A corpus in a folder or at an fsspec URL. Nothing here needs its `work/` folder.

    A shard is named by its path, its file name, or its number in `manifest.shards`. Offsets count tokens, from 0.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = storage.resolve(path).removesuffix(f"/{MANIFEST}")
        try:
            self.manifest: Manifest = read_manifest(self.path)
        except WebtextError:
            raise
        except Exception as error:  # each fsspec back end has errors of its own for a refusal or missing credentials
            raise WebtextError(f"{self.path} cannot be opened: {error}") from error

    def __repr__(self) -> str:
        return f"Corpus({self.path!r})"

    def inspect(self) -> dict[str, Any]:
        """Return the manifest's fields, with the compute-optimal model size, its FLOPs and the blend argument."""
        return inspection(self.manifest, self.path)

    def why(self, url_or_id: str) -> list[Fate]:
        """Return what became of each record with this id or URL. Other spellings count if the URL itself is absent."""
        from webtext.manifests.lookup import why

        return why(self._files, url_or_id)

    def trace(self, shard: str | int, offset: int) -> Origin:
        """Return the document that a token came from."""
        from webtext.manifests.lookup import trace

        return trace(self._files, self._files.shard(shard), int(offset), self.decode)

    def sample(
        self, count: int = 5, *, reason: str | None = None, source: str | None = None, seed: int = 0
    ) -> list[Record]:
        """Return random kept documents, or ones that were dropped for a reason. The same seed gives the same ones."""
        from webtext.manifests.sampling import sample

        return sample(self._files, count, reason, source, seed)

    def verify(self) -> list["Problem"]:
        """Read every file, and return what is wrong. An empty list means that all is well."""
        from webtext.manifests.verify import verify

        return verify(self._files)

    def tokens(self, shard: str | int, start: int = 0, end: int | None = None) -> "NDArray[np.int64]":
        """Return a shard's token ids, or a slice of them, whatever its format."""
        found = self._files.shard(shard)
        return self._files.tokens(found, *slice(start, end).indices(found.tokens)[:2])

    def stretches(self, shard: str | int) -> "pa.Table":
        """Return a row for each document in a shard: `id`, `source`, `start`, `tokens` and `position`."""
        return self._files.stretches(self._files.shard(shard))

    def decode(self, ids: Iterable[int]) -> str:
        """Return the text of some token ids, by the vocabulary that the corpus carries."""
        numbers, size = list(map(int, ids)), self.manifest.tokenizer.vocab_size
        if numbers and not 0 <= min(numbers) <= max(numbers) < size:
            raise UsageError(f"ids must be from 0 to {size - 1}, and these go from {min(numbers)} to {max(numbers)}")
        return self._encoder.decode(numbers)

    @cached_property
    def _files(self) -> "CorpusFiles":
        from webtext.manifests.files import CorpusFiles

        return CorpusFiles(self.path, self.manifest)

    @cached_property
    def _encoder(self) -> "Encoder":
        from webtext.tokenize.encoders import Vocabulary, make_encoder

        info = self.manifest.tokenizer
        content = storage.read_bytes(location := f"{self.path}/{info.file}")
        if hashlib.sha256(content).hexdigest() != info.sha256:
            raise WebtextError(f"{location} is damaged: it does not have the manifest's SHA-256 checksum")
        return make_encoder(
            Vocabulary(info.name, info.kind, info.file, info.vocab_size, info.end_of_text, info.sha256), content
        )
