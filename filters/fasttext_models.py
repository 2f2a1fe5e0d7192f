"""Checks, loads and applies fastText classifiers."""

import re
import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from webtext import storage
from webtext.storage import InputFile

LABEL_PREFIX = "__label__"
END_OF_LINE = "</s>"

MAGIC = struct.pack("<i", 793712314)
_SUPERVISED = 3
_HEADER = struct.Struct("<8x i 24x i 28x i i 16x")  # dimensions, kind of model, words, labels
_ENTRY = rb"([^\0]*+)\0.{9}"  # of the dictionary: a word or label, its count and its type


def read_labels(file: InputFile) -> list[str]:
    """Return a classifier's labels, without their prefix and without loading it. Raise ValueError for any other file.

    fastText itself takes a cut-off file for a whole one, or reads on past its end until memory runs out.
    """
    with storage.open_read(file.path) as stream:
        header = stream.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(MAGIC):
            raise ValueError("is not a fastText model (.bin or .ftz)")
        dimensions, kind, words, labels = _HEADER.unpack(header)
        if kind != _SUPERVISED:
            raise ValueError("holds word vectors, not a classifier")
        if _ends_properly(stream, file.size, dimensions, labels):
            stream.seek(_HEADER.size)
            pattern = re.compile(b"(?s)(?:%b){%d}+(?P<labels>(?:%b){%d}+)" % (_ENTRY, words, _ENTRY, labels))
            dictionary = b""
            while more := stream.read(len(dictionary) + (1 << 20)):
                dictionary += more
                if found := pattern.match(dictionary):
                    names = re.findall(_ENTRY, found["labels"], re.DOTALL)
                    return [name.decode(errors="replace").removeprefix(LABEL_PREFIX) for name in names]
    raise ValueError("is cut off or damaged. Download it again")


def _ends_properly(stream: BinaryIO, size: int, dimensions: int, labels: int) -> bool:
    """The file ends with the output matrix or, if that is quantized, a code book. Each follows its own shape."""
    endings = [
        (struct.pack("<2q", labels, dimensions), 4 * labels * dimensions),
        (struct.pack("<i", dimensions), 1024 * dimensions),
        (struct.pack("<4i", 1, 1, 1, 1), 1024),
    ]
    for shape, length in endings:
        if 0 < size - length - 16 < size:
            stream.seek(size - length - 16)
            if stream.read(len(shape)) == shape:
                return True
    return False


@lru_cache(maxsize=2)  # a language model and a quality model; either may take gigabytes
def load(path: str) -> Any:
    """Load a model once a process. Files in `work/` are named by their content's fingerprint, so none goes stale."""
    import fasttext

    return fasttext.load_model(path)


def flatten(text: str) -> str:
    """Make a text one line. fastText refuses line breaks, and stops reading at a literal end-of-line token."""
    return text.replace("\n", " ").replace(END_OF_LINE, " ")


def predict(path: str, texts: Iterable[str]) -> tuple[list[str], NDArray[np.float32]]:
    """Return each text's likeliest label, without its prefix, and that label's probability."""
    best = [next(iter(labels.items()), ("", 0.0)) for labels in _predict(path, texts, 1)]
    return [label for label, _ in best], np.array([chance for _, chance in best], np.float32)


def probabilities(path: str, texts: Iterable[str], label: str) -> NDArray[np.float32]:
    """Return the probability of one label, given without its prefix, for each text."""
    return np.array([labels.get(label, 0.0) for labels in _predict(path, texts, -1)], np.float32)


def _predict(path: str, texts: Iterable[str], count: int) -> Iterable[dict[str, float]]:
    model = load(path)
    for text in texts:
        labels, chances = model.predict(flatten(text), count, on_unicode_error="replace")
        # fastText adds 1e-5 to every probability.
        yield {name.removeprefix(LABEL_PREFIX): min(chance, 1.0) for name, chance in zip(labels, chances, strict=True)}
