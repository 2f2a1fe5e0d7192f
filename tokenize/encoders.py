"""Turns text into token ids. Text that looks like a special token is ordinary text to every encoder."""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Literal, Protocol

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from webtext.documents import utf8_of

END_OF_TEXT = "<|endoftext|>"
GPT2_REPO = "openai-community/gpt2"
GPT2_PATTERN = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"""

# GPT-2's files spell each byte as a printable character.
_PRINTABLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
BYTE_SPELLINGS = {byte: chr(byte) for byte in _PRINTABLE} | {byte: chr(256 + n) for n, byte in enumerate(_OTHERS)}

_SEPARATOR = "x x"  # no word holds a space after a letter
_WINDOW_BYTES = 8 << 20  # a larger one has fewer new words, and takes more memory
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
    def encode(self, texts: pa.Array) -> Ids:
        """Return the ids of all texts, with the end-of-text token after each."""

    def decode(self, ids: list[int]) -> str: ...


@lru_cache(1)
def load_encoder(vocabulary: Vocabulary, path: str) -> Encoder:
    return make_encoder(vocabulary, Path(path).read_bytes())


def make_encoder(vocabulary: Vocabulary, content: bytes) -> Encoder:
    if vocabulary.kind == "huggingface":
        return _HuggingFace(vocabulary, content)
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

        self._end = vocabulary.end_of_text
        self._by_word = vocabulary.pattern == GPT2_PATTERN
        self._separator = vocabulary.size  # an id that no text has
        special = {END_OF_TEXT: self._end, _SEPARATOR: self._separator}
        self._encoding = tiktoken.Encoding(
            vocabulary.name, pat_str=vocabulary.pattern, mergeable_ranks=ranks, special_tokens=special
        )

    def encode(self, texts: pa.Array) -> Ids:
        if self._by_word:
            return self._encode_by_word(texts)
        return _joined((self._encode(text, set()) for text in texts.to_pylist()), self._end)

    def _encode_by_word(self, texts: pa.Array) -> Ids:
        """Encode each distinct word once, which is several times faster and gives the same ids."""
        data, offsets = utf8_of(texts)
        data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
        cuts = _word_edges(data, offsets)
        ends = np.searchsorted(cuts, offsets[1:])  # of documents, in words
        words = pa.StringArray.from_buffers(len(cuts) - 1, pa.py_buffer(cuts), pa.py_buffer(data))
        starts = np.unique(np.searchsorted(cuts, np.arange(0, len(data), _WINDOW_BYTES), side="right") - 1).tolist()
        pieces = []
        for start, end in pairwise([0, *starts[1:], len(words)]):
            inside = ends[(ends <= end) & ((ends > start) | (start == 0))]
            pieces.append(self._encode_words(words[start:end], inside - start))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _encode_words(self, words: pa.Array, document_ends: NDArray[np.intp]) -> Ids:
        known = words.dictionary_encode()
        count = len(known.dictionary)
        joined = pc.binary_join(pa.ListArray.from_arrays([0, count], known.dictionary), _SEPARATOR)[0].as_py()
        ids = self._encode(joined + _SEPARATOR * bool(count), {_SEPARATOR})
        between = ids == self._separator
        # Each word's ids as one binary value, and the end of text as one more, so that Arrow can gather them.
        ends = np.flatnonzero(between) - np.arange(count)
        ids = np.append(ids[~between], np.uint32(self._end))
        bounds = np.concatenate([[0], ends, [len(ids)]]).astype(np.int32) * np.int32(ids.itemsize)
        spellings = pa.Array.from_buffers(pa.binary(), count + 1, [None, pa.py_buffer(bounds), pa.py_buffer(ids)])
        gathered = spellings.take(np.insert(known.indices.to_numpy(), document_ends, count))
        return np.frombuffer(gathered.buffers()[2], np.uint32, gathered.total_values_length // ids.itemsize)

    def _encode(self, text: str, special: set[str]) -> Ids:
        runs = _ENDLESS_SPACE.finditer(text) if _may_have_endless_space(text) else ()
        cuts = [cut for run in runs for cut in range(*run.span(), _LONGEST_SPACE)[1:]]
        pieces = (text[start:end] for start, end in pairwise([0, *cuts, len(text)]))
        encode = partial(self._encoding.encode_to_numpy, allowed_special=special, disallowed_special=())
        return np.concatenate(list(map(encode, pieces)))

    def decode(self, ids: list[int]) -> str:
        return self._encoding.decode(ids)


def _word_edges(data: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.int32]:
    """Cut between documents, and before white space that follows anything else: GPT-2's pattern never joins the two."""
    edges = np.zeros(len(data) + 1, bool)
    for start in range(1, len(data), _WINDOW_BYTES):
        following = data[start : start + _WINDOW_BYTES]
        last = data[start - 1 :][: len(following)]
        earlier = np.append(data[max(start - 2, 0)], last[:-1])
        # Every Unicode space has one of these as its last byte but one.
        no_space = (last > 127) & (earlier != 0xC2) & (earlier != 0x9A) & (earlier | 1 != 0x81)
        no_space |= (last > 32) & (last < 127)
        edges[start : start + len(last)] = no_space & ((following == ord(" ")) | (following == ord("\n")))
    edges[offsets] = True
    return np.flatnonzero(edges).astype(np.int32)


def _may_have_endless_space(text: str) -> bool:
    step = _LONGEST_SPACE // 2
    return any(text[start : start + step].isspace() for start in range(0, len(text) - step, step))


def _joined(documents: Iterable[Ids], end_of_text: int) -> Ids:
    end = np.array([end_of_text], np.uint32)
    return np.concatenate([end[:0], *(piece for ids in documents for piece in (ids, end))])


class _HuggingFace:
    def __init__(self, vocabulary: Vocabulary, content: bytes) -> None:
        from tokenizers import Tokenizer

        self._end = vocabulary.end_of_text
        self._tokenizer = Tokenizer.from_buffer(content)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True

    def encode(self, texts: pa.Array) -> Ids:
        return _joined(map(self._encode, texts.to_pylist()), self._end)

    def _encode(self, text: str) -> Ids:
        encodings = (self._tokenizer.encode_batch_fast([each], add_special_tokens=False) for each in _passages(text))
        ids = np.concatenate([np.array(encoding.ids, np.uint32) for (encoding,) in encodings])
        spelling = self._tokenizer.id_to_token(self._end) or ""
        if self._end not in ids or len(spelling) < 2 or spelling not in text:
            return ids
        # A Unigram model finds its special tokens in ordinary text, unless the text is cut inside them.
        cuts = [match.start() + 1 for match in re.finditer(re.escape(spelling), text)]
        return np.concatenate([self._encode(text[start:end]) for start, end in pairwise([0, *cuts, len(text)])])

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
