import bz2
import gzip
import json
import lzma
import random
import tracemalloc

import pytest
from backports import zstd
from crawl_support import members, page, read, record, response, url, urls
from hypothesis import example, given, settings
from hypothesis import strategies as st
from warcio import ArchiveIterator

from webtext import storage
from webtext.errors import UsageError
from webtext.pipeline.sources import warc_records, warc_stream
from webtext.pipeline.sources.http_bodies import decode_body
from webtext.pipeline.sources.slices import whole
from webtext.pipeline.sources.warc import CrawlReader, is_crawl

from support import SHARED_DATA, html_page, needs_data, prose

RECORDS = [page(number) for number in range(6)]
ALL = b"".join(RECORDS)
URLS = [url(number) for number in range(6)]


def with_dictionary(records, packed):
    dictionary = zstd.train_dict([page(number) for number in range(50, 100)], 4000)
    content = zstd.compress(dictionary.dict_content) if packed else dictionary.dict_content
    frames = [zstd.compress(each, zstd_dict=dictionary) for each in records]
    return b"\x5d\x2a\x4d\x18" + len(content).to_bytes(4, "little") + content + b"".join(frames)


COMPRESSED = {
    "gzip by record": members(RECORDS),
    "gzip as a whole": gzip.compress(ALL),
    "gzip in blocks": members(ALL[at : at + 700] for at in range(0, len(ALL), 700)),
    "zstd by record": b"".join(map(zstd.compress, RECORDS)),
    "zstd as a whole": zstd.compress(ALL),
    "zstd with a dictionary": with_dictionary(RECORDS, packed=False),
    "zstd with a packed dictionary": with_dictionary(RECORDS, packed=True),
    "bzip2 by record": b"".join(map(bz2.compress, RECORDS)),
    "xz": lzma.compress(ALL),
}
LAYOUTS = COMPRESSED | {
    "plain": ALL,
    "byte order mark": b"\xef\xbb\xbf" + ALL,
    "blank lines": b"\r\n" + b"\r\n\n".join(RECORDS),
    "no last terminator": ALL[:-4],
    "padded gzip": members([*RECORDS, b""]) + bytes(512),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_pages(tmp_path, layout):
    pages, damage = read(tmp_path / "unnamed", LAYOUTS[layout])
    assert [(each.url, each.payload) for each in pages] == [(url(n), html_page(prose(n))) for n in range(6)]
    assert not damage
    assert len({each.offset for each in pages}) == 6
    assert is_crawl(storage.describe(str(tmp_path / "unnamed")))


@pytest.mark.parametrize("layout", COMPRESSED)
@pytest.mark.parametrize("missing", [1, 3, 9, 150])
def test_a_cut_off_file_is_never_complete(tmp_path, layout, missing):
    pages, damage = read(tmp_path / "a.warc.gz", COMPRESSED[layout][:-missing])
    assert "cut off" in damage[-1].problem
    assert [each.payload for each in pages] == [html_page(prose(number)) for number in range(len(pages))]
    assert len(pages) >= 5 or layout in ("zstd as a whole", "xz", "gzip as a whole", "gzip in blocks")


BAD_RECORDS = {
    "no length": page(9).replace(b"Content-Length", b"Content-Size"),
    "negative length": page(9, length=-5),
    "length too long": page(9, length=2000),
    "length past the file": page(9, length=10**6),
    "absurd length": page(9, length=10**15),
    "cut in the block": page(9)[:600],
    "cut in the header": page(9)[:60],
    "no version line": page(9)[5:],
    "no type": page(9).replace(b"WARC-Type", b"WARC-Kind"),
    "no status line": record(url(9), b"\x01\x02 nonsense"),
    "noise": random.Random(0).randbytes(3000),
}


@pytest.mark.parametrize("fault", BAD_RECORDS)
@pytest.mark.parametrize("pack", [b"".join, members, lambda records: gzip.compress(b"".join(records))])
@pytest.mark.parametrize("place", [0, 3])
def test_a_bad_record_costs_only_itself(tmp_path, fault, pack, place):
    pages, damage = read(tmp_path / "a.warc", pack([*RECORDS[:place], BAD_RECORDS[fault], *RECORDS[place:]]))
    assert urls(pages) == URLS
    before = RECORDS[:place]
    assert [each.offset for each in damage] == [len(members(before) if pack is members else b"".join(before))]


def test_a_flipped_bit_anywhere_costs_one_member_at_most(tmp_path):
    packed = members(RECORDS[:3])
    for at in range(0, len(packed), 3):
        broken = packed[:at] + bytes([packed[at] ^ 4]) + packed[at + 1 :]
        pages, damage = read(tmp_path / "a.warc.gz", broken)
        assert all(each.payload == html_page(prose(int(each.url[-1]))) for each in pages)
        assert (len(pages), len(damage)) in ((3, 0), (2, 1))


def test_reading_goes_on_after_a_cut_member_or_a_corrupt_block(tmp_path):
    pages, damage = read(tmp_path / "a.warc.gz", members(RECORDS[:3])[:-100] + members(RECORDS[3:]))
    assert urls(pages) == URLS[:2] + URLS[3:]
    assert [each.offset for each in damage] == [len(members(RECORDS[:2]))]
    blocks = bytearray(COMPRESSED["gzip in blocks"])
    blocks[len(blocks) // 2] ^= 1
    pages, damage = read(tmp_path / "a.warc.gz", blocks)
    assert len(pages) >= 4 and pages[-1].url == URLS[-1] and damage


def test_a_length_counted_in_characters_loses_no_text(tmp_path):
    text = "Всё хорошо, что хорошо кончается. " * 9
    short = record(url(1), text.encode(), "conversion", "text/plain", len(text))
    pages, damage = read(tmp_path / "a.wet", short * 2)
    assert [each.payload.decode() for each in pages] == [text, text]
    assert len(damage) == 2


def test_arc_in_both_versions_and_after_damage(tmp_path):
    block = b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n<p>Hello"
    content = b"filedesc://a.arc 0.0.0.0 20080430204825 text/plain 4\n1 0\n\n"
    content += b"http://a.test/a b 10.0.0.1 20080430204825 text/html %d\n%s\nnonsense\n" % (len(block), block)
    content += b"http://a.test/2 10.0.0.1 20080430204825 text/html 200 c0ffee - 99 a.arc %d\n%s\n" % (len(block), block)
    content += b"http://a.test/old 10.0.0.1 19960430204825 text/html 8\n<p>Hello\n"
    pages, damage = read(tmp_path / "a.arc", content)
    assert urls(pages) == ["http://a.test/a b", "http://a.test/2", "http://a.test/old"]
    assert {each.payload for each in pages} == {b"<p>Hello"}
    assert len(damage) == 1


def test_pages_are_told_from_other_records(tmp_path):
    records = [
        response(f"<{url(0)}>", b"<p>a", "content-TYPE:\r\n TEXT/HTML;charset=koi8-r\r\n", "200"),
        response(url(1), b"<p>a", "Content-Type: application/xhtml+xml\r\n", extra="WARC-Truncated: length\r\n"),
        response(url(2), b"<!DOCTYPE html><p>a", ""),
        record(url(3), b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 200\r\nContent-Type: text/html\r\n\r\n<p>a"),
        record(url(4), b"<p>a", "resource", "text/html"),
        record(url(5), b"a", "conversion", "text/plain"),
        response("x", b"<p>a", status="404 Not Found"),
        response("x", b"GIF89a", "Content-Type: image/gif\r\n"),
        response("x", b"", kind="revisit"),
        record("dns:x", b"20080430", content_type="text/dns"),
        record("x", b"log", "resource", "text/plain"),
    ]
    pages, damage = read(tmp_path / "a.warc", b"".join(records))
    assert (urls(pages), damage) == (URLS, [])
    assert pages[0].content_type == "TEXT/HTML;charset=koi8-r"
    list(reader := CrawlReader(whole(storage.describe(str(tmp_path / "a.warc")))))
    assert reader.counts == {
        "pages_cut_by_crawler": 1,
        "responses_4xx": 1,
        "responses_not_html": 2,
        "revisit_records": 1,
        "resource_records": 1,
    }


@pytest.mark.parametrize("content", [b"<html>Access denied</html>", gzip.compress(b'{"text": "a"}\n'), b"PK\3\4"])
@pytest.mark.parametrize("name", ["a.warc.gz", "a.bin"])
def test_a_file_that_is_no_crawl_is_an_error(tmp_path, name, content):
    with pytest.raises(UsageError, match=f"{name} is not a WARC"):
        read(tmp_path / name, content)
    assert is_crawl(storage.describe(str(tmp_path / name))) == (name == "a.warc.gz")


def test_a_url_that_ends_like_the_opening_of_a_record(tmp_path):
    pages, damage = read(tmp_path / "a.warc", response("http://a.test/WARC/1.0", b"<p>a"))
    assert (urls(pages), damage) == (["http://a.test/WARC/1.0"], [])


def test_endless_damage_is_summed_up(tmp_path):
    pages, damage = read(tmp_path / "a.warc", b"WARC/1.0\r\nA: b\r\n" * 3000 + page(0))
    assert (len(pages), len(damage)) == (1, 1001)
    assert damage[-1].problem.startswith("2,000 more")


def test_an_empty_file_is_damage(tmp_path):
    assert read(tmp_path / "a.warc.gz", b"")[1][0].problem == "the file is empty"


def test_a_huge_record_is_passed_in_little_memory(tmp_path):
    (tmp_path / "a.warc.gz").write_bytes(members([page(0), response(url(1), b" " * (80 << 20)), page(2)]))
    tracemalloc.start()
    pages, damage = read(tmp_path / "a.warc.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (urls(pages), damage) == (URLS[:3], [])
    assert pages[1].oversize > warc_records.MAX_RECORD_BYTES > peak


def test_a_bomb_is_left_unfinished(tmp_path, monkeypatch):
    monkeypatch.setattr(warc_stream, "FREE_EXPANSION_BYTES", 1 << 20)
    records = [page(0), response(url(9), bytes(60 << 20)), page(1)]
    pages, damage = read(tmp_path / "a.warc.zst", b"".join(map(zstd.compress, records)))
    assert urls(pages) == URLS[:2]
    assert ["bomb" in each.problem for each in damage] == [True]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(LAYOUTS)), st.floats(0, 1), st.integers(0, 900), st.binary(max_size=40))
@example("zstd with a dictionary", 1 / 64, 1, b"")
def test_a_mangled_file_never_raises_and_never_loses_pages_silently(tmp_path_factory, layout, share, removed, added):
    content = LAYOUTS[layout]
    at = int(share * (len(content) - 1000))
    try:
        pages, damage = read(tmp_path_factory.getbasetemp() / "a.warc", content[:at] + added + content[at + removed :])
    except UsageError:
        assert at < 70
    else:
        assert len(pages) == 6 or damage or len(added) == removed


REAL = SHARED_DATA / "warc"
EXPECTED = json.loads((REAL / "expected.json").read_text()) if REAL.is_dir() else {}
# Pages beyond the expected count, and damage entries. A record that the file's end cuts off is lost.
IRREGULAR = {
    "commoncrawl/whirlwind.warc.wat.gz": (0, 1),
    "commoncrawl/cc-2026-12-head.warc.wet": (-1, 1),
    "commoncrawl/cc-2014-10-head.warc.wet": (-1, 2),
    "commoncrawl/ccnet-sample.warc.wet": (3, 4),
    "webrecorder/example-resource.warc.gz": (1, 0),
    "irregular/example-trunc.warc": (0, 1),
    "irregular/example-space-in-url.arc": (0, 1),
    "irregular/clipped.warc.gz": (-1, 1),
    "irregular/wet-unexpected-eof.wet.gz": (-1, 1),
}


@needs_data
@pytest.mark.parametrize("name", EXPECTED)
def test_real_archives_give_their_counts_and_agree_with_warcio(name):
    pages, damage = read(REAL / name)
    surplus, damaged = IRREGULAR.get(name, (0, 0))
    assert len(pages) == EXPECTED[name]["html_200"] + EXPECTED[name]["records"].get("conversion", 0) + surplus
    assert len(damage) == damaged
    if damaged or EXPECTED[name]["note"] or "brotli" in name:  # warcio cannot read these
        return
    with (REAL / name).open("rb") as file:
        theirs = {}
        for each in (records := ArchiveIterator(file, arc2warc=True)):
            body = each.content_stream().read()
            theirs[records.get_record_offset()] = (each.rec_headers["WARC-Target-URI"], body)
    assert [(each.url, decode_body(each.payload, each.headers, 10**7)) for each in pages] == [
        theirs[each.offset] for each in pages
    ]
