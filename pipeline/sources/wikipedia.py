"""Articles from a MediaWiki XML dump.

Page text is escaped in a dump, so `<page>` always opens a page. Pages are therefore cut out as bytes and parsed one by
one, which lets a task start anywhere and keeps damage to one page.
"""

import html
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from urllib.parse import quote
from xml.etree import ElementTree

from webtext.manifests.schema import Damage
from webtext.pipeline.sources.documents import MAX_TEXT_BYTES, Text, too_large
from webtext.pipeline.sources.slices import Slice, open_input, shown_path, whole
from webtext.pipeline.sources.streams import (
    BLOCK_BYTES,
    UTF16_MARKS,
    DamagedStream,
    Progress,
    has_plain_lines,
    no_progress,
    read_blocks,
    read_head,
    text_blocks,
)
from webtext.pipeline.sources.wikitext import plain_text
from webtext.storage import InputFile

MAX_WIKITEXT_BYTES = 8 << 20  # MediaWiki's own limit is 2 MiB
_SLICE_BYTES = (1 << 20, 32 << 20)  # smaller than for other inputs, since a byte of a dump is much more work
_BZIP2_STREAM = re.compile(rb"BZh[1-9]1AY&SY")
_PAGE, _PAGE_END, _DUMP_END = b"<page>", b"</page>", b"</mediawiki>"
_REDIRECT = re.compile(r"\s*#(?:REDIRECT|[^\W\d]{2,20})\s*:?\s*\[\[[^\]]+]]\s*(?:$|\{\{|\[\[)", re.IGNORECASE)


class _Site:
    """What a dump's header says about its wiki."""

    def __init__(self, file: InputFile) -> None:
        header = read_head(file).partition(_PAGE)[0].decode(errors="replace")
        self.namespaces = {
            int(key): name for key, name in re.findall(r'<namespace key="(-?\d+)"[^<>]*>([^<]+)</', header)
        }
        base = re.search(r"<base>([^<]*?(?:/wiki/|title=)|[^<]*/)[^<]*</base>", header)
        language = re.search(r'xml:lang="([\w-]+)"', header)
        self._base = html.unescape(base[1]) if base else language and f"https://{language[1]}.wikipedia.org/wiki/"
        self._hidden_links = frozenset(self.namespaces[key].casefold() for key in (6, 14) if key in self.namespaces)

    def article(self, title: str, wikitext: str) -> str:
        body = plain_text(wikitext, title, self._hidden_links)
        return body and f"{title}\n\n{body}"

    def url(self, title: str) -> str | None:
        return self._base and self._base + quote(title.replace(" ", "_"), safe=";@$!*(),/~:")


