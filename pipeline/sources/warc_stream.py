"""An archive's bytes after decompression, with look-ahead and with the place of each compressed member.

A member is the unit that can be decompressed alone. Crawlers write one per record, which lets reading begin in the
middle of a file, and go on after a corrupt member.
"""

import re
from collections import deque
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from webtext.pipeline.sources.compression import (
    CODEC_ERRORS,
    DICTIONARY_FRAME,
    FREE_EXPANSION_BYTES,
    MAX_DICTIONARY_BYTES,
    MAX_EXPANSION,
    Codec,
    codec_of,
    dictionary_codec,
)

BLOCK_BYTES = 1 << 20
_FEED_BYTES = 1 << 16
_PADDING = re.compile(rb"\0*")


class Place(NamedTuple):
    member: int  # its offset in the file. In a plain file every byte counts as the start of a member
    inside: int = 0  # decompressed bytes since then

    @property
    def offset(self) -> int:
        return self.member + self.inside


class Fault(NamedTuple):
    """Where and why decompression stopped."""

    place: Place
    problem: str


class ArchiveStream:
    """Ends early at a fault, which it then holds in `fault` until the next `seek`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._block, self._block_start = memoryview(b""), 0
        self.codec = self._detect_codec()
        self.seek(Place(0))

    def seek(self, place: Place) -> None:
        self.fault: Fault | None = None
        self.sealed = False  # what has been peeked at ends with a member, whose checksum was right
        self._view = memoryview(b"")
        self._position = 0
        self._members = deque([(0, place.member)])  # the position and file offset at which each begins
        self._chunks = self._decompress(self.codec, place.member) if self.codec else self._copy(place.member)
        self.skip(place.inside)

    def place(self) -> Place:
        self.peek(1)
        while len(self._members) > 1 and self._members[1][0] <= self._position:
            self._members.popleft()
        position, member = self._members[0]
        inside = self._position - position
        return Place(member, inside) if self.codec else Place(member + inside)

    @property
    def progress(self) -> int:
        """Roughly how far into the file reading has come."""
        return self._block_start

    def peek(self, size: int) -> memoryview:
        """Return the next bytes: at least `size` of them unless the stream ends, and often more."""
        if (held := len(self._view)) < size:
            pieces: list[bytes | memoryview] = [self._view] if held else []
            while held < size and (chunk := next(self._chunks, None)) is not None:
                pieces.append(chunk)
                held += len(chunk)
            self._view = memoryview(pieces[0] if len(pieces) == 1 else b"".join(pieces))
        return self._view

    def skip(self, size: int) -> int:
        """Pass over bytes without holding them, and return how many there were."""
        left = size
        while left and (step := min(left, len(self.peek(1)))):
            self._view = self._view[step:]
            self._position += step
            left -= step
        return size - left

    def search(self, pattern: re.Pattern[bytes], start: int, limit: int) -> re.Match[bytes] | None:
        """Search the next `limit` bytes, decompressing no more of them than it takes."""
        wanted = start + 1
        while not (found := pattern.search(view := self.peek(wanted), start, limit)) and wanted <= len(view) < limit:
            wanted = 2 * len(view)
        return found

    def member_offsets(self, codec: Codec, start: int, end: int) -> Iterator[int]:
        """Yield each offset at which a member may begin."""
        magic = re.compile(re.escape(codec.magic))
        while start < end and len(raw := self._raw(start, _FEED_BYTES)) >= len(codec.magic):
            found = magic.search(raw)
            if found and start + found.start() < end:
                yield start + found.start()
            start += found.start() + 1 if found else len(raw) - len(codec.magic) + 1

    def _raw(self, offset: int, size: int) -> memoryview:
        """Return bytes of the file. Reading is sequential wherever it can be, since a seek may cost a request."""
        at = offset - self._block_start
        if not 0 <= at <= len(self._block):
            self._file.seek(offset)
            self._block, self._block_start, at = memoryview(b""), offset, 0
        if at + size > len(self._block) and (more := self._file.read(max(size, BLOCK_BYTES))):
            kept = max(0, at - BLOCK_BYTES // 8)  # for the step back after a false start
            self._block = memoryview(b"".join((self._block[kept:], more)))
            self._block_start, at = self._block_start + kept, at - kept
        return self._block[at : at + size]

    def _detect_codec(self) -> Codec | None:
        head = bytes(self._raw(0, 10))
        if not head.startswith(DICTIONARY_FRAME):
            return codec_of(head)
        return dictionary_codec(bytes(self._raw(8, min(int.from_bytes(head[4:8], "little"), MAX_DICTIONARY_BYTES))))

    def _copy(self, offset: int) -> Iterator[memoryview]:
        while raw := self._raw(offset, BLOCK_BYTES):
            yield raw
            offset += len(raw)

    def _decompress(self, codec: Codec, offset: int) -> Iterator[bytes]:
        position = 0
        while raw := self._raw(offset, _FEED_BYTES):
            if not raw[0] and (padding := _PADDING.match(raw)):
                offset += padding.end()
                continue
            member, start, inside = codec.start(), offset, 0
            if self._members[-1][0] == position:  # the one before was empty
                self._members.pop()
            self._members.append((position, start))
            while not member.eof:
                raw = self._raw(offset, _FEED_BYTES if member.needs_input else 0)
                hungry = member.needs_input and not raw
                try:
                    chunk, problem = member.decompress(raw, BLOCK_BYTES), ""
                except CODEC_ERRORS as error:
                    chunk, problem = b"", f"is corrupt ({error})"
                if hungry and not (chunk or problem or member.eof):
                    problem = "is cut off"
                if inside > FREE_EXPANSION_BYTES + MAX_EXPANSION * (offset - start):
                    problem = f"expands over {MAX_EXPANSION}-fold, like a decompression bomb"
                if problem:
                    self.fault = Fault(Place(start, inside), f"the {codec.name} data {problem}")
                    return
                offset += len(raw) - len(member.unused_data)
                inside += len(chunk)
                self.sealed = member.eof
                if chunk:
                    yield chunk
            position += inside
