"""Turns text into token ids. Text that looks like a special token is ordinary text to every encoder."""

import base64
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

END_OF_TEXT = "<|endoftext|>"
GPT2_REPO = "openai-community/gpt2"
GPT2_PATTERN = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"""

# GPT-2's files spell each byte as a printable character.
_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_SPELLINGS = {byte: chr(byte) for byte in _PRINTABLE} | {byte: chr(256 + n) for n, byte in enumerate(_OTHERS)}

_LONGEST_SPACE = 500_000  # tiktoken overflows its stack on twice as many
_ENDLESS_SPACE = re.compile(rf"(?<!\s)\s{{{_LONGEST_SPACE},}}")
_LONGEST_PASSAGE = 1 << 20  # Hugging Face's tokenizers take over 100 bytes a character

Ids = NDArray[np.uint32]


class Vocabulary(msgspec.Struct, frozen=True):
    """What it takes to load a tokenizer and to describe it."""

    name: str
    kind: Literal["gpt2", "tiktoken", "huggingface"]  # of file: vocab.json, ranks in base64, or tokenizer.json
    file: str
    size: int
    end_of_text: int
    sha256: str
    pattern: str = GPT2_PATTERN

    @property
    def hub_name(self) -> str:
        """The name by which a trainer that uses Hugging Face's library would ask for it."""
        return GPT2_REPO if self.kind == "gpt2" else self.name


class Encoder(Protocol):
    def encode(self, text: str) -> Ids: ...

    def decode(self, ids: list[int]) -> str: ...


@lru_cache(1)
def load_encoder(vocabulary: Vocabulary, path: str) -> Encoder:
    return make_encoder(vocabulary, Path(path).read_bytes())


def make_encoder(vocabulary: Vocabulary, content: bytes) -> Encoder:
    if vocabulary.kind == "huggingface":
        return _HuggingFace(content)
    return _Tiktoken(vocabulary, _gpt2_ranks(content) if vocabulary.kind == "gpt2" else read_ranks(content))


def read_ranks(content: bytes) -> dict[bytes, int]:
    return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, content.splitlines())}


def write_ranks(ranks: dict[bytes, int]) -> bytes:
    return b"".join(
        b"%s %d\n" % (base64.b64encode(token), ranks[token]) for token in sorted(ranks, key=ranks.__getitem__)
    )


def _gpt2_ranks(content: bytes) -> dict[bytes, int]:
    unspell = {ord(character): byte for byte, character in BYTE_SPELLINGS.items()}
    spelt = msgspec.json.decode(content, type=dict[str, int])
    del spelt[END_OF_TEXT]
    return {token.translate(unspell).encode("latin-1"): rank for token, rank in spelt.items()}


class _Tiktoken:
    def __init__(self, vocabulary: Vocabulary, ranks: dict[bytes, int]) -> None:
        import tiktoken

        special = {END_OF_TEXT: vocabulary.end_of_text}
        self._encoding = tiktoken.Encoding(
            vocabulary.name, pat_str=vocabulary.pattern, mergeable_ranks=ranks, special_tokens=special
        )

    def encode(self, text: str) -> Ids:
        if len(text) < _LONGEST_SPACE:
            return self._encoding.encode_to_numpy(text, disallowed_special=())
        cuts = [cut for run in _ENDLESS_SPACE.finditer(text) for cut in range(*run.span(), _LONGEST_SPACE)[1:]]
        pieces = (text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True))
        return np.concatenate([self._encoding.encode_to_numpy(piece, disallowed_special=()) for piece in pieces])

    def decode(self, ids: list[int]) -> str:
        return self._encoding.decode(ids)


class _HuggingFace:
    def __init__(self, content: bytes) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_buffer(content)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True

    def encode(self, text: str) -> Ids:
        encodings = (self._tokenizer.encode_batch_fast([each], add_special_tokens=False) for each in _passages(text))
        return np.concatenate([np.array(encoding.ids, np.uint32) for (encoding,) in encodings])

    def decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False))


def _passages(text: str) -> Iterator[str]:
    """Cut a long text before a space, where byte-level tokenizers cut it anyway."""
    start = 0
    while len(text) - start > _LONGEST_PASSAGE:
        limit = start + _LONGEST_PASSAGE
        end = text.rfind(" ", start + 1, limit)
        yield text[start : (start := end if end > 0 else limit)]
    yield text[start:]
