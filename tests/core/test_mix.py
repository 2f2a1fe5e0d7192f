import random
import struct
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webtext.errors import WebtextError
from webtext.tokenize import formats
from webtext.tokenize.mixture import normalise, plan_mixture, validation_documents

from corpora import (
    END,
    assert_accounted,
    build,
    gpt2,
    manifest_of,
    rows_of,
    shard_hashes,
    text_source,
    texts_of,
    tokens_of,
)
from support import prose, write_jsonl

SEEDED = settings(derandomize=True, deadline=None, database=None)


def two_sources(folder, weights=(3, 1)):
    """The first source's documents are short and all in capitals, so that its tokens can be told apart."""
    short = [prose(seed, 2).upper() for seed in range(300)]
    long = [prose(seed, 60) for seed in range(1000, 1030)]
    return {
        "short": text_source(folder, "short", short, weight=weights[0]),
        "long": text_source(folder, "long", long, weight=weights[1]),
    }


def trace_of(corpus):
    shards = [shard for shard in manifest_of(corpus)["shards"] if shard["split"] == "train"]
    return [row for shard in shards for row in pq.read_table(corpus / shard["trace"]).to_pylist()]


@settings(SEEDED, max_examples=25)
@given(st.lists(st.text(min_size=1) | st.sampled_from(["<|endoftext|>", " a\r\n\n", "same"]), max_size=12))
def test_shards_decode_to_the_documents(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("round-trip")
    build(folder, sources={"a": text_source(folder, "a", ["anchor", *texts])}, shards={"shard_tokens": 16})
    kept = [row["text"] for row in rows_of(folder / "corpus")]
    assert sorted(texts_of(folder / "corpus")) == sorted(kept)
    assert set(kept) <= {"anchor", *texts}
    assert manifest_of(folder / "corpus")["sources"]["a"]["read"] == len(texts) + 1
    assert_accounted(folder / "corpus")


@pytest.mark.parametrize("scattered", [False, True])
def test_weights_are_met_to_the_token_and_all_along(tmp_path, shrink, scattered):
    if scattered:
        shrink()
    build(tmp_path, sources=two_sources(tmp_path), shards={"tokens": "80k", "shard_tokens": "20k"})
    corpus, trace = tmp_path / "corpus", trace_of(tmp_path / "corpus")
    tokens = tokens_of(corpus)
    documents = np.split(tokens, np.flatnonzero(tokens == END))[1:]
    assert len(tokens) == 80_000
    assert sum(len(ids) for ids in documents if gpt2().decode(ids[1:].tolist()).isupper()) == 60_000
    for shard in manifest_of(corpus)["shards"]:
        assert shard["split"] == "val" or abs(shard["source_tokens"]["short"] - 15_000) < 1200
    order = [row["id"] for row in trace if row["source"] == "short" and not row["position"]]
    epochs = [order[start : start + 299] for start in range(0, len(order), 299)]
    assert all(len(set(epoch)) == len(epoch) for epoch in epochs)
    assert set(epochs[0]) == set(epochs[1])
    assert epochs[0] != epochs[1]
    long = manifest_of(corpus)["sources"]["long"]
    assert long["tokens"] == long["train_tokens"] + long["unused_tokens"] + long["validation_tokens"]


@pytest.mark.parametrize("seed", range(3))
def test_bytes_do_not_depend_on_how_records_are_spread(tmp_path, shrink, seed):
    chance = random.Random(seed)
    texts = [prose(chance.randrange(150), 20) + chance.choice(["", " Again."]) for _ in range(300)]
    recipe = {"seed": seed, "shards": {"validation": 0.1, "shard_tokens": 9000, "tokens": 100_000}}
    build(tmp_path, sources={"a": text_source(tmp_path, "a", texts)}, output="one", **recipe)
    shrink(rows=chance.randrange(20, 70))
    chance.shuffle(texts)
    for number in range(7):
        write_jsonl(tmp_path / "spread" / f"{number}.jsonl", texts[number::7])
    build(tmp_path, sources={"a": {"kind": "documents", "paths": "spread"}}, output="many", **recipe)
    assert shard_hashes(tmp_path / "one") == shard_hashes(tmp_path / "many")
    assert manifest_of(tmp_path / "one")["sources"] == manifest_of(tmp_path / "many")["sources"]


def test_validation_is_held_out_and_the_seed_changes_everything(tmp_path):
    source = text_source(tmp_path, "a", [prose(seed, 2) for seed in range(200)])
    held = []
    for seed in (0, 1):
        build(tmp_path, sources={"a": source}, seed=seed, shards={"validation": 0.1})
        held.append(set(texts_of(tmp_path / "corpus", "val")))
        assert held[-1] == {row["text"] for row in rows_of(tmp_path / "corpus") if row["split"] == "val"}
        assert len(held[-1]) == 20
        assert not held[-1] & set(texts_of(tmp_path / "corpus"))
    assert held[0] != held[1]


@pytest.mark.parametrize(
    ("documents", "share", "expected"),
    [(19, 0.0005, 0), (20, 0.0005, 1), (20, 0, 0), (10_000, 0.0005, 5), (1, 0.9, 0), (0, 0.5, 0)],
)
def test_the_size_of_validation(documents, share, expected):
    assert validation_documents(documents, share) == expected


@SEEDED
@given(
    st.lists(st.tuples(st.integers(1, 10**12), st.floats(0.001, 1000)), min_size=1, max_size=6), st.integers(0, 10**12)
)
def test_quotas_follow_the_weights_or_the_error_gives_a_budget_that_works(sources, budget):
    available = {str(number): tokens for number, (tokens, _) in enumerate(sources)}
    shares = normalise({str(number): weight for number, (_, weight) in enumerate(sources)})
    try:
        quotas = plan_mixture(available, shares, budget or None, 4)
    except WebtextError as error:
        budget = int(str(error).partition("Set shards.tokens to ")[2].split()[0])
        quotas = plan_mixture(available, shares, budget, 4)
    total = sum(quotas.values())
    assert total == budget or (not budget and sum(available.values()) / 2 <= total <= sum(available.values()))
    assert all(abs(quotas[name] - total * shares[name]) < 1 and quotas[name] <= 4 * available[name] for name in quotas)


def test_the_budget_is_lowered_for_max_epochs_but_not_below_half():
    shares = normalise({"big": 1, "small": 1})
    assert plan_mixture({"big": 900, "small": 100}, shares, None, 4) == {"big": 400, "small": 400}
    with pytest.raises(WebtextError, match=r"source small.* 400 or less, raise shards.max_epochs to 5"):
        plan_mixture({"big": 900, "small": 100}, shares, None, 2)


def test_empty_sources(tmp_path):
    full, empty = text_source(tmp_path, "full", [prose(1)]), text_source(tmp_path, "empty", [""])
    with pytest.raises(WebtextError, match=r"source b has no text to train on.*empty"):
        build(tmp_path, sources={"a": full | {"weight": 1}, "b": empty | {"weight": 1}})
    with pytest.raises(WebtextError, match="its files hold no documents"):
        build(tmp_path, sources={"b": text_source(tmp_path, "nothing", [])})
    assert not (tmp_path / "corpus/manifest.json").exists()
    for sources in ({"a": full, "b": empty}, {"a": full | {"weight": 1}, "b": empty | {"weight": 0}}):
        build(tmp_path, sources=sources)
        assert texts_of(tmp_path / "corpus") == [prose(1)]
        assert any("source b is empty" in warning for warning in manifest_of(tmp_path / "corpus")["warnings"])


def test_llmc_shards_have_their_header_and_none_is_tiny(tmp_path):
    build(tmp_path, sources=two_sources(tmp_path), shards={"tokens": 30_010, "shard_tokens": 10_000})
    shards = manifest_of(tmp_path / "corpus")["shards"]
    assert [shard["path"] for shard in shards[:2]] == [
        "shards/webtext_val_000000.bin",
        "shards/webtext_train_000001.bin",
    ]
    assert [shard["tokens"] for shard in shards[1:]] == [10_000, 10_000, 10_010]
    content = (tmp_path / "corpus" / shards[-1]["path"]).read_bytes()
    assert content[:1024] == struct.pack("<3i", 20240520, 1, 10_010) + bytes(1012)
    assert len(content) == 1024 + 2 * 10_010


@pytest.mark.parametrize("shard_format", ["nanogpt", "megatron", "datatrove", "parquet"])
def test_every_format_holds_the_same_tokens(tmp_path, shrink, shard_format):
    shrink()
    sources, corpus = two_sources(tmp_path), tmp_path / "corpus"
    build(tmp_path, sources=sources)
    expected = np.roll(tokens_of(corpus), -1)
    build(tmp_path, sources=sources, shards={"format": shard_format, "shard_tokens": 7000})
    manifest = manifest_of(corpus)
    shards = [shard for shard in manifest["shards"] if shard["split"] == "train"]
    if shard_format == "parquet":
        tokens = np.concatenate(
            [ids for s in shards for ids in pq.read_table(corpus / s["path"])["input_ids"].to_numpy()]
        )
    else:
        tokens = tokens_of(corpus)
    assert tokens.tolist() == expected.tolist()
    assert (tokens[np.cumsum([shard["tokens"] for shard in shards]) - 1] == END).all()
    assert min(shard["tokens"] for shard in shards) >= 3500
    assert set(shard_hashes(corpus)) == {path for s in manifest["shards"] for path in (s["path"], *s["companions"])}


def test_a_megatron_index_is_laid_out_as_documented():
    (index,) = formats.index_contents("megatron", np.array([3, 2]), 2, "gpt2")
    assert index == b"MMIDIDX\0\0" + struct.pack("<QBQQ2i2q3q", 1, 8, 2, 3, 3, 2, 0, 6, 0, 1, 2)
    (large,) = formats.index_contents("megatron", np.array([2**30, 2**30, 5]), 4, "gpt2")
    assert struct.unpack_from("<3q", large, 34 + 12) == (0, 2**32, 2**33)


def test_sources_can_be_written_apart(tmp_path):
    build(tmp_path, sources=two_sources(tmp_path), shards={"format": "megatron", "per_source": True})
    shards = manifest_of(tmp_path / "corpus")["shards"]
    assert len(shards) == 4
    assert all([shard["path"].split("/")[1]] == list(shard["source_tokens"]) for shard in shards)


def test_a_hundred_drops_per_reason_keep_a_masked_excerpt(tmp_path, shrink):
    shrink()
    rows = [
        {"text": f"Write to someone@mail.test, {n}.", "url": f"https://u:pw@en.wikipedia.org/{n}"} for n in range(250)
    ]
    build(tmp_path, sources={"a": text_source(tmp_path, "a", [*rows, *["copy"] * 150])})
    dropped = rows_of(tmp_path / "corpus", "dropped")
    shown = [row for row in dropped if row["excerpt"]]
    assert sorted(Counter(row["reason"] for row in shown).values()) == [100, 100]
    wikipedia = sorted(row["id"] for row in dropped if row["url"])
    assert sorted(row["id"] for row in shown if row["url"]) == wikipedia[:100]
    assert "someone@" not in str(dropped)
    assert "pw@" not in str(dropped)
    assert any("nearly empty" in warning for warning in manifest_of(tmp_path / "corpus")["warnings"])


def test_the_pieces_of_one_book_count_as_one_document_for_validation(tmp_path):
    chapters = [prose(seed, 20) for seed in range(25)]
    write_jsonl(tmp_path / "quiz.jsonl", [chapter[900:1050] for chapter in chapters])
    book = text_source(tmp_path, "a", ["\n\n".join(chapters)], kind="books")
    build(tmp_path, sources={"a": book}, benchmarks={"quiz": "quiz.jsonl"})
    assert [row["split"] for row in rows_of(tmp_path / "corpus")] == ["train"] * 26


@pytest.mark.parametrize("seed", range(3))
def test_without_dedup_no_source_trains_on_anothers_validation_text(tmp_path, shrink, seed):
    shrink(bucket_bytes=3000)
    texts = [prose(number, 2) for number in range(200)]
    sources = {"a": text_source(tmp_path, "a", texts[:40]), "b": text_source(tmp_path, "b", texts * 2)}
    build(tmp_path, sources=sources, dedup=False, seed=seed, shards={"validation": 0.1})
    held, trained = texts_of(tmp_path / "corpus", "val"), texts_of(tmp_path / "corpus")
    assert not set(held) & set(trained)
    assert 20 <= len(set(held)) <= 24
    assert len(held) + len(trained) == 440
