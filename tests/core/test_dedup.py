import random

import numpy as np
import pyarrow as pa
import pytest
from datasketch import MinHash

from webtext.errors import UsageError
from webtext.filters import minhash
from webtext.filters.words import ngram_hashes, split_words

from corpora import assert_accounted, build, rows_of, text_source
from support import prose


def words(seed, count=300):
    chance = random.Random(seed)
    return [f"w{chance.randrange(10**6)}" for _ in range(count)]


def jaccard(first, second):
    a, b = ({tuple(each[n : n + 5]) for n in range(len(each) - 4)} for each in (first.split(), second.split()))
    return len(a & b) / len(a | b)


def deduplicated(folder, texts, **settings):
    build(folder, sources={"a": text_source(folder, "a", texts)}, **settings)
    assert_accounted(folder / "corpus")
    return rows_of(folder / "corpus"), rows_of(folder / "corpus", "dropped")


def test_the_kernel_agrees_with_datasketch():
    shingles, bounds = ngram_hashes(split_words(pa.array([prose(1)])), 5)
    expected = []
    for seed, view in enumerate(minhash.VIEWS, 1):
        sketch = MinHash(64, seed, hashfunc=int, scheme="affine32")
        sketch.update_batch((shingles * view) >> np.uint64(32))
        expected += sketch.hashvalues.tolist()
    assert minhash.minimum_hashes(shingles, bounds, np.zeros(1, np.uint64))[0].tolist() == expected


def test_the_default_bands_are_those_that_datasketch_chooses():
    assert minhash.band_shape(minhash.DEFAULT_THRESHOLD) == minhash.best_band_shape(minhash.DEFAULT_THRESHOLD)


def test_unrelated_and_very_short_texts_all_stay(tmp_path):
    texts = [prose(1), prose(2), "hi there", "good night", "1+1=2", "1-1=2", "???", "!!!"]
    kept, dropped = deduplicated(tmp_path, texts)
    assert (sorted(row["text"] for row in kept), dropped) == (sorted(texts), [])


def test_the_earlier_source_keeps_exact_and_near_copies(tmp_path):
    originals = [prose(seed, 30) for seed in range(20)]
    copies = originals[:10] + [text.upper() + " The end." for text in originals[10:]]
    build(tmp_path, sources={"z": text_source(tmp_path, "z", originals), "a": text_source(tmp_path, "a", copies)})
    kept, dropped = rows_of(tmp_path / "corpus"), rows_of(tmp_path / "corpus", "dropped")
    assert {row["source"] for row in kept} == {"z"}
    assert sorted(row["reason"] for row in dropped) == ["exact_duplicate"] * 10 + ["near_duplicate"] * 10
    assert {row["kept_id"] for row in dropped} == {row["id"] for row in kept}


@pytest.mark.parametrize("scattered", [False, True])
def test_a_chain_costs_only_documents_that_resemble_a_kept_one(tmp_path, shrink, scattered):
    if scattered:
        shrink()
    long = words(0, 3000)
    chain = [" ".join(long[start : start + 300]) for start in range(0, 2700, 12)]
    rows = [{"text": text, "url": f"{number}/{copy}"} for number, text in enumerate(chain) for copy in range(2)]
    kept, dropped = deduplicated(tmp_path, rows)
    by_id = {row["id"]: row["text"] for row in kept}
    assert len(set(by_id.values())) == len(kept) < len(chain) / 2
    assert min(jaccard(chain[int(row["url"].partition("/")[0])], by_id[row["kept_id"]]) for row in dropped) > 0.7


@pytest.mark.parametrize(("threshold", "left"), [(0.4, 1), (0.8, 2), (1, 2)])
def test_the_threshold_decides(tmp_path, threshold, left):
    base = words(1)
    texts = [" ".join(base), " ".join(base[:230] + words(2, 70))]
    assert 0.6 < jaccard(*texts) < 0.65
    assert len(deduplicated(tmp_path, [*texts, texts[0]], dedup={"threshold": threshold})[0]) == left


def test_near_copies_without_spaces_are_found(tmp_path):
    text = "".join(random.Random(0).choices([chr(point) for point in range(0x4E00, 0x5200)], k=600))
    kept, _ = deduplicated(tmp_path, [text, text[:300] + "的" + text[301:], text[::-1]])
    assert len(kept) == 2


def test_a_copy_that_fails_a_filter_does_not_take_the_text_with_it(tmp_path):
    rows = [{"text": prose(1), "url": f"https://{host}/x"} for host in ("en.wikipedia.org", "a.example")]
    assert [row["url"] for row in deduplicated(tmp_path, rows)[0]] == ["https://a.example/x"]


def test_dedup_can_be_turned_off(tmp_path):
    assert len(deduplicated(tmp_path, [prose(1)] * 3, dedup=False)[0]) == 3


def test_against_removes_what_an_earlier_corpus_has(tmp_path):
    old = [prose(seed, 30) for seed in range(3)]
    build(tmp_path, sources={"a": text_source(tmp_path, "old", old)}, output="earlier")
    kept, dropped = deduplicated(tmp_path, [old[0], old[1] + " More.", prose(9)], dedup={"against": ["earlier"]})
    assert [row["text"] for row in kept] == [prose(9)]
    assert {row["kept_id"] for row in dropped} < {row["id"] for row in rows_of(tmp_path / "earlier")}
    assert all("earlier corpus" in row["detail"] for row in dropped)
    for wrong in ("corpus", "nowhere"):
        with pytest.raises(UsageError, match=r"dedup\.against"):
            deduplicated(tmp_path, old, dedup={"against": [wrong]})
