"""Decompressors for one gzip member, zstd frame or bzip2 or xz stream at a time."""

import bz2
import lzma
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol

from backports import zstd
from isal import igzip_lib

MAX_EXPANSION = 200  # far above real text, and below gzip's ceiling of about 1,000
FREE_EXPANSION_BYTES = 512 << 20
MAX_DICTIONARY_BYTES = 32 << 20

# bz2 raises a bare OSError, so these must never be caught around a read from a file.
CODEC_ERRORS: tuple[Any, ...] = (igzip_lib.IsalError, zstd.ZstdError, lzma.LZMAError, OSError)


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes | memoryview, max_length: int, /) -> bytes: ...


class Codec(NamedTuple):
    name: str
    magic: bytes
    start: Callable[[], Decompressor]


def zstd_codec(dictionary: bytes = b"", window_bits: int = 31) -> Codec:
    shared = zstd.ZstdDict(dictionary.ljust(8, b"\0"), is_raw=True).as_digested_dict if dictionary else None
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: window_bits}
    return Codec("zstd", ZSTD_MAGIC, partial(zstd.ZstdDecompressor, shared, options))


ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
GZIP = Codec("gzip", b"\x1f\x8b\x08", partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP))
BZIP2 = Codec("bzip2", b"BZh", bz2.BZ2Decompressor)
XZ = Codec("xz", b"\xfd7zXZ\0", lzma.LZMADecompressor)
ZSTD = zstd_codec()  # Reddit's dumps declare a 2 GiB window
DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"  # the skippable frame in which a .warc.zst carries its dictionary

_OPENINGS = {
    GZIP: re.compile(rb"\x1f\x8b"),
    BZIP2: re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),
    XZ: re.compile(XZ.magic),
    ZSTD: re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}


def codec_of(head: bytes) -> Codec | None:
    """Return the codec that a file's first ten bytes announce."""
    return next((codec for codec, opening in _OPENINGS.items() if opening.match(head)), None)


def dictionary_codec(dictionary: bytes) -> Codec:
    """Return the codec for the content of a DICTIONARY_FRAME, which may itself be compressed."""
    with suppress(*CODEC_ERRORS):  # the frames that need it are then reported as corrupt
        codec = zstd_codec(decompress_start(ZSTD, dictionary, MAX_DICTIONARY_BYTES) or dictionary)
        codec.start()  # which is when zstd first looks at the dictionary
        return codec
    return ZSTD


def decompress_start(codec: Codec, data: bytes, limit: int) -> bytes:
    """Return what the members in `data` hold, up to `limit` bytes. A cut-off one gives what it has."""
    pieces = []
    at, view = 0, memoryview(data)
    while limit > 0 and data.startswith(codec.magic, at):
        member, step = codec.start(), 1 << 10  # small at first, since a member's unused input is copied
        while limit > 0 and not member.eof and at < len(data):
            pieces.append(member.decompress(view[at : at + step], limit))
            at, step, limit = min(at + step, len(data)), step * 8, limit - len(pieces[-1])
        at -= len(member.unused_data)
    return b"".join(pieces)