def plan_dump(file: InputFile) -> list[Slice]:
    """Cut a dump that is plain, or made of many bzip2 streams."""
    count = file.size // min(max(_SLICE_BYTES[0], file.size // 16), _SLICE_BYTES[1])
    if count < 2 or not (has_plain_lines(file) or _is_multistream(file)):
        return [whole(file)]
    return [Slice(file, *edges) for edges in pairwise(file.size * number // count for number in range(count + 1))]


def read_articles(piece: Slice, counts: Counter[str], progress: Progress) -> Iterator[Text | Damage]:
    """Yield the articles that begin in a slice, with the page's id as the offset. Other pages are only counted."""
    site = _Site(piece.file)
    for record in _pages(piece, progress):
        if isinstance(record, Damage):
            yield record
            continue
        offset, content = record
        try:
            page = ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            title = re.search(rb"<title>([^<]{0,300})", content)
            name = f"the page {title[1].decode(errors='replace')!r}" if title else "a page"
            yield Damage(shown_path(piece.file), offset, f"{name} is not valid XML: {error}")
            continue
        title_text, wikitext = page.findtext("title", ""), page.findtext("revision[last()]/text", "")
        prefix, colon, _ = title_text.partition(":")  # dumps before 2012 have no <ns>
        if page.findtext("ns", "other" if colon and prefix in site.namespaces.values() else "0").strip() != "0":
            counts["other_namespaces"] += 1
        elif page.find("redirect") is not None or _REDIRECT.match(wikitext):
            counts["redirects"] += 1
        else:
            counts["articles"] += 1
            number = page.findtext("id", "").strip()
            offset, url, raw = int(number) if number.isdecimal() else offset, site.url(title_text), wikitext.encode()
            if len(raw) > MAX_WIKITEXT_BYTES:
                yield too_large(offset, url, raw, MAX_WIKITEXT_BYTES)
            else:
                yield Text(offset, url, raw, wikitext, clean=partial(site.article, title_text))


def _is_bzip2(file: InputFile) -> bool:
    return _next_stream(file, 0, 1) == 0


def _is_multistream(file: InputFile) -> bool:
    limit = min(file.size, 4 << 20)
    if not _is_bzip2(file) or _next_stream(file, 1, limit) == limit:
        return False
    with suppress(DamagedStream):  # only the first slice would see the byte order mark
        return not next(read_blocks(whole(file)), b"").startswith(UTF16_MARKS)
    return True


def _next_stream(file: InputFile, position: int, limit: int, progress: Progress = no_progress) -> int:
    """Return where the first bzip2 stream from `position` on begins, or `limit`. Ten bytes do not match by chance."""
    with open_input(file) as raw:
        while position < limit:
            raw.seek(position)
            if not (block := raw.read(min(BLOCK_BYTES, limit - position) + 9)):
                break
            if found := _BZIP2_STREAM.search(block):
                return position + found.start()
            position += BLOCK_BYTES
            progress(0)
    return limit


def _pages(piece: Slice, progress: Progress) -> Iterator[tuple[int, bytes] | Damage]:
    """Yield the pages that begin in a slice's own bytes or streams, going on at the next stream after a damaged one."""
    file, start, end = piece.file, piece.start, piece.end
    if bzip2 := _is_bzip2(file):
        start, end = _next_stream(file, start, end), _next_stream(file, end, whole(file).end)
        start = end if start == piece.end else start
    while start < end:
        try:
            yield from _cut_pages(Slice(file, start, end), progress)
            return
        except DamagedStream as error:
            if not bzip2 or error.member is None:
                yield error.damage
                return
            if error.member < end:  # a later stream is another slice's to report
                yield Damage(error.damage.path, error.member, error.damage.problem)
            start = _next_stream(file, error.member + 1, end, progress)


def _cut_pages(piece: Slice, progress: Progress) -> Iterator[tuple[int, bytes] | Damage]:
    path = shown_path(piece.file)
    window = bytearray()
    passed = piece.start  # the window's offset
    own_end: int | None = None
    is_open = piece.start == 0  # the header or a page was read, and neither a page nor the dump's end has followed yet
    for block, is_own in _with_overrun(piece, progress):
        if not is_own and own_end is None:
            own_end = passed + len(window)
        searched, position = max(0, len(window) - len(_PAGE_END)), 0
        window += block
        while (start := window.find(_PAGE, position)) >= 0:
            if own_end is not None and passed + start >= own_end:
                return
            is_open = True
            end = window.find(_PAGE_END, max(start, searched))
            following = window.find(_PAGE, max(start + 1, searched), len(window) if end < 0 else end)
            if following >= 0:
                yield Damage(path, passed + start, "a page has no end")
                position = following
            elif end >= 0:
                yield passed + start, bytes(window[start : (position := end + len(_PAGE_END))])
            elif len(window) - start > MAX_TEXT_BYTES:
                yield Damage(
                    path, passed + start, f"a page is over {MAX_TEXT_BYTES >> 20} MiB. Use a pages-articles dump."
                )
                position = start + 1
            else:
                break
        if start < 0:
            is_open = is_open and window.find(_DUMP_END, position) < 0
            start = max(position, len(window) - len(_DUMP_END))
            if not is_open and own_end is not None and passed + start >= own_end:
                return
        del window[:start]
        passed += start
    if is_open:
        yield Damage(path, passed, "the dump is cut off: it ends without </mediawiki>")


def _with_overrun(piece: Slice, progress: Progress) -> Iterator[tuple[bytes, bool]]:
    """Yield a slice's blocks and then those after it, where its last page ends."""
    yield from ((block, True) for block in text_blocks(piece, progress))
    if piece.end < whole(piece.file).end:
        rest = Slice(piece.file, piece.end, whole(piece.file).end)
        yield from ((block, False) for block in text_blocks(rest, block_bytes=1 << 16))
