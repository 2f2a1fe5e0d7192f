"""Finds the records in a slice of a WARC, WET or ARC file, and the next one after each that is broken."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from webtext.manifests.schema import Damage
from webtext.pipeline.sources.compression import GZIP
from webtext.pipeline.sources.slices import END_OF_FILE, Slice, shown_path
from webtext.pipeline.sources.warc_stream import BLOCK_BYTES, ArchiveStream, Place

MAX_RECORD_BYTES = 32 << 20  # of a larger one, only the start is held
MAX_HEADER_BYTES = 256 << 10
_SEARCHED_BYTES = 8 << 20  # for a first record

BLANK_LINE = re.compile(rb"\n\r{0,2}\n")
_HEADER = re.compile(rb"\A(?:[^\n]*+\n(?!WARC/\d)){1,200}?\r{0,2}\n")
_GAP = re.compile(rb"[\r\n]*")
_LENGTH = re.compile(r"[0-9]{1,18}")
_FIRST_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(WARC/\d|filedesc:)")
_HTTP_LENGTH = re.compile(rb"\ncontent-length: *(\d{1,18})", re.IGNORECASE)
_FOREIGN = re.compile(rb"WARC-|Content-Length:|\0{8}")


class _Format(NamedTuple):
    opening: re.Pattern[bytes]
    opening_bytes: int  # it takes no more to recognise one
    terminators: tuple[bytes, ...]


_WARC = _Format(re.compile(rb"WARC/\d\.\d\d?\r{0,2}\n[\w-]{1,40}:"), 64, (b"\r\n\r\n", b"\n\n"))
_ARC = _Format(
    # URL, address, date, type, five more fields in version 2, length
    re.compile(rb"(?m)^([a-zA-Z]{2,16}:[^\n]{0,8000}?) [^\s]{1,45} \d{12,16} (\S{0,200})[^\n]{0,8000}? (\d+)\r?\n"),
    1 << 14,
    (b"\n",),
)


class Record(NamedTuple):
    offset: int
    fields: dict[str, str]  # the WARC header, with names in lower case
    block: memoryview
    length: int  # more than the block has, if it is past MAX_RECORD_BYTES


class _BadRecord(Exception):
    pass


def header_pairs(header: memoryview) -> list[tuple[str, str]]:
    """Return the names, in lower case, and the values that follow the first line of a WARC or HTTP header."""
    pairs: list[tuple[str, str]] = []
    for line in str(header, errors="replace").split("\n")[1:]:
        name, colon, value = line.partition(":")
        if pairs and line.startswith((" ", "\t")):
            pairs[-1] = (pairs[-1][0], f"{pairs[-1][1]} {line.strip()}".strip())
        elif colon:
            pairs.append((name.strip().lower(), value.strip()))
    return pairs


def first_line(stream: ArchiveStream) -> bytes | None:
    """Return how the stream's first record opens, or None if it does not begin with a record."""
    opening = _FIRST_LINE.match(stream.peek(64))
    return bytes(opening[1]) if opening else None


