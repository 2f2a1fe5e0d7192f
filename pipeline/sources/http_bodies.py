"""Undoes the chunking and compression of a stored HTTP body. Headers often misdescribe it, so its bytes decide."""

import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from contextlib import suppress

import brotli

from webtext.pipeline.sources.compression import CODEC_ERRORS, GZIP, ZSTD_MAGIC, decompress_start, zstd_codec

MAX_LAYERS = 3
_ZSTD_WINDOW_BITS = 27  # RFC 9659 allows 8 MiB
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]{0,1000})?\r?\n")
_CHUNK_END = re.compile(rb"\r?\n|\r?\Z")
_CONTROLS = bytes({*range(1, 32)} - {*b"\t\n\f\r\x1b"})


class CorruptBody(Exception):
    pass


def decode_body(payload: bytes, headers: list[tuple[str, str]], limit: int) -> bytes:
    """Return the body, or as much of it as the crawler stored. Decoding stops soon after it has passed `limit`."""
    declared = " ".join(value for name, value in headers if name in ("content-encoding", "transfer-encoding")).lower()
    body = _dechunk(payload, "chunked" in declared)
    for _ in range(MAX_LAYERS):
        if len(body) > limit or (decoded := _decompress(body, declared, limit + 1)) is None:
            break
        body = decoded
    return body


def is_binary(body: bytes) -> bool:
    """Control characters make up a tenth of compressed data, and next to none of a text in any encoding but UTF-16."""
    head = body[:1024]
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return controls > len(head) / 25 and not head.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def _dechunk(payload: bytes, declared: bool) -> bytes:
    body, at, view = bytearray(), 0, memoryview(payload)
    while line := _CHUNK_SIZE.match(payload, at):
        if not (size := int(line[1], 16)):
            return bytes(body) if at or payload.rstrip() == b"0" else payload
        end = min(line.end() + size, len(payload))
        if not (separator := _CHUNK_END.match(payload, end)):
            break
        body += view[line.end() : end]
        at = separator.end()
    if not (declared and at):
        return payload
    return bytes(body + view[at:] if len(payload) - at > 16 else body)  # a short rest is a size that was cut off


def _decompress(body: bytes, declared: str, limit: int) -> bytes | None:
    """Undo one layer of compression, if there is one."""
    if body.startswith((GZIP.magic, ZSTD_MAGIC)):
        codec = GZIP if body.startswith(GZIP.magic) else zstd_codec(window_bits=_ZSTD_WINDOW_BITS)
        try:
            return decompress_start(codec, body, limit)
        except CODEC_ERRORS as error:
            raise CorruptBody(f"its {codec.name} body is corrupt ({error})") from error
    # Brotli and deflate have no magic number, and a text can pass for the beginning of either.
    binary = is_binary(body)
    if binary or "br" in declared:
        with suppress(brotli.error):
            unpacker = brotli.Decompressor()
            decoded: bytes = unpacker.process(body, output_buffer_limit=limit)
            if decoded and (unpacker.is_finished() or len(decoded) >= limit or (binary and "br" in declared)):
                return decoded
    if binary or "deflate" in declared:
        for window in (zlib.MAX_WBITS, -zlib.MAX_WBITS):  # servers send it with and without zlib's wrapper
            with suppress(zlib.error):
                inflater = zlib.decompressobj(window)
                decoded = inflater.decompress(body, limit)
                whole = inflater.eof and len(inflater.unused_data) < 16
                if decoded and (whole or len(decoded) >= limit or (binary and "deflate" in declared)):
                    return decoded
    return None
