"""An input's content, whatever it is compressed with: as blocks, as a file, or as whole lines.

Offsets count decompressed bytes. A `progress` callback is told how many bytes of the file itself were just read.
"""

import bz2
import codecs
import io
import lzma
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any, BinaryIO, NamedTuple

from backports import zstd
from isal import igzip_lib

from webtext.errors import WebtextError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.slices import Slice, open_input, shown_path, whole
from webtext.storage import InputFile

Progress = Callable[[int], object]

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 160 << 20  # JSON's \u escapes can triple a 50 MB book
MAX_EXPANSION = 200  # far above real text, and below gzip's ceiling of about 1,000
FREE_EXPANSION_BYTES = 512 << 20
_LINE_COST = 200  # in bytes: a bomb of very short lines would otherwise keep its reader busy for many minutes

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_WARC_DICTIONARY = b"\x5d\x2a\x4d\x18"  # the skippable frame that may open a .warc.zst
_CORRUPT: tuple[Any, ...] = (OSError, EOFError, lzma.LZMAError, zstd.ZstdError, igzip_lib.IsalError)
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class DamagedStream(WebtextError):
    """A compressed file is cut off, corrupt or a bomb. All that came before the damage has been delivered."""

    def __init__(self, path: str, offset: int, problem: str, member: int | None = None) -> None:
        super().__init__(path, offset, problem, member)
        self.damage = Damage(path, offset, problem)
        self.member = member  # where in the file the damaged member begins

    def __str__(self) -> str:
        return f"{self.damage.path}: {self.damage.problem}"


class Chunk(NamedTuple):
    """Whole lines, with their line ends. Only a file's last line can lack one."""

    offset: int
    data: bytes


def no_progress(done: int) -> None:
    """Stand in for a progress bar."""


def compression_of(head: bytes) -> str | None:
    """Name the compression that a file's first ten bytes announce."""
    magic = _MAGIC.match(head)
    return magic.lastgroup if magic else None


def has_plain_lines(file: InputFile) -> bool:
    """Tell whether `line_chunks` can start in the middle of a file."""
    with open_input(file) as raw:
        head = raw.read(10)
    return not compression_of(head) and not head.startswith(UTF16_MARKS)


