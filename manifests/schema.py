"""The manifest: what a corpus holds and where it came from."""

from collections import Counter
from typing import Any, Literal

import msgspec

from webtext import storage
from webtext.errors import UsageError, WebtextError
from webtext.manifests.findings import BenchmarkReport, QualityReport
from webtext.storage import InputFile
from webtext.tokenize.settings import Format, Split

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
PAGES = ("README.md", "report.html")
CORPUS_ENTRIES = (MANIFEST, *PAGES, "benchmarks", "documents", "dropped", "fetched", "models", "shards", "work")


class Damage(msgspec.Struct, frozen=True, order=True):
    path: str
    offset: int
    problem: str


class Findings(msgspec.Struct):
    """What stages have to tell, beyond the documents themselves."""

    damaged: list[Damage] = []
    counts: dict[str, dict[str, int]] = {}  # by source: records, posts or links by fate
    warnings: list[str] = []
    quality: dict[str, QualityReport] = {}  # by source
    benchmarks: dict[str, BenchmarkReport] = {}
    attachments: dict[str, str] = {}  # a path under models/ or benchmarks/, and the file in work/ to publish there

    def add(self, other: "Findings") -> None:
        self.damaged += other.damaged
        self.warnings += other.warnings
        self.quality |= other.quality
        self.benchmarks |= other.benchmarks
        self.attachments |= other.attachments
        for source, counts in other.counts.items():
            self.counts[source] = dict(Counter(self.counts.get(source, {})) + Counter(counts))


class TokenizerInfo(msgspec.Struct):
    name: str
    vocab_size: int
    end_of_text: int
    sha256: str  # of the vocabulary file
    file: str  # its path in the corpus
    kind: Literal["gpt2", "tiktoken", "huggingface"]


class SourceAccount(msgspec.Struct):
    """Token counts include each document's end-of-text token."""

    kind: str
    read: int
    dropped: dict[str, int]  # by reason
    documents: int
    tokens: int
    validation_documents: int
    validation_tokens: int
    weight: float = 0
    train_tokens: int = 0  # repeats included
    unused_tokens: int = 0
    epochs: float = 0
    counts: dict[str, int] = {}
    quality: QualityReport | None = None


class Shard(msgspec.Struct):
    path: str
    split: Split
    tokens: int
    sha256: str
    source_tokens: dict[str, int]
    trace: str  # the path of its table of TRACE
    companions: dict[str, str]  # SHA-256 by path, of that table and of the format's own index files


class Manifest(msgspec.Struct):
    format_version: int
    webtext_version: str
    recipe: dict[str, Any]
    inputs: list[InputFile]
    tokenizer: TokenizerInfo
    shard_format: Format
    token_bytes: int
    sources: dict[str, SourceAccount]
    shards: list[Shard]  # in reading order
    damaged: list[Damage]
    benchmarks: dict[str, BenchmarkReport]
    warnings: list[str]
    files: dict[str, str]  # SHA-256 by path, of every file outside shards/ that belongs to the corpus

    def checksums(self) -> dict[str, str]:
        """Return the SHA-256 of each of the corpus's files, by path."""
        shards = {shard.path: shard.sha256 for shard in self.shards}
        return shards | {path: sha for shard in self.shards for path, sha in shard.companions.items()} | self.files


def read_manifest(corpus: str) -> Manifest:
    location = f"{corpus}/{MANIFEST}"
    try:
        content = storage.read_bytes(location)
        version = msgspec.json.decode(content, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise UsageError(f"{corpus} has format version {version}. Upgrade webtext to open it.")
        return msgspec.json.decode(content, type=Manifest)
    except (FileNotFoundError, NotADirectoryError):
        unfinished = storage.exists(f"{corpus}/work")
        fix = "Its run is unfinished: repeat the command that began it." if unfinished else "Is it a corpus's folder?"
        raise UsageError(f"{corpus} has no {MANIFEST}. {fix}") from None
    except msgspec.DecodeError as error:
        raise WebtextError(f"{location} is damaged, or not a webtext manifest: {error}") from None


class _Versioned(msgspec.Struct):
    format_version: int
