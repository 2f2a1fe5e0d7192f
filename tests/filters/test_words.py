import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webtext.filters.words import ngram_hashes, split_words, text_draws


def hashes(text):
    return split_words(pa.array([text])).hashes.tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Well-known, isn't it? 3.14", ["Well", "known", "isn't", "it", "3", "14"]),
        ("'quoted' dogs' 😀 a_b", ["quoted", "dogs", "a", "b"]),
        ("我用Python写。", ["我", "用", "Python", "写"]),
        ("น้ำดี", ["น้ำ", "ดี"]),
        ("हिन्दी भाषा, 한국어 말", ["हिन्दी", "भाषा", "한국어", "말"]),
        (" ... ", []),
    ],
)
def test_offsets_give_the_words_back(text, expected):
    words = split_words(pa.array(["skipped", "before", text]).slice(1))
    spans = list(zip(words.starts, words.ends, strict=True))[words.bounds[1] :]
    assert [text.encode()[start:end].decode() for start, end in spans] == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [("Don’t", "dont"), ("STRASSE", "Straße"), ("ﬁancé", "fiance"), ("ＡＢＣ１", "abc1"), ("hy\xadphen", "hyphen")],
)
def test_spellings_of_one_word_hash_alike(one, other):
    assert hashes(one) == hashes(other)


def test_different_words_hash_differently():
    words = ["ab", "ba", "a", "aa", "か", "が", "ดี", "ดู", "कम", "काम"]
    assert len(set(hashes(" ".join(words)))) == len(words)


@settings(derandomize=True, deadline=None)
@given(st.text("aÉệßΣςйが한글ﬁ１น้ำلَّ中 ,'", max_size=20), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_unicode_form_changes_nothing(text, form):
    assert hashes(unicodedata.normalize(form, text)) == hashes(text)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=30), max_size=5))
def test_a_batch_is_its_documents_one_by_one(texts):
    words = split_words(pa.chunked_array([texts[:2], texts[2:]], pa.string()))
    assert [each.tolist() for each in np.split(words.hashes, words.bounds[1:])[:-1]] == list(map(hashes, texts))


def test_ngrams_stay_inside_documents():
    grams, bounds = ngram_hashes(split_words(pa.array(["a b c d", "e", None, "x b c d", "d c b"])), 3)
    assert bounds.tolist() == [0, 2, 2, 2, 4, 5]
    assert grams[1] == grams[3]
    assert len(set(grams.tolist())) == 4


def test_draws_follow_the_normalised_text():
    texts = pa.array(["Hello,  world", "hello world!", "world hello", "!!!", "???"])
    draws = text_draws(texts, split_words(texts)).tolist()
    assert draws[0] == draws[1]
    assert len(set(draws)) == 4