def read_blocks(piece: Slice, progress: Progress = no_progress, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Yield the decompressed content of a whole file, or of a run of its compressed members."""
    with open_input(piece.file) as raw:
        raw.seek(piece.start)
        blocks = _raw_blocks(raw, piece.end - piece.start, block_bytes, progress)
        first = next(blocks, b"")
        compression = compression_of(first)
        blocks = chain([first], blocks)
        yield from _decompress(piece, compression, blocks, block_bytes) if compression else blocks


def text_blocks(piece: Slice, progress: Progress = no_progress, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Like `read_blocks`, but without a byte order mark, and in UTF-8 if the mark says UTF-16."""
    blocks = read_blocks(piece, progress, block_bytes)
    first = next(blocks, b"")
    if not first.startswith(UTF16_MARKS):
        yield from chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
        return
    offset = 0
    try:
        for text in codecs.iterdecode(chain([first], blocks), "utf-16"):
            yield (block := text.encode())
            offset += len(block)
    except UnicodeDecodeError as error:
        raise DamagedStream(shown_path(piece.file), offset, f"its UTF-16 is broken: {error.reason}") from error


def read_head(file: InputFile, size: int = 1 << 16) -> bytes:
    """Return the start of `text_blocks`. Damage only shortens it, and is left for the real reader to report."""
    head = b""
    with suppress(DamagedStream):
        for block in text_blocks(whole(file), block_bytes=size):
            if len(head := head + block) >= size:
                break
    return head[:size]


def open_decompressed(file: InputFile, progress: Progress = no_progress) -> BinaryIO:
    """Open a file's content for reading in order. A read that reaches damage raises DamagedStream, each time."""
    return _BlockFile(read_blocks(whole(file), progress))


def line_chunks(piece: Slice, progress: Progress = no_progress) -> Iterator[Chunk | Damage]:
    """Yield the lines that begin inside a slice, about a megabyte at a time. Damage is yielded, not raised."""
    if piece == whole(piece.file):
        offset, blocks = 0, text_blocks(piece, progress)
    else:
        offset, blocks = _own_lines(piece, progress)
    pending: list[bytes] = []  # the start of a line
    size = 0  # of that start, which is not kept once it is too long
    try:
        for block in chain(blocks, [None]):
            last, block = block is None, block or b""
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
            if end or last:
                if size + (rest := block.find(b"\n") + 1 or end) > MAX_LINE_BYTES:
                    yield Damage(shown_path(piece.file), offset, f"a line is longer than {MAX_LINE_BYTES >> 20} MiB")
                    offset, size, pending, block, end = offset + size + rest, 0, [], block[rest:], end - rest
                data, pending = b"".join([*pending, block[:end]]), []
                if data:
                    yield Chunk(offset, data)
                offset, size = offset + size + end, 0
            size += len(block) - end
            pending.append(block[end:])
            if size > MAX_LINE_BYTES:
                pending.clear()
    except DamagedStream as error:
        yield error.damage


def numbered_lines(chunk: Chunk) -> Iterator[tuple[int, bytes]]:
    """Return a chunk's lines with their offsets."""
    lines = chunk.data.splitlines(keepends=True)
    return zip(accumulate(map(len, lines), initial=chunk.offset), lines, strict=False)


def not_utf8(error: UnicodeDecodeError) -> str:
    """Word the damage. Guessing another encoding could silently give wrong text."""
    return f"the text is not UTF-8 (byte {error.object[error.start]:#04x}). Convert the file, for example with iconv."


def _own_lines(piece: Slice, progress: Progress) -> tuple[int, Iterator[bytes]]:
    """Move both ends of a plain file's slice to the start of a line."""
    with open_input(piece.file) as raw:
        start, end = _next_line(raw, piece.start, piece.end), piece.file.size
        end = _next_line(raw, piece.end, end) if start < piece.end else start
    return start, text_blocks(Slice(piece.file, start, end), progress)


def _next_line(raw: BinaryIO, position: int, limit: int) -> int:
    if position:
        position = raw.seek(position - 1)
        while position < limit and (line := raw.readline(BLOCK_BYTES)):
            position += len(line)
            if line.endswith(b"\n"):
                break
    return position


def _raw_blocks(raw: BinaryIO, size: int, block_bytes: int, progress: Progress) -> Iterator[bytes]:
    while size > 0 and (block := raw.read(min(size, block_bytes))):
        size -= len(block)
        progress(len(block))
        yield block


def _decompress(piece: Slice, compression: str, blocks: Iterator[bytes], block_bytes: int) -> Iterator[bytes]:
    """Decompress member after member.

    The libraries' own file classes lose what they hold when they fail, take a corrupt second member for the end, and
    raise the same OSError for bad data as for a failed transfer.
    """
    consumed = produced = excess = member = 0
    decoder: Any = None
    opening = b""  # of a .warc.zst, until its dictionary is complete
    dictionary = None

    def damage(what: str) -> DamagedStream:
        problem = f"the {compression} data {what} near byte {piece.start + consumed:,}"
        return DamagedStream(shown_path(piece.file), produced, problem, member)

    for data in _small_blocks(blocks):
        consumed += len(data)
        while data or (decoder and not decoder.needs_input):
            if not decoder and not (data := data.lstrip(b"\0")):  # padding between members
                break
            if not produced and not dictionary and (opening or data.startswith(_WARC_DICTIONARY)):
                opening += data
            try:
                if not decoder:
                    member, decoder = piece.start + consumed - len(data), _decoder(compression, dictionary)
                block, data = decoder.decompress(data, block_bytes), b""
                if decoder.eof:
                    data, decoder = decoder.unused_data, None
                    dictionary, opening = _warc_dictionary(opening) if opening else dictionary, b""
            except _CORRUPT as error:
                raise damage(f"is corrupt ({error})") from error
            if produced > MAX_EXPANSION * consumed:
                excess += len(block) + _LINE_COST * block.count(b"\n")
            if excess > FREE_EXPANSION_BYTES:
                raise damage(f"expands over {MAX_EXPANSION}-fold, like a decompression bomb,")
            if block:
                produced += len(block)
                yield block
    if decoder:
        raise damage("is cut off")


def _small_blocks(blocks: Iterable[bytes], size: int = 1 << 16) -> Iterator[bytes]:
    """A decoder copies its unused input at the end of each member, and loses a call's output when it fails."""
    return (block[start : start + size] for block in blocks for start in range(0, len(block), size))


def _decoder(compression: str, dictionary: zstd.ZstdDict | None) -> Any:
    if compression == "gzip":
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    if compression == "zstd":  # Reddit's dumps declare a 2 GiB window
        return zstd.ZstdDecompressor(dictionary, {zstd.DecompressionParameter.window_log_max: 31})
    return bz2.BZ2Decompressor() if compression == "bzip2" else lzma.LZMADecompressor()


def _warc_dictionary(frame: bytes) -> zstd.ZstdDict:
    content = frame[8 : 8 + int.from_bytes(frame[4:8], "little")]
    if compression_of(content):
        content = zstd.ZstdDecompressor().decompress(content, 32 << 20)
    return zstd.ZstdDict(content.ljust(8, b"\0"), is_raw=True)


class _BlockFile(io.BufferedIOBase, BinaryIO):
    """Unlike io.BufferedReader, hands over the bytes before an error first, and raises the error on the next read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()
        self._passed = 0
        self._error: DamagedStream | None = None

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._passed + self._block.tell()

    def read(self, size: int | None = -1, /) -> bytes:
        return self._collect(-1 if size is None else size, line=False)

    read1 = read

    def readline(self, size: int | None = -1, /) -> bytes:
        return self._collect(-1 if size is None else size, line=True)

    def close(self) -> None:
        self._blocks = iter(())
        super().close()

    def _collect(self, size: int, line: bool) -> bytes:
        pieces, to_end = [], size < 0
        while True:
            pieces.append(piece := self._block.readline(size) if line else self._block.read(size))
            size -= 0 if to_end else len(piece)
            if not size or (line and piece.endswith(b"\n")):
                break
            if not self._advance():
                if self._error and (to_end or line or not any(pieces)):
                    raise self._error
                break
        return b"".join(pieces)

    def _advance(self) -> bool:
        try:
            block = next(self._blocks, None)
        except DamagedStream as error:
            block, self._error = None, error
        if block is not None:
            self._passed, self._block = self.tell(), io.BytesIO(block)
        return block is not None
