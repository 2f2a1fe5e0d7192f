"""The recipe: everything that decides what a corpus holds."""

import re
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from webtext.filters.minhash import DEFAULT_THRESHOLD
from webtext.filters.overlap_settings import Benchmark, Decontamination, WikipediaText
from webtext.pipeline.fetch.settings import Fetch, Reddit, Urls
from webtext.pipeline.sources.settings import Books, Crawl, Documents, Wikipedia
from webtext.settings import Settings
from webtext.tokenize.settings import Shards, Tokenizer

AnySource = Crawl | Documents | Books | Wikipedia | Reddit | Urls

_NAME = re.compile(r"\w[\w.-]{0,63}")  # names become parts of file names


class Dedup(Settings, frozen=True, kw_only=True):
    switchable: ClassVar[bool] = True
    threshold: Annotated[float, Meta(ge=0.3, le=1)] = DEFAULT_THRESHOLD
    against: tuple[str, ...] = ()


class Recipe(Settings, frozen=True, kw_only=True):
    sources: Annotated[dict[str, AnySource], Meta(min_length=1, max_length=1000)]
    output: str = "corpus"
    seed: int = 0
    language: Annotated[tuple[str, ...], Meta(min_length=1)] = ("en",)
    extractor: Literal["fast", "trafilatura"] = "fast"
    fetch: Fetch = Fetch()
    blocklists: tuple[str, ...] = ()
    wikipedia_text: WikipediaText | None = WikipediaText()
    dedup: Dedup | None = Dedup()
    benchmarks: dict[str, Benchmark] = {}
    decontamination: Decontamination = Decontamination()
    tokenizer: Tokenizer = Tokenizer()
    shards: Shards = Shards()
    skip: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for section, names in (("sources", self.sources), ("benchmarks", self.benchmarks)):
            for name in names:
                if not _NAME.fullmatch(name):
                    raise ValueError(f"{section}: rename {name!r}, using up to 64 letters, digits, '_', '-' and '.'")
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{section}: two names differ only in case, which some disks cannot tell apart")
        weights = {name: source.weight for name, source in self.sources.items()}
        unweighted = [name for name, weight in weights.items() if weight is None]
        if 0 < len(unweighted) < len(weights):
            raise ValueError(f"sources.{unweighted[0]} has no weight. Give every source a weight, or none.")
        if not unweighted and not any(weights.values()):
            raise ValueError("sources: every weight is 0. Give at least one source a weight above 0.")
