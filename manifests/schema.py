"""The manifest: what a corpus holds and where it came from."""

from collections import Counter

import msgspec

from webtext.manifests.findings import BenchmarkReport, QualityReport

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CORPUS_ENTRIES = (
    MANIFEST,
    "README.md",
    "report.html",
    "benchmarks",
    "documents",
    "dropped",
    "fetched",
    "models",
    "shards",
    "work",
)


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
