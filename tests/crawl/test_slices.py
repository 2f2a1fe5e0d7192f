import gzip
import os
import random

import pytest
from backports import zstd
from crawl_support import crawl_run, extracted, members, page, read, record, url

from webtext import storage
from webtext.errors import UsageError, WebtextError
from webtext.pipeline.sources import slices
from webtext.pipeline.sources.slices import check_skips, open_input, plan_slices, skips_for
from webtext.pipeline.stages import extract
from webtext.storage import InputFile

MIB = 1 << 20


@pytest.mark.parametrize(("size", "count"), [(0, 1), (22, 1), (64, 4), (128, 8), (1000, 8), (10_240, 40)])
def test_slices_cover_a_file_and_depend_on_its_size_alone(size, count):
    file = InputFile("a", size * MIB, "")
    pieces = [piece for (piece,) in plan_slices([file], lambda _: True)]
    assert len(pieces) == count
    assert [0] + [piece.end for piece in pieces] == [piece.start for piece in pieces] + [file.size]
    assert len(plan_slices([file], lambda _: False)) == 1


def test_an_added_small_file_disturbs_one_group():
    files = [InputFile(f"/data/{number}", 2000, "") for number in range(20_001)]
    assert len(plan_slices(files[:32], bool)) == 32
    before, after = plan_slices(files[1:], bool), plan_slices(files, bool)
    assert len(before) == 16
    assert len(set(before) - set(after)) == 1
    assert sorted(piece.file.path for group in after for piece in group) == sorted(file.path for file in files)


def decoys(pack):
    """Pages between downloads of other archives, whose records must never be taken for the file's own."""
    inner = [page(number) for number in range(100, 104)]
    nested = [record("x", content, "resource", "application/warc") for content in (b"".join(inner), members(inner))]
    broken = page(99).replace(b"Content-Length", b"Content-Size")
    records = [*map(page, range(10)), *nested * 3, broken]
    random.Random(0).shuffle(records)
    return pack(records)


def stored_blocks(records):
    content = b"".join(records)
    return members((content[at : at + 3000] for at in range(0, len(content), 3000)), 0)


@pytest.mark.parametrize(
    "pack",
    [
        b"".join,
        members,
        lambda records: members(records, 0),
        lambda records: gzip.compress(b"".join(records), 0),
        lambda records: b"".join(map(zstd.compress, records)),
        stored_blocks,
    ],
)
@pytest.mark.parametrize("size", [611, 2500, 9000])
def test_each_record_is_read_once_wherever_the_edges_fall(tmp_path, monkeypatch, pack, size):
    _, damage = read(tmp_path / "a.warc", decoys(pack))
    monkeypatch.setattr(slices, "MAX_SLICE_BYTES", size)
    kept, dropped, findings = extracted(crawl_run(tmp_path, "a.warc"))
    assert sorted(row["url"] for row in kept + dropped) == [url(number) for number in range(10)]
    assert findings.counts == {"web": {"resource_records": 6}}
    assert findings.damaged == damage and len(damage) == 1


@pytest.mark.parametrize("pack", [b"".join, members])
def test_an_edge_at_or_beside_a_record_needs_no_second_reading(tmp_path, monkeypatch, pack):
    (tmp_path / "a.warc").write_bytes(pack([page(0), page(1), page(2)]))
    file = storage.describe(str(tmp_path / "a.warc"))
    for edge in range(len(pack([page(0)])) - 5, len(pack([page(0)])) + 5):
        plan = [(slices.Slice(file, 0, edge),), (slices.Slice(file, edge, file.size),)]
        monkeypatch.setattr(extract, "plan_slices", lambda *_, plan=plan: plan)
        kept, _, _ = extracted(run := crawl_run(tmp_path, "a.warc"))
        assert [row["url"] for row in kept] == [url(0), url(1), url(2)]
        assert len(set(bytes(run.used).split())) == 2


def test_a_file_that_changes_while_it_is_read_fails(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"one")
    with pytest.raises(WebtextError, match="changed during the run"), open_input(storage.describe(str(path))) as file:
        file.read(1)
        os.utime(path, (1, 1))


def test_a_short_read_is_never_the_end_of_a_file(tmp_path, monkeypatch):
    path = tmp_path / "a"
    path.write_bytes(b"one")
    monkeypatch.setattr(storage, "describe", lambda path: InputFile(path, 9, ""))
    with pytest.raises(WebtextError, match="ended after 3 of its 9"), open_input(storage.describe(str(path))) as file:
        file.read()


def test_skip_entries_reach_only_their_file_and_must_match_one():
    first, second = InputFile("http://me:secret@host.test/a@b", 1, ""), InputFile("/c", 1, "")
    skip = ["http://host.test/a@b@7", "/c@0"]
    assert skips_for([slices.whole(first)], skip) == (skip[0],)
    check_skips(skip, [first, second])
    for wrong in ("/d@0", "/c", "/c@x"):
        with pytest.raises(UsageError, match="matches no input"):
            check_skips([wrong], [first, second])
