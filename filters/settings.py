"""The filters' sections of the recipe.

A limit's name says which way it works, and a value equal to the limit passes. See `rejections.enforce`.
"""

from typing import Annotated, ClassVar

from msgspec import Meta

from webtext.filters.personal_data import EMAIL, IP_ADDRESS
from webtext.settings import NonNegative, Settings, Share

Ratio = Annotated[float, Meta(ge=0)]


class Filter(Settings, frozen=True, kw_only=True):
    switchable: ClassVar[bool] = True


class OptOut(Filter, frozen=True, kw_only=True):
    noindex: bool = False  # it speaks to search engines, so by default it is no refusal


class Language(Filter, frozen=True, kw_only=True):
    model: str | None = None  # a fastText model to use instead of CLD2
    min_score: Share | None = None  # the default depends on the detector


class Gopher(Filter, frozen=True, kw_only=True):
    min_words: NonNegative = 50
    max_words: NonNegative = 100_000
    min_mean_word_length: Ratio = 3
    max_mean_word_length: Ratio = 10
    max_hashes_per_word: Ratio = 0.1
    max_ellipses_per_word: Ratio = 0.1
    max_bullet_lines: Share = 0.9
    max_ellipsis_lines: Share = 0.3
    min_alphabetic_words: Share = 0.8
    min_stop_words: Annotated[int, Meta(ge=0, le=8)] = 2
    max_duplicate_paragraphs: Share = 0.3
    max_duplicate_paragraph_characters: Share = 0.2
    max_duplicate_lines: Share = 0.3
    max_duplicate_line_characters: Share = 0.2
    max_top_2gram: Share = 0.2
    max_top_3gram: Share = 0.18
    max_top_4gram: Share = 0.16
    max_repeated_5grams: Share = 0.15
    max_repeated_6grams: Share = 0.14
    max_repeated_7grams: Share = 0.13
    max_repeated_8grams: Share = 0.12
    max_repeated_9grams: Share = 0.11
    max_repeated_10grams: Share = 0.1

    def __post_init__(self) -> None:
        for measure in ("words", "mean_word_length"):
            if getattr(self, f"min_{measure}") > getattr(self, f"max_{measure}"):
                raise ValueError(f"min_{measure} is above max_{measure}, so nothing could pass")


class C4(Filter, frozen=True, kw_only=True):
    min_line_words: NonNegative = 3
    max_word_length: NonNegative = 1000
    require_end_punctuation: bool = False
    remove_citations: bool = True
    remove_lines_with: tuple[str, ...] = (
        "javascript",
        "terms of use",
        "privacy policy",
        "cookie policy",
        "uses cookies",
        "use of cookies",
        "use cookies",
    )
    drop_lorem_ipsum: bool = True
    drop_curly_bracket: bool = True
    min_sentences: NonNegative = 5


class FineWeb(Filter, frozen=True, kw_only=True):
    min_punctuated_lines: Share = 0.12
    max_short_lines: Share = 0.67
    short_line_length: NonNegative = 30
    max_duplicate_line_characters: Share = 0.1
    max_newlines_per_word: Ratio = 0.3


class Custom(Settings, frozen=True, kw_only=True):
    shorthand: ClassVar[str] = "function"
    function: str
    files: tuple[str, ...] = ()  # that the function reads

    def __post_init__(self) -> None:
        module, _, name = self.function.partition(":")
        if module.endswith(".py") or not all(part.isidentifier() for part in [*module.split("."), name]):
            raise ValueError(f"write {self.function!r} as module:function, such as my_filters:keep for my_filters.py")


class PersonalData(Filter, frozen=True, kw_only=True):
    email: str = EMAIL
    ip_address: str = IP_ADDRESS


class Filters(Settings, frozen=True, kw_only=True):
    """The filters of one source, in the order in which they apply. One that is None is off."""

    opt_out: OptOut | None = None
    wikipedia: Filter | None = None
    language: Language | None = None
    gopher: Gopher | None = None
    c4: C4 | None = None
    fineweb: FineWeb | None = None
    custom: tuple[Custom, ...] = ()
    personal_data: PersonalData | None = None

    @property
    def has_heuristics(self) -> bool:
        return bool(self.gopher or self.c4 or self.fineweb)