class RecordReader:
    """Iterates over a slice's records and its damage.

    Afterwards, `first` is the offset at which it took the slice's records to begin, and `stop` that at which the next
    slice's do. Unless the slice is aligned, `first` is a guess: a payload can hold something that looks like a record.
    """

    def __init__(self, file: BinaryIO, piece: Slice) -> None:
        self.stream = ArchiveStream(file)
        self.first: int | None = None
        self.stop = END_OF_FILE
        self._slice = piece
        self._path = shown_path(piece.file)
        self._room = END_OF_FILE  # no record from here on can be longer
        self._opening = first_line(self.stream)
        is_arc = self._opening == b"filedesc:" if self._opening else ".arc" in self._path[-8:]
        self._format = _ARC if is_arc else _WARC

    def is_crawl(self, named_so: bool) -> bool:
        """Tell whether the file opens with a record or, if it has a crawl's name, only its beginning is damaged."""
        stream = self.stream
        if self._opening or not named_so or stream.fault:
            return bool(self._opening) or named_so
        found = self._skip_to_record(0, _SEARCHED_BYTES)
        if not found:
            stream.codec = stream.codec or GZIP  # its first magic number may be what is damaged
            found = self._skip_to_member(1, _SEARCHED_BYTES)
        stream.seek(Place(0))
        return found

    def __iter__(self) -> Iterator[Record | Damage]:
        stream = self.stream
        if not self._enter():
            return
        while True:
            self._skip_gap()
            place = stream.place()
            if not place.inside and place.member >= self._slice.end and self._opens_record(0):
                self.stop = place.member
                return
            if stream.peek(1):
                try:
                    yield from self._read(place)
                    continue
                except _BadRecord as error:
                    problem = str(error)
                if self._skip_to_record(1, END_OF_FILE) or not stream.fault:
                    yield Damage(self._path, place.offset, problem)
                    continue
                if place.member != stream.fault.place.member:
                    yield Damage(self._path, place.offset, problem)
                    place = stream.fault.place
            if not (fault := stream.fault):
                return
            resumed = self._recover()
            outcome = f"reading went on at byte {stream.place().offset:,}" if resumed else "no record follows"
            yield Damage(self._path, place.offset, f"{fault.problem}; {outcome}")
            if not resumed:
                return

    def _recover(self) -> bool:
        """Go to the first record that can be decompressed after the stream's fault."""
        stream = self.stream
        while stream.fault and stream.codec:
            offset = next(stream.member_offsets(stream.codec, stream.fault.place.member + 1, END_OF_FILE), None)
            if offset is None:
                break
            stream.seek(Place(offset))
            if self._skip_to_record(0, END_OF_FILE):
                return True
        return False

    def _enter(self) -> bool:
        start, end, stream = self._slice.start, self._slice.end, self.stream
        if not start:
            if bytes(stream.peek(3)[:3]) == BOM_UTF8:
                stream.skip(3)
        elif self._slice.aligned:
            stream.seek(Place(start))
        elif stream.codec:
            if not self._skip_to_member(start, end):
                return False
        else:
            stream.seek(Place(start - 1))
            if not self._skip_to_record(1, end):
                return False
        self.first = stream.place().offset if start else 0
        return True

    def _read(self, place: Place) -> Iterator[Record | Damage]:
        """Yield the record at the stream's position and pass over it, or raise and stay there."""
        stream = self.stream
        fields, start = self._header()
        if not _LENGTH.fullmatch(fields.get("content-length", "")):
            raise _BadRecord("the record has no valid Content-Length")
        length = int(fields["content-length"])
        if length > MAX_RECORD_BYTES:
            yield Record(place.offset, fields, self._pass_huge(place, start, length), length)
            return
        end = start + length
        view = stream.peek(end + len(self._format.terminators[0]))
        usual = stream.sealed and view[end:] == self._format.terminators[0]
        if not usual and not (len(view) >= end and self._ends_record(start, end)):
            end = self._true_end(start, end)
            problem = f"its length is given as {length:,} bytes but is {end - start:,}; the record was read even so"
            yield Damage(self._path, place.offset, problem)
        block = stream.peek(end)[start:end]
        stream.skip(end)
        yield Record(place.offset, fields, block, len(block))

    def _header(self) -> tuple[dict[str, str], int]:
        """Return a record's fields, and where its block begins."""
        if not (opening := self._opens_record(0)):
            raise _BadRecord("these bytes are not the start of a record")
        if self._format is _ARC:
            url, media_type, length = (str(group, errors="replace") for group in opening.groups())
            kind = "warcinfo" if url.startswith("filedesc:") else "response"
            fields = {"warc-type": kind, "warc-target-uri": url, "content-type": media_type, "content-length": length}
            return fields, opening.end()
        if found := self.stream.search(_HEADER, 0, MAX_HEADER_BYTES):
            header = self.stream.peek(1)[: found.end()]
            fields = dict(pairs := header_pairs(header))
            # A header that was cut runs into the next one. An opening alone may be the end of a URL.
            if len(fields) == len(pairs) or not _WARC.opening.search(header, 1):
                return fields, found.end()
        raise _BadRecord("the record's header has no end")

    def _opens_record(self, at: int) -> re.Match[bytes] | None:
        return self._format.opening.match(self.stream.peek(at + self._format.opening_bytes)[at:])

    def _ends_record(self, start: int, end: int) -> bool:
        """Tell whether what follows a block bears out its declared length."""
        view = self.stream.peek(end + 64)
        gap = _gap(view, end)
        if self._opens_record(end + gap):
            return True
        if len(view) == end + gap:
            return not self.stream.fault or self.stream.fault.place.inside == 0
        terminated = bytes(view[end : end + 4]).startswith(self._format.terminators)
        return terminated and not self._format.opening.search(view, start, end)

    def _true_end(self, start: int, end: int) -> int:
        """Return where a block really ends, if only its declared length is wrong and no byte is missing."""
        found = self.stream.search(self._format.opening, start, start + MAX_RECORD_BYTES)
        view = self.stream.peek(1)
        if found or (len(view) < MAX_RECORD_BYTES and not self.stream.fault):
            block = bytes(view[start : found.start() if found else None])
            surplus = block[end - start :]
            if surplus.endswith(b"\n") and not _FOREIGN.search(surplus):  # as when characters were counted
                return end + len(surplus) - len(next(filter(surplus.endswith, self._format.terminators), b""))
            blank = BLANK_LINE.search(block)  # a header shrinks when its line ends are converted
            declared = blank and block.startswith(b"HTTP/") and _HTTP_LENGTH.search(block, 0, blank.end())
            if blank and declared and block[(size := blank.end() + int(declared[1])) :] in self._format.terminators:
                return start + size
        if len(view) < end and not found:
            raise _BadRecord(f"the record is cut off after {len(view) - start:,} of its {end - start:,} bytes")
        raise _BadRecord(f"the record does not end after the {end - start:,} bytes that it declares")

    def _pass_huge(self, place: Place, start: int, length: int) -> memoryview:
        """Return the start of a block that is too large to hold, and pass over the rest."""
        stream = self.stream
        if length <= self._room:
            head = stream.peek(start + MAX_HEADER_BYTES)[start : start + MAX_HEADER_BYTES]
            passed = stream.skip(start + length)
            if passed == start + length and self._ends_record(0, 0):
                return head
            if not stream.peek(1) and not stream.fault:
                self._room = passed
            stream.seek(place)
        raise _BadRecord(f"the record does not have the {length:,} bytes that it declares")

    def _skip_gap(self) -> None:
        while self.stream.skip(_gap(self.stream.peek(1), 0)):
            pass

    def _skip_to_record(self, start: int, end: int) -> bool:
        """Go to the next opening of a record, `start` bytes on or later, if it lies before the offset `end`."""
        stream = self.stream
        while not (found := stream.search(self._format.opening, start, BLOCK_BYTES)):
            last = len(stream.peek(1)) < BLOCK_BYTES
            stream.skip(BLOCK_BYTES if last else BLOCK_BYTES - self._format.opening_bytes)
            if last or stream.place().member >= end:
                return False
        stream.skip(found.start())
        return stream.place().member < end

    def _skip_to_member(self, start: int, end: int) -> bool:
        """Go to the first compressed member between two offsets that opens with a record."""
        assert self.stream.codec
        for offset in self.stream.member_offsets(self.stream.codec, start, end):
            self.stream.seek(Place(offset))
            self._skip_gap()
            if self._opens_record(0):
                return True
        return False


def _gap(view: memoryview, at: int) -> int:
    """Count the line ends at a position."""
    gap = _GAP.match(view, at)
    return gap.end() - at if gap else 0
