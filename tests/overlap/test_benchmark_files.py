import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from overlap_support import around, clean, outcome, words

from webtext.errors import UsageError
from webtext.pipeline.sources import benchmarks
from webtext.pipeline.stages import decontaminate

from support import make_run, write_jsonl

FIRST, SECOND, ANSWER = words(1, 30), words(2, 30), words(3, 9)
ROWS = [{"id": 1, "question": FIRST, "answer": None}, {"id": 2, "question": SECOND, "answer": ANSWER}]
DOCUMENTS = [around(number, text) for number, text in enumerate([FIRST, SECOND, ANSWER])]
FILES = {
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS, indent=2),
    "nested.jsonl": "\n".join(
        json.dumps({"question": {"stem": row["question"], "choices": [{"text": row["answer"]}]}}) for row in ROWS
    ),
    "header.csv": f"id,question,answer\n1,{FIRST},\n2,{SECOND},{ANSWER}\n",
    "titled.csv": f"\ufeffThe quiz;;\r\n;;\r\nID;Question;Answer\r\n1;{FIRST};\r\n;;\r\n2;{SECOND};{ANSWER}\r\n",
    "headerless.csv": f'"{FIRST}",1,2,A\n{SECOND},{ANSWER},4,B\n',
    "tabs.tsv": f'question\tanswer\n"{FIRST}\t\n{SECOND}\t{ANSWER}\n',
    "plain.txt": f" {FIRST} \n\n{SECOND} {ANSWER}\n",
}


def cut_documents(result):
    return [document not in result.texts for document in DOCUMENTS]


def check(folder, benchmark):
    sources = {"web": {"kind": "documents", "paths": "web.jsonl"}}
    decontaminate.check(make_run(folder, sources=sources, benchmarks={"quiz": benchmark}))


@pytest.mark.parametrize("name", FILES)
def test_all_text_is_read_in_each_layout(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    result = clean(tmp_path, DOCUMENTS, tmp_path / name)
    assert cut_documents(result) == [True, True, name != "plain.txt"]
    assert result.reports["quiz"].examples == 2


def test_a_folder_of_parquet_and_compressed_files_is_one_benchmark(tmp_path):
    (folder := tmp_path / "quiz [test]").mkdir()
    pq.write_table(pa.table({"question": [FIRST], "answers": [{"text": [ANSWER.encode()]}]}), folder / "a.parquet")
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(json.dumps({"q": SECOND + "\0\udbc0"}).encode()))
    assert cut_documents(clean(tmp_path, DOCUMENTS, folder)) == [True] * 3


@pytest.mark.parametrize(
    ("name", "field", "cut"),
    [
        ("lines.jsonl", "answer", [False, False, True]),
        ("titled.csv", "question", [True, True, False]),
        ("nested.jsonl", "question.choices.text", [False, False, True]),
        ("nested.jsonl", "question", [True, True, True]),
    ],
)
def test_named_fields_are_the_only_ones_read(tmp_path, name, field, cut):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert cut_documents(clean(tmp_path, DOCUMENTS, tmp_path / name, fields=[field])) == cut


@pytest.mark.parametrize("name", ["lines.jsonl", "header.csv"])
def test_a_wrong_field_is_refused_with_those_that_exist(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    with pytest.raises(UsageError, match=r"benchmarks.quiz.fields: .*'query'.*question, answer"):
        check(tmp_path, {"paths": name, "fields": ["question", "query"]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("quiz.jsonl", b"", "no rows with text"),
        ("quiz.csv", b"", "no rows with text"),
        ("quiz.csv", b"question,answer\n", "no rows with text"),
        ("quiz.jsonl", b'{"label": 1}\n', "no rows with text"),
        ("quiz.txt", b"far too short\n" * 3, "none of its 3 examples has 8 words"),
        ("quiz.jsonl", b'{"text": "cut o', "not valid JSON"),
        ("quiz.txt", b"caf\xe9 " + FIRST.encode(), "not UTF-8"),
    ],
)
def test_a_benchmark_without_ngrams_is_refused_before_any_work(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"benchmarks.quiz: .*{name}.*{message}"):
        check(tmp_path, name)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"benchmarks\.quiz: no file"):
        check(tmp_path, "quiz.jsonl")


def test_few_long_words_outside_ascii_yield_no_ngrams(tmp_path):
    with pytest.raises(UsageError, match="yields no n-grams"):
        clean(tmp_path, DOCUMENTS, ["здравствуйте товарищи"])


def test_a_cut_off_benchmark_fails_the_run(tmp_path):
    (path := tmp_path / "quiz.txt.gz").write_bytes(gzip.compress(f"{FIRST}\n{words(4, 500)}\n".encode())[:-20])
    with pytest.raises(UsageError, match="cut off"):
        clean(tmp_path, DOCUMENTS, path)


def test_an_oversized_example_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmarks, "MAX_EXAMPLE_BYTES", 100)
    with pytest.raises(UsageError, match="one example a line"):
        check(tmp_path, str(write_jsonl(tmp_path / "quiz.jsonl", [FIRST])))


def test_a_benchmark_that_is_mostly_too_short_is_pointed_out(tmp_path):
    write_jsonl(tmp_path / "web.jsonl", DOCUMENTS)
    write_jsonl(tmp_path / "quiz.jsonl", [FIRST, "too short", "and so is this"])
    sources = {"web": {"kind": "documents", "paths": "web.jsonl"}}
    outcome(run := make_run(tmp_path, sources=sources, benchmarks={"quiz": "quiz.jsonl"}))
    assert "2 of 3 examples have fewer than 8 words" in run.findings.warnings[0]
