import gzip
import shutil
import sys
from collections import Counter

import pytest

from webtext.errors import UsageError, WebtextError
from webtext.pipeline.stages import extract, read
from webtext.pipeline.stages.filter import check, filter_documents

from support import (
    SHARED_DATA,
    dropped_rows,
    html_page,
    kept_rows,
    make_run,
    needs_data,
    prose,
    write_jsonl,
    write_warc,
)

HOSTS = ["spam.example", "a.b.spam.example:8080", "notspam.example", "spam.example.org", "bücher.example", "localhost"]
USER_FILTER = """
from webtext.filters.custom import Drop
from helper import WORD

def judge(document):
    if WORD in document.text:
        return Drop("Bad word", WORD)
    return document.text.upper() if document.text.startswith("loud") else "no" not in document.text
"""


def documents_run(folder, texts, filters, **settings):
    write_jsonl(folder / "in.jsonl", texts)
    return make_run(folder, sources={"s": {"kind": "documents", "paths": "in.jsonl", "filters": filters}}, **settings)


def filtered(run):
    check(run)
    parts = filter_documents(run, extract.extract_crawls(run) + read.read_texts(run))
    kept, dropped = kept_rows(run, parts), dropped_rows(run, parts)
    assert sum(part.read for part in parts) == len(kept) + len(dropped)
    return kept, Counter(row["reason"] for row in dropped)


def blocked_run(folder, content):
    (folder / "list").write_bytes(content)
    write_warc(folder / "in.warc", [(f"http://{host}/", html_page(prose(host))) for host in HOSTS])
    return make_run(folder, sources={"s": {"kind": "crawl", "paths": "in.warc", "filters": []}}, blocklists="list")


def test_without_filters_text_stays_as_given_and_gains_a_draw(tmp_path):
    kept, dropped = filtered(documents_run(tmp_path, ["  Hi,\r\n a@b.org ", " \n\u3000\u200b", "hi a b org"], []))
    assert [(row["text"], row["language"]) for row in kept] == [("  Hi,\r\n a@b.org ", None), ("hi a b org", None)]
    assert kept[0]["draw"] == kept[1]["draw"] is not None
    assert dropped == {"empty": 1}


def test_a_part_may_lose_everything(tmp_path):
    assert filtered(documents_run(tmp_path, ["Too short."], {"gopher": True})) == ([], {"gopher_min_words": 1})


@pytest.mark.parametrize(
    ("language", "message"),
    [("English", "Write 'en'"), ("pt-BR", "Write 'pt'"), ("eng", "Did you mean 'en'"), (["any", "de"], "not both")],
)
def test_unknown_languages_are_refused(tmp_path, language, message):
    with pytest.raises(UsageError, match=message):
        check(documents_run(tmp_path, ["a"], ["language"], language=language))


@needs_data
def test_a_fasttext_language_model(tmp_path):
    filters = {"language": {"model": str(SHARED_DATA / "langid/lid.176.ftz")}}
    texts = [prose(1), "Die alte Brücke wird im Frühjahr erneuert.\nViele Anwohner freuen sich darüber."]
    kept, dropped = filtered(documents_run(tmp_path, texts, filters, language="de"))
    assert ([row["language"] for row in kept], dropped) == (["de"], {"language": 1})
    with pytest.raises(UsageError, match="the model knows no code 'zu'"):
        check(documents_run(tmp_path, texts, filters, language="zu"))


@pytest.mark.parametrize(
    "content",
    [
        b"spam.example\nxn--bcher-kva.example",
        gzip.compress(b"spam.example\nxn--bcher-kva.example\n"),
        "\ufeff# a list\r\n\r\n  SPAM.example.  # why\r\n*.bücher.example\r\n".encode(),
        "spam.example\r\nbücher.example\r\n".encode("utf-16"),
        b"127.0.0.1 localhost\n::1 ip6-localhost\n0.0.0.0\tspam.example xn--bcher-kva.example #two\n",
        b"[Adblock Plus 2.0]\n! a list\n||spam.example^\nhttps://xn--bcher-kva.example/\n",
    ],
)
def test_blocklists_in_their_usual_forms(tmp_path, content):
    run = blocked_run(tmp_path, content)
    kept, dropped = filtered(run)
    assert [row["url"].split("/")[2] for row in kept] == ["notspam.example", "spam.example.org", "localhost"]
    assert (dropped, run.findings.damaged) == ({"blocklist": 3}, [])


def test_a_line_that_is_no_domain_is_damage_and_blocks_nothing(tmp_path):
    run = blocked_run(tmp_path, b"spam.example\nnotspam.example/one/page\n")
    assert filtered(run)[1] == {"blocklist": 2}
    assert [damage.offset for damage in run.findings.damaged] == [13]


def test_an_empty_blocklist(tmp_path):
    assert filtered(blocked_run(tmp_path, b"# nothing yet\n"))[1] == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>\n<p>Not found</p>\n", "is not a domain"),
        (gzip.compress(b"spam.example\n" * 99)[:-9], "cut off"),
    ],
)
def test_unusable_blocklists_are_refused(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        filtered(blocked_run(tmp_path, content))


def test_a_user_filter_keeps_drops_rewrites_and_is_never_stale(tmp_path):
    (tmp_path / "mine.py").write_text(USER_FILTER)
    write_jsonl(tmp_path / "in.jsonl", ["a cat", "a dog", "no", "loud a@b.org"])
    source = {"kind": "documents", "paths": "in.jsonl", "filters": {"custom": "mine:judge", "personal_data": True}}
    for word, other in (("cat", "dog"), ("dog", "cat")):
        (tmp_path / "helper.py").write_text(f"WORD = {word!r}")
        kept, dropped = filtered(make_run(tmp_path, sources={"s": source}))
        assert [row["text"] for row in kept] == [f"a {other}", "LOUD <EMAIL>"]
        assert dropped == {"custom_bad_word": 1, "custom_judge": 1}
    assert "helper" not in sys.modules


def test_workers_get_a_package_and_its_data_through_the_work_folder(tmp_path):
    package = tmp_path / "rules"
    package.mkdir()
    (package / "words.txt").write_text("cat")
    (package / "pets.py").write_text(
        "from pathlib import Path\n"
        "def keep(document): return Path(__file__).with_name('words.txt').read_text() in document.text"
    )
    custom = {"function": "rules.pets:keep", "files": "rules/words.txt"}
    run = documents_run(tmp_path, ["a cat", "a dog"], {"custom": custom})
    perform = run.executor.run
    parts = read.read_texts(run)
    run.executor.run = lambda phase: (shutil.rmtree(package), perform(phase))
    assert [row["text"] for row in kept_rows(run, filter_documents(run, parts))] == ["a cat"]


@pytest.mark.parametrize(
    ("function", "source", "error", "message"),
    [
        ("mine.py:f", "", UsageError, "as module:function"),
        ("absent:f", "", UsageError, "no module absent"),
        ("mine:g", "def f(document): return True", UsageError, "no attribute 'g'"),
        ("mine:f", "def f(:", UsageError, "mine.py, line 1"),
        ("mine:f", "def f(document): pass", WebtextError, "mine:f returned NoneType"),
        ("mine:f", "def f(document): return 1 / 0", WebtextError, "mine:f raised ZeroDivisionError"),
    ],
)
def test_a_wrong_user_filter_is_named(tmp_path, function, source, error, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(error, match=message):
        filtered(documents_run(tmp_path, ["text"], {"custom": function}))
