import bz2
import gzip
import lzma
import random
from itertools import pairwise

import pytest
from backports import zstd

from webtext import storage
from webtext.manifests.schema import Damage
from webtext.pipeline.sources import streams
from webtext.pipeline.sources.slices import Slice, whole
from webtext.pipeline.sources.streams import DamagedStream, line_chunks, numbered_lines, read_blocks

COMPRESSORS = {
    "gzip": gzip.compress,
    "bzip2": lambda data: bz2.compress(data, 1),
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
}
LINES = b"".join(f"{number} € {random.Random(number).random()}\n".encode() for number in range(12_000))
each_compression = pytest.mark.parametrize("compression", COMPRESSORS)


@pytest.fixture
def stored(tmp_path):
    def store(content):
        (tmp_path / "input").write_bytes(content)
        return storage.describe(str(tmp_path / "input"))

    return store


def lines_and_damage(piece):
    items = list(line_chunks(piece))
    lines = [line for item in items if not isinstance(item, Damage) for line in numbered_lines(item)]
    return lines, [item for item in items if isinstance(item, Damage)]


@each_compression
def test_every_member_is_read(stored, compression):
    compress = COMPRESSORS[compression]
    file = stored(compress(LINES[:1001]) + compress(b"") + compress(LINES[1001:]) + bytes(512))
    assert b"".join(read_blocks(whole(file))) == LINES


@each_compression
@pytest.mark.parametrize("keep", [12, 90_000, -1, -5])
def test_a_cut_off_file_gives_its_whole_lines_and_damage(stored, compression, keep):
    lines, (damage,) = lines_and_damage(whole(stored(COMPRESSORS[compression](LINES)[:keep])))
    assert f"{compression} data is cut off" in damage.problem
    assert [line for _, line in lines] == LINES.splitlines(keepends=True)[: len(lines)]
    assert lines or keep == 12


@each_compression
@pytest.mark.parametrize("place", [0, 40_000])
def test_a_flipped_byte_in_a_later_member_is_damage(stored, compression, place):
    second = bytearray(COMPRESSORS[compression](LINES))
    second[place] ^= 0x55
    blocks = read_blocks(whole(stored(COMPRESSORS[compression](b"first\n") + second)))
    assert next(blocks) == b"first\n"
    with pytest.raises(DamagedStream, match="input: the"):
        list(blocks)


def test_zstd_may_declare_a_two_gibibyte_window(stored):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    assert b"".join(read_blocks(whole(stored(compressor.compress(LINES) + compressor.flush())))) == LINES


def test_a_bomb_is_given_up(stored, monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION_BYTES", 1 << 20)
    lines, (damage,) = lines_and_damage(whole(stored(zstd.compress(b"a\n" + bytes(50 << 20)))))
    assert lines == [(0, b"a\n")]
    assert "decompression bomb" in damage.problem
    assert damage.offset < 3 << 20


def test_an_overlong_line_costs_only_itself(stored, monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 2 << 20)
    long = b"x" * (3 << 20)
    lines, damaged = lines_and_damage(whole(stored(b"a\n" + long + b"\nb\n" + long)))
    assert lines == [(0, b"a\n"), (len(long) + 3, b"b\n")]
    assert [each.offset for each in damaged] == [2, len(long) + 5]


@pytest.mark.parametrize("step", [1, 2, 3, 7])
def test_slices_share_out_each_line_once(stored, step):
    file = stored(b"one\n\ntwo two two two\r\nx\nlast")
    edges = [*range(0, file.size, step), file.size]
    sliced = [line for start, end in pairwise(edges) for line in lines_and_damage(Slice(file, start, end))[0]]
    assert sliced == lines_and_damage(whole(file))[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_character_survives_the_edge_of_a_block(stored, encoding):
    text = "€😀" * 300_000 + "\nend"
    lines, damaged = lines_and_damage(whole(stored(gzip.compress(text.encode(encoding), 1))))
    assert ([line.decode() for _, line in lines], damaged) == (text.splitlines(keepends=True), [])
