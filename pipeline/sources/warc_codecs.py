"""Decompressors for one gzip member, zstd frame or bzip2 or xz stream at a time."""

import bz2
import lzma
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

from backports import zstd
from isal import igzip_lib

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
