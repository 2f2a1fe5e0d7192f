"""An input's content, whatever it is compressed with: as blocks or as whole lines.

Offsets count decompressed bytes. A `progress` callback is told how many bytes of the file itself were just read.
"""

import codecs
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import BinaryIO, NamedTuple, TypeVar

from webtext.errors import WebtextError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.compression import (
    CODEC_ERRORS,
    FREE_EXPANSION_BYTES,
    MAX_EXPANSION,
    Codec,
    Decompressor,
    codec_of,
)
from webtext.pipeline.sources.slices import Slice, open_input, shown_path, whole
from webtext.storage import InputFile

Progress = Callable[[int], object]
_Record = TypeVar("_Record")

BLOCK_BYTES = 1 << 20
MAX_LINE_BYTES = 160 << 20  # JSON's \u escapes can triple a 50 MB book
MAX_LISTED_DAMAGE = 1000  # in one slice
_LINE_COST = 200  # in bytes: a bomb of very short lines would otherwise keep its reader busy for many minutes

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


def limit_damage(items: Iterable[_Record | Damage]) -> Iterator[_Record | Damage]:
    """Pass on a slice's records and the first of its damage, and count the rest in one last entry."""
    damaged = 0
    for item in items:
        if isinstance(item, Damage):
            damaged, last = damaged + 1, item
            if damaged > MAX_LISTED_DAMAGE:
                continue
        yield item
    if (unlisted := damaged - MAX_LISTED_DAMAGE) > 0:
        yield Damage(last.path, last.offset, f"{unlisted:,} more records are damaged. The last: {last.problem}")


def has_plain_lines(file: InputFile) -> bool:
    """Tell whether `line_chunks` can start in the middle of a file."""
    with open_input(file) as raw:
        head = raw.read(10)
    return not codec_of(head) and not head.startswith(UTF16_MARKS)


def read_blocks(piece: Slice, progress: Progress = no_progress, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Yield the decompressed content of a whole file, or of a run of its compressed members."""
    with open_input(piece.file) as raw:
        raw.seek(piece.start)
        blocks = _raw_blocks(raw, piece.end - piece.start, block_bytes, progress)
        first = next(blocks, b"")
        codec = codec_of(first)
        blocks = chain([first], blocks)
        yield from _decompress(piece, codec, blocks, block_bytes) if codec else blocks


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


def _decompress(piece: Slice, codec: Codec, blocks: Iterator[bytes], block_bytes: int) -> Iterator[bytes]:
    """Decompress member after member.

    The libraries' own file classes lose what they hold when they fail, take a corrupt second member for the end, and
    raise the same OSError for bad data as for a failed transfer.
    """
    consumed = produced = excess = member = 0
    decoder: Decompressor | None = None

    def damage(what: str) -> DamagedStream:
        problem = f"the {codec.name} data {what} near byte {piece.start + consumed:,}"
        return DamagedStream(shown_path(piece.file), produced, problem, member)

    for data in _small_blocks(blocks):
        consumed += len(data)
        while data or (decoder and not decoder.needs_input):
            if not decoder and not (data := data.lstrip(b"\0")):  # padding between members
                break
            try:
                if not decoder:
                    member, decoder = piece.start + consumed - len(data), codec.start()
                block, data = decoder.decompress(data, block_bytes), b""
                if decoder.eof:
                    data, decoder = decoder.unused_data, None
            except CODEC_ERRORS as error:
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
