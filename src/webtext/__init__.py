"""Builds language-model training corpora from crawls, Reddit links, books and Wikipedia."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from webtext.errors import UsageError, WebtextError

if TYPE_CHECKING:
    from webtext.corpus import Corpus
    from webtext.loader import Loader
    from webtext.pipeline.build import run

__all__ = ["Corpus", "Loader", "UsageError", "WebtextError", "run"]
__version__ = "0.1.0"

# Imported on first use, so that a trainer's Loader needs only NumPy and `--help` answers at once.
_HOMES = {"Corpus": "webtext.corpus", "Loader": "webtext.loader", "run": "webtext.pipeline.build"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'webtext' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
