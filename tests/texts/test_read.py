import csv
import gzip
import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext.errors import UsageError
from webtext.manifests.schema import Findings
from webtext.pipeline.sources import documents, slices
from webtext.pipeline.sources.settings import Documents
from webtext.pipeline.stages import read

from support import dropped_rows, kept_rows, make_run, prose, write_jsonl, write_warc


def run_of(folder, *paths, kind="documents", skip=(), **settings):
    return make_run(folder, sources={"s": {"kind": kind, "paths": list(paths), **settings}}, skip=list(skip))


def outcome(run):
    """Return the kept rows, the dropped rows and the damage."""
    read.check(run)
    parts = read.read_texts(run)
    kept, dropped = kept_rows(run, parts), dropped_rows(run, parts)
    assert sum(part.read for part in parts) == len(kept) + len(dropped)
    return (
        kept,
        dropped,
        [each for part in parts for note in part.notes for each in run.work.read_json(note, Findings).damaged],
    )


def test_text_and_id_are_the_same_in_every_format(tmp_path):
    text = '  Spaces,\n\n"quotes" \0 and é <|endoftext|>\n'
    write_jsonl(tmp_path / "in [1]/a b.jsonl", [text])
    (tmp_path / "in [1]/a.json.gz").write_bytes(gzip.compress(json.dumps([{"text": text}]).encode()))
    (tmp_path / "in [1]/a.txt").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    pq.write_table(pa.table({"text": [text]}), tmp_path / "in [1]/a.parquet")
    pq.write_table(pa.table({"text": [text.encode()]}), tmp_path / "in [1]/binary.parquet")
    with (tmp_path / "in [1]/a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], [text]])
    kept, _, _ = outcome(run_of(tmp_path, "in [1]"))
    assert Counter((row["id"], row["text"]) for row in kept) == {(kept[0]["id"], text): 6}


def test_rows_without_text_are_dropped_with_a_reason(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", ["", " \n", {"text": None}, {"url": "http://a.test/"}, {"text": [1]}, "a\udbc0"])
    kept, dropped, damaged = outcome(run_of(tmp_path, "a.jsonl"))
    assert ([row["text"] for row in kept], damaged) == (["a\ufffd"], [])
    assert [row["reason"] for row in dropped] == ["empty"] * 2 + ["read_no_text"] * 3


def test_fields_can_be_named_and_nested(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"body": "b", "metadata": {"url": "http://me:secret@a.test/"}}])
    (row,), _, _ = outcome(run_of(tmp_path, "a.jsonl", text_field="body", url_field="metadata.url"))
    assert (row["text"], row["url"]) == ("b", "http://a.test/")


def test_the_url_is_found_where_data_sets_keep_it(tmp_path):
    rows = [{"metadata": {"url": "a.test"}}, {"url": None, "meta": {"url": "b.test"}}, {"metadata": "none"}]
    write_jsonl(tmp_path / "a.jsonl", [{"text": "a", **row} for row in rows])
    pq.write_table(pa.table({"text": ["a"], "metadata": [{"url": b"c.test"}]}), tmp_path / "b.parquet")
    kept, _, _ = outcome(run_of(tmp_path, "a.jsonl", "b.parquet"))
    assert [row["url"] for row in kept] == ["a.test", "b.test", None, "c.test"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "text_field: there is no field `text` in .*a.jsonl. Its fields are: 'body', 'meta.url'"),
        ({"text_field": "meta"}, "text_field: there is no field `meta`"),
        ({"text_field": "body", "url_field": "link"}, "url_field: there is no field `link`"),
    ],
)
def test_a_wrong_field_lists_those_that_exist(tmp_path, settings, message):
    write_jsonl(tmp_path / "a.jsonl", [{"body": "b", "meta": {"url": "u"}}])
    with pytest.raises(UsageError, match=f"sources.s.{message}"):
        read.check(run_of(tmp_path, "a.jsonl", **settings))


