"""The recipe's sections on text that must stay out: benchmarks and Wikipedia."""

from typing import ClassVar

from webtext.settings import Paths, Settings


class Benchmark(Settings, frozen=True, kw_only=True):
    shorthand: ClassVar[str] = "paths"
    paths: Paths


class Decontamination(Settings, frozen=True, kw_only=True):
    report_only: bool = False


class WikipediaText(Settings, frozen=True, kw_only=True):
    switchable: ClassVar[bool] = True
    shorthand: ClassVar[str] = "paths"
    paths: tuple[str, ...] = ()
