import random

import numpy as np
import pyarrow as pa
import pytest
from overlap_support import filtered_parts, words

from webtext.errors import UsageError
from webtext.filters.wikipedia_share import MAX_SPACING, sample_grams, spacing_for, wikipedia_shares
from webtext.pipeline.stages import wikipedia_text

from support import dropped_rows, kept_rows, make_run, write_jsonl

ARTICLES = [words(("article", number), 400) for number in range(5)]
MIRROR = f"{words(1, 40)} {ARTICLES[0].upper()}"
QUOTING = f"{words(2, 300)} {words(('article', 1), 100)}"
PAGES = [MIRROR, QUOTING, words(3, 200), "Short."]
WEB = {"kind": "documents", "paths": "web.jsonl"}
WIKI = {"kind": "wikipedia", "paths": "wiki.jsonl"}


def dropped_texts(folder, articles=ARTICLES, **settings):
    write_jsonl(folder / "web.jsonl", PAGES)
    write_jsonl(folder / "wiki.jsonl", articles)
    run = make_run(folder, **settings)
    wikipedia_text.check(run)
    before = filtered_parts(run)
    parts = wikipedia_text.drop_wikipedia_text(run, before)
    assert {row["reason"] for row in dropped_rows(run, parts)} <= {"wikipedia_text"}
    assert [part.source for part in parts] == [part.source for part in before]
    kept = [row["text"] for row in kept_rows(run, parts)]
    return [row["text"] for row in kept_rows(run, before) if row["text"] not in kept]


def shares(texts, articles, spacing=1):
    return wikipedia_shares(pa.array(texts), np.unique(sample_grams(pa.array(articles), spacing)), spacing)


@pytest.mark.parametrize(
    ("settings", "dropped"),
    [
        ({"sources": {"web": WEB, "wiki": WIKI}}, [MIRROR]),
        ({"sources": {"web": WEB, "wiki": WIKI | {"filters": ["wikipedia"]}}}, [MIRROR]),
        ({"sources": {"web": WEB}, "wikipedia_text": "wiki.jsonl"}, [MIRROR]),
        ({"sources": {"web": WEB}, "wikipedia_text": {"paths": "wiki.jsonl", "max_share": 0.2}}, [MIRROR, QUOTING]),
        ({"sources": {"web": WEB}}, []),
        ({"sources": {"web": WEB, "wiki": WIKI}, "wikipedia_text": False}, []),
        ({"sources": {"web": WEB | {"filters": []}, "wiki": WIKI}}, []),
    ],
)
def test_pages_that_are_mostly_wikipedia_text_are_dropped(tmp_path, settings, dropped):
    assert dropped_texts(tmp_path, **settings) == dropped


def test_a_sampled_index_of_many_buckets_gives_the_same_verdicts(tmp_path, monkeypatch):
    monkeypatch.setattr(wikipedia_text, "spacing_for", lambda size: MAX_SPACING)
    monkeypatch.setattr(wikipedia_text, "buckets_for", lambda size: 300)
    assert dropped_texts(tmp_path, sources={"web": WEB, "wiki": WIKI}) == [MIRROR]


def test_articles_too_short_for_an_ngram_drop_nothing(tmp_path):
    assert dropped_texts(tmp_path, ["Short."], sources={"web": WEB}, wikipedia_text="wiki.jsonl") == []


@pytest.mark.parametrize(
    ("articles", "web", "path", "message"),
    [
        (ARTICLES, WEB, "missing.xml", "wikipedia_text: no file"),
        ([""], WEB, "wiki.jsonl", "no articles"),
        (ARTICLES, WEB | {"filters": []}, "wiki.jsonl", "no source has the `wikipedia` filter"),
    ],
)
def test_an_exclusion_that_cannot_work_is_refused(tmp_path, articles, web, path, message):
    with pytest.raises(UsageError, match=message):
        dropped_texts(tmp_path, articles, sources={"web": web}, wikipedia_text=path)


def test_an_unsampled_share_is_exact():
    two_runs = f"{words(('article', 0), 30)} {words(4, 50)} {words(('article', 1), 20)}"
    texts = ["", ARTICLES[2], QUOTING, two_runs, words(("article", 0), 6)]
    assert shares(texts, ARTICLES).tolist() == [0, 1, 0.25, 0.5, 0]


def test_a_sampled_share_is_close_for_200_words():
    articles = [words(("article", number), 130) for number in range(300)]
    texts = [f"{words(number, 35)} {article} {words(-number - 1, 35)}" for number, article in enumerate(articles)]
    estimates = shares(texts, articles, MAX_SPACING)
    assert abs(estimates.mean() - 0.65) < 0.01
    assert estimates.std() < 0.04


def test_everyday_phrases_in_a_script_without_spaces_are_not_wikipedia_text():
    chance = random.Random(1)
    phrases = ["".join(chr(0x4E00 + chance.randrange(3000)) for _ in range(9)) for _ in range(50)]
    article = "".join(phrases)
    assert shares([article[100:300], "".join(reversed(phrases))], [article]).tolist() == [1, 0]


def test_only_a_large_wikipedia_is_sampled():
    assert [spacing_for(size) for size in (0, 200 << 20, 300 << 20, 20 << 30)] == [1, 1, 2, MAX_SPACING]


def test_a_long_text_is_judged_as_a_whole():
    book = f"{ARTICLES[0]} " * 900 + f"{words(1, 400)} " * 300
    assert shares([book, ARTICLES[1]], ARTICLES) == pytest.approx([0.75, 1], abs=0.001)
