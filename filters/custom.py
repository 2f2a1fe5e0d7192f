"""Users' own filter functions: what they are given, what they may answer, and how they are loaded."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from webtext.documents import SKIPPED
from webtext.errors import WebtextError
from webtext.filters.rejections import Rejections


class Document(NamedTuple):
    text: str
    url: str | None
    language: str | None  # None unless the language filter ran
    source: str


class Drop(NamedTuple):
    reason: str  # a short name for the rule; `dropped/` shows it as custom_<reason>
    detail: str = ""


Answer = bool | str | Drop  # keep it or not, keep it with this text, or drop it for this reason


@dataclass(frozen=True)
class UserFilter:
    name: str  # module:function
    function: Callable[[Document], Answer]
    source: str
    skip: tuple[str, ...]  # ids of documents that the function must not see
    announce: Callable[[str], object]  # hears what a crash or a hang would be due to

    def apply(self, documents: pa.Table) -> tuple[Rejections, pa.Array]:
        """Return the documents to drop, and the texts of all."""
        rejections: Rejections = {}
        texts = documents["text"].to_pylist()
        for row, about in enumerate(documents.select(["id", "url", "language"]).to_pylist()):
            name, url, language = about["id"].hex(), about["url"], about["language"]
            if name in self.skip:
                rejections[row] = SKIPPED
                continue
            self.announce(f"{name} ({url or self.source}, in {self.name})")
            match self._ask(Document(texts[row], url, language, self.source)):
                case str(text):
                    texts[row] = text.encode(errors="replace")
                case Drop(reason, detail):
                    rejections[row] = "custom_" + re.sub(r"\W+", "_", str(reason).lower()), str(detail) or self.name
        self.announce("")
        return rejections, pa.array(texts, pa.large_string())

    def _ask(self, document: Document) -> Answer:
        place = document.url or f"a document of {document.source}"
        try:
            answer: object = self.function(document)
        except Exception as error:
            raise WebtextError(f"the filter {self.name} raised {error!r} on {place}") from error
        if isinstance(answer, bool | np.bool_):
            return True if answer else Drop(self.name.partition(":")[2])
        if isinstance(answer, str | Drop):
            return answer
        raise WebtextError(
            f"the filter {self.name} returned {type(answer).__name__} for {place}. "
            "Return True, False, a new text or Drop(reason)."
        )


@contextmanager
def imported(name: str, folder: str | None, own_modules: Sequence[str]) -> Iterator[Callable[[Document], Answer]]:
    """Yield the function `module:function`, with `own_modules` and their submodules read afresh from `folder`.

    The process gets its modules back afterwards, since it may go on to another version of the same filter.
    """

    def take_out() -> dict[str, ModuleType]:
        return {each: sys.modules.pop(each) for each in list(sys.modules) if each.partition(".")[0] in own_modules}

    modules, path, without_bytecode = take_out(), sys.path, sys.dont_write_bytecode
    sys.path, sys.dont_write_bytecode = [folder, *path] if folder else path, True
    importlib.invalidate_caches()
    try:
        module, _, function = name.partition(":")
        yield getattr(importlib.import_module(module), function)
    finally:
        take_out()
        sys.modules.update(modules)
        sys.path, sys.dont_write_bytecode = path, without_bytecode
