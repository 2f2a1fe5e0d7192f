"""The recipe's sections on text that must stay out: benchmarks and Wikipedia."""

from typing import Annotated, ClassVar

from msgspec import Meta

from webtext.settings import NonNegative, Paths, Positive, Settings

GramWords = Annotated[int, Meta(ge=4, le=50)]


class Benchmark(Settings, frozen=True, kw_only=True):
    shorthand: ClassVar[str] = "paths"
    paths: Paths
    fields: tuple[str, ...] = ()  # none means every text field


class Decontamination(Settings, frozen=True, kw_only=True):
    """The defaults are GPT-3's (appendix C), apart from `min_words`."""

    report_only: bool = False
    ngram: GramWords = 13
    min_words: GramWords = 8  # a text shorter than an n-gram is matched whole from this length on
    window: NonNegative = 200  # characters cut on each side of a match
    min_piece: Positive = 200
    max_pieces: Positive = 10
    common_documents: Positive = 10  # an n-gram in more documents than this is a common phrase


class WikipediaText(Settings, frozen=True, kw_only=True):
    switchable: ClassVar[bool] = True
    shorthand: ClassVar[str] = "paths"
    paths: tuple[str, ...] = ()  # dumps or extracted articles to match against, which stay out of the corpus
    max_share: Annotated[float, Meta(ge=0, lt=1)] = 0.5  # of a document's words