def test_one_wrong_file_among_many_is_found(tmp_path):
    for number in range(100):
        write_jsonl(tmp_path / f"in/{number}.jsonl", ["a"])
    write_warc(tmp_path / "in/55.warc.gz", [("http://a.test/", b"a")])
    with pytest.raises(UsageError, match=r"sources.s.paths: .*55.warc.gz is a web archive.*kind: crawl"):
        read.check(run_of(tmp_path, "in"))


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"caf\xe9", "not UTF-8"), (gzip.compress(prose(1).encode())[:-9], "cut off"), (bytes(range(9)) * 99, "binary")],
    ids=["latin-1", "cut", "binary"],
)
def test_a_damaged_text_file_gives_no_document(tmp_path, content, problem):
    (tmp_path / "a.txt").write_bytes(content)
    kept, dropped, (damage,) = outcome(run_of(tmp_path, "a.txt"))
    assert (kept, dropped) == ([], [])
    assert problem in damage.problem


def test_a_flood_of_damage_is_summed_up(tmp_path):
    (tmp_path / "a.jsonl").write_text("no\n" * 1500 + '{"text": "a"}')
    kept, _, damaged = outcome(run_of(tmp_path, "a.jsonl"))
    assert (len(kept), len(damaged)) == (1, 1001)
    assert damaged[-1].problem.startswith("500 more")


def test_a_large_file_is_shared_out(tmp_path, monkeypatch):
    monkeypatch.setattr(slices, "SLICE_BYTES", 1000)
    texts = [prose(seed, 2) for seed in range(100)]
    write_jsonl(tmp_path / "a.jsonl", texts)
    pq.write_table(pa.table({"text": texts}), tmp_path / "a.parquet", row_group_size=9)
    for name in ("a.jsonl", "a.parquet"):
        run = run_of(tmp_path, name)
        assert [row["text"] for row in outcome(run)[0]] == texts
        assert len(set(bytes(run.used).split())) > 4


def test_a_record_can_be_skipped(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", ["a", "b"])
    kept, dropped, _ = outcome(run_of(tmp_path, "a.jsonl", skip=[f"{path}@14"]))
    assert ([row["text"] for row in kept], [row["reason"] for row in dropped]) == (["a"], ["skipped"])


def test_a_fifty_megabyte_line_goes_through_and_a_larger_text_does_not(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", ["word " * 10_000_000])
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"a" * (documents.MAX_TEXT_BYTES + 1), 1))
    (kept,), (dropped,), _ = outcome(run_of(tmp_path, "a.jsonl", "b.txt.gz"))
    assert (len(kept["text"]), dropped["reason"]) == (50_000_000, "read_too_large")


def test_books_can_be_rows_or_files(tmp_path):
    book = "*** START OF THE PROJECT GUTENBERG EBOOK A ***\n\nA tale.\n\n*** END OF THE PROJECT GUTENBERG EBOOK A ***"
    write_jsonl(tmp_path / "in/a.jsonl", [book, book.replace("A tale.", "")])
    (tmp_path / "in/b.txt").write_text(book)
    kept, (dropped,), _ = outcome(run_of(tmp_path, "in", kind="books"))
    assert ([row["text"] for row in kept], dropped["reason"]) == (["A tale."] * 2, "empty")


def test_wikipedia_can_be_a_dump_or_rows(tmp_path):
    write_jsonl(tmp_path / "in/wiki_00", [{"title": "A", "text": "A\n\nKept [[as]] given.", "url": "http://w.test/A"}])
    page = "<page><title>B</title><ns>0</ns><revision><text>A [[b]].</text></revision></page>"
    (tmp_path / "in/x.xml").write_text(f'<mediawiki xml:lang="en">{page}</mediawiki>')
    kept, _, _ = outcome(run_of(tmp_path, "in", kind="wikipedia"))
    assert {row["url"]: row["text"] for row in kept} == {
        "http://w.test/A": "A\n\nKept [[as]] given.",
        "https://en.wikipedia.org/wiki/B": "B\n\nA b.",
    }
    with pytest.raises(UsageError, match="kind: wikipedia"):
        read.check(run_of(tmp_path, "in"))


def test_sources_outside_the_recipe_can_be_read(tmp_path):
    write_jsonl(tmp_path / "other.jsonl", ["b"])
    run = run_of(tmp_path, "unread.jsonl")
    (part,) = read.read_sources(run, {"like": Documents(paths=("other.jsonl",))})
    assert (part.source, kept_rows(run, [part])[0]["text"]) == ("like", "b")
