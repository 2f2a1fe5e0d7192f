import csv
import gzip
import io
import json
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from webtext import storage
from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.rows import can_split, lookup, read_rows
from webtext.pipeline.sources.slices import Slice, whole

ROWS = [{"text": 'One, "two"; three\nfour', "url": "http://a.test/"}, {"text": " é\0😀 ", "url": "http://b.test/"}]


@pytest.fixture
def read(tmp_path):
    def read_file(name, content, fields=("text", "url")):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        items = list(read_rows(whole(storage.describe(str(tmp_path / name))), fields))
        damaged = [item for item in items if isinstance(item, Damage)]
        return [item[1] for item in items if not isinstance(item, Damage)], damaged

    return read_file


def as_csv(header=("text", "url"), **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows([header, *(row.values() for row in ROWS)])
    return content.getvalue()


def as_parquet(rows, **options):
    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), content, **options)
    return content.getvalue()


JSON_LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FORMS = {
    "plain.jsonl": JSON_LINES,
    "no-suffix": JSON_LINES.rstrip(),
    "lines.json.gz": gzip.compress(JSON_LINES.encode()),
    "windows.jsonl": "\ufeff\r\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "joined.jsonl": "\ufeff".join(JSON_LINES.splitlines(keepends=True)),
    "powershell.jsonl": JSON_LINES.encode("utf-16"),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "jq.json": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "table.parquet": as_parquet(ROWS),
    "plain.csv": as_csv(),
    "tabs.tsv": as_csv(delimiter="\t"),
    "semicolons.csv": "\ufeffsep=;\r\n" + as_csv(delimiter=";"),
    "titled.csv": "Export of text in May\n,\n\n" + as_csv((" Text", "URL")) + ",\n",
    "padded.csv": as_csv(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "rows.txt": JSON_LINES,
    "mac.csv": as_csv(lineterminator="\r", quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("fields", [("text", "url"), ()])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(read, name, fields):
    rows, damaged = read(name, FORMS[name], fields)
    assert ([{key.lower(): value for key, value in row.items()} for row in rows], damaged) == (ROWS, [])


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (b'{"text": "cut', "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        (b'{"text": ' + b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:15],
)
def test_a_bad_line_costs_that_line(read, line, problem):
    rows, (damage,) = read("a.jsonl", b'{"text": "a"}\n' + line + b'\n{"text": "b"}\n')
    assert (rows, damage.offset) == ([{"text": "a"}, {"text": "b"}], 14)
    assert problem in damage.problem


def test_what_python_writes_is_read(read):
    rows, damaged = read("a.jsonl", json.dumps({"text": "a\udbc0b😀", "score": float("nan")}))
    assert (rows[0]["text"], damaged) == ("a\ufffdb😀", [])


@pytest.mark.parametrize("cut", [1, 10])
def test_a_cut_off_array_is_damage(read, cut):
    rows, (damage,) = read("a.json", json.dumps(ROWS)[:-cut])
    assert rows == (ROWS if cut == 1 else ROWS[:1])
    assert "cut off" in damage.problem


def test_an_array_streams_across_blocks(read):
    rows = [{"text": "é" * size} for size in (10, 1_500_000, *range(2000))]
    assert read("a.json", json.dumps(rows, ensure_ascii=False)) == (rows, [])


@pytest.mark.parametrize(
    ("line", "problem"),
    [(b'"open,2', "quotes"), (b"a, b,2", "has 3 cells"), (b"caf\xe9,2", "not UTF-8")],
)
def test_a_bad_csv_row_costs_that_row(read, line, problem):
    rows, (damage,) = read("a.csv", b"text,n\na,1\n" + line + b'\nb,3\n"c",4\n')
    assert ([row["text"] for row in rows], damage.offset) == (["a", "b", "c"], 11)
    assert problem in damage.problem


@pytest.mark.parametrize(
    ("content", "texts", "problem"),
    [
        ("text,n,note\na,1,x\nb,2\nc\nd", "abcd", None),
        ("n,text,note\n1,a\n2\n3,b\n", "ab", "Quote cells"),
        ("text,n\na\nb,2\n", "ab", None),
        ("n,text,note\n1,a,x\n2,b\n", "ab", None),
        ("n,text,note\n1,a,x\n2,b", "a", "cut off"),
        ("text,n\na,1\nExported today\n", "a", "footer"),
    ],
)
def test_a_csv_row_may_lack_its_last_cells(tmp_path, content, texts, problem):
    (tmp_path / "a.csv").write_text(content)
    rows = list(read_rows(whole(storage.describe(str(tmp_path / "a.csv"))), ["text"]))
    assert [row[1]["text"] for row in rows if not isinstance(row, Damage)] == list(texts)
    assert [problem in row.problem for row in rows if isinstance(row, Damage)] == [True] * bool(problem)


def test_quotes_that_never_close_are_not_read_again_and_again(read):
    rows, damaged = read("a.csv", "text,n\n" + 'x","y\n' * 20_000)
    assert (rows, [each.problem.rpartition(" ")[2] for each in damaged]) == ([], ["1", "19999"])


def test_a_tsv_file_need_not_quote(read):
    assert read("a.tsv", 'text\tn\n"Hi," she said\t1\n') == ([{"text": '"Hi," she said', "n": "1"}], [])


def test_a_csv_cell_may_be_huge(read):
    assert read("a.csv", 'text\n"' + "word\n" * 500_000 + '"\n') == ([{"text": "word\n" * 500_000}], [])


def test_a_line_of_text_is_a_row(read):
    assert read("a.txt", "one\r\n\r\n two\n") == ([{"text": "one"}, {"text": " two"}], [])


def test_dots_reach_nested_fields(read):
    for name, content in (("a.jsonl", json.dumps), ("a.parquet", lambda row: as_parquet([row]))):
        (row,), _ = read(name, content({"meta": {"url": "u"}, "a.b": "flat"}), ("meta.url", "a.b"))
        assert (lookup(row, "meta.url"), lookup(row, "a.b"), lookup(row, "meta.url.x")) == ("u", "flat", None)


def test_parquet_slices_share_out_each_row_once(tmp_path):
    rows = [{"text": str(number)} for number in range(1000)]
    (tmp_path / "a").write_bytes(as_parquet(rows, row_group_size=70))
    file = storage.describe(str(tmp_path / "a"))
    pieces = [Slice(file, *edges) for edges in pairwise(file.size * number // 5 for number in range(6))]
    assert can_split(file)
    assert [values for piece in pieces for _, values in read_rows(piece)] == rows


def test_damaged_parquet_costs_its_row_group_or_its_file(read):
    content = as_parquet([{"text": f"{number} " * 50} for number in range(300)], row_group_size=100)
    start = pq.read_metadata(io.BytesIO(content)).row_group(1).column(0).data_page_offset
    rows, damaged = read("a.parquet", content[:start] + b"\xff" * 20 + content[start + 20 :])
    assert (len(rows), len(damaged)) == (200, 1)
    assert "cut off" in read("a.parquet", content[:-100])[1][0].problem


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"WARC/1.0\r\n"), "kind: crawl"),
        (b"%PDF-1.7", "a PDF"),
        (b"PK\x03\x04" + bytes(26) + b"[Content_Types].xml", "spreadsheet"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"<mediawiki xmlns=''>", "kind: wikipedia"),
    ],
)
def test_a_file_of_the_wrong_kind_is_named(read, content, message):
    with pytest.raises(UsageError, match=f"a.jsonl .*{message}"):
        read("a.jsonl", content)
