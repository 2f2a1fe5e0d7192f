import shutil
from pathlib import Path
from unittest import mock

import fsspec
import pyarrow as pa
import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext.openai_public import r50k_pat_str
from tokenizers import Tokenizer

from webtext.errors import UsageError
from webtext.tokenize.encoders import Vocabulary, load_encoder

from corpora import END, build, command, gpt2, gpt2_file, manifest_of, shard_hashes, text_source, texts_of, tokens_of
from support import prose

AWKWARD = "Hello world\n\n<|endoftext|> it's  IT'S 1234 naïve 日本語 🙂\t\r\n  \u00a0x \x1c\x85  "


def test_ids_are_tiktokens(tmp_path):
    build(tmp_path, sources={"a": text_source(tmp_path, "a", [AWKWARD])})
    assert tokens_of(tmp_path / "corpus").tolist() == [END, *gpt2().encode_ordinary(AWKWARD)]
    assert tokens_of(tmp_path / "corpus")[1:3].tolist() == [15496, 995]


def test_a_million_spaces_before_a_letter(tmp_path):
    text = "a" + " " * 1_200_000 + "x"
    build(tmp_path, sources={"a": text_source(tmp_path, "a", [text])})
    assert texts_of(tmp_path / "corpus") == [text]


def test_a_folder_with_the_vocabulary_is_checked_by_hash(tmp_path):
    (tmp_path / "gpt2-files").mkdir()
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(gpt2_file(name), tmp_path / "gpt2-files")
    sources = {"a": text_source(tmp_path, "a", [AWKWARD])}
    build(tmp_path, sources=sources, tokenizer="gpt2-files")
    assert texts_of(tmp_path / "corpus") == [AWKWARD]
    (tmp_path / "gpt2-files/merges.txt").write_text("a b\n")
    with pytest.raises(UsageError, match=r"merges\.txt does not have GPT-2's SHA-256"):
        build(tmp_path, sources=sources, tokenizer="gpt2-files")


def test_offline_it_works_once_cached_and_says_what_to_do_before(tmp_path, monkeypatch):
    gpt2_file("vocab.json")
    text_source(tmp_path, "a", ["Hello"])
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert command("run", "a.jsonl", "-o", "corpus", cwd=tmp_path).returncode == 0
    for name in ("HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    result = command("run", "a.jsonl", "-o", "corpus", cwd=tmp_path)
    assert result.returncode == 2
    assert "a folder with GPT-2's vocab.json" in result.stderr


def test_a_hub_tokenizer_with_32_bit_ids_keeps_special_tokens_as_text(tmp_path):
    tokenizer = Tokenizer.from_file(gpt2_file("tokenizer.json"))
    tokenizer.add_tokens([f"extra{number}x" for number in range(20_000)])
    tokenizer.enable_truncation(4)
    tokenizer.save(str(tmp_path / "wide.json"))
    build(tmp_path, sources={"a": text_source(tmp_path, "a", [AWKWARD + "extra19999x"])}, tokenizer="wide.json")
    assert tokens_of(tmp_path / "corpus").tolist() == [END, *gpt2().encode_ordinary(AWKWARD), 70_256]
    assert manifest_of(tmp_path / "corpus")["token_bytes"] == 4


def test_a_tokenizer_by_hub_name(tmp_path):
    build(tmp_path, sources={"a": text_source(tmp_path, "a", [AWKWARD])}, tokenizer="distilbert/distilgpt2")
    assert texts_of(tmp_path / "corpus") == [AWKWARD]


def test_any_tiktoken_encoding(tmp_path, monkeypatch):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}
    toy = {"name": "toy", "pat_str": r"\S+|\s", "mergeable_ranks": ranks, "special_tokens": {"<|endoftext|>": 100_000}}
    tiktoken.list_encoding_names()
    monkeypatch.setitem(tiktoken.registry.ENCODING_CONSTRUCTORS, "toy", lambda: toy)
    sources = {"a": text_source(tmp_path, "a", ["ab c"])}
    build(tmp_path, sources=sources, tokenizer="toy")
    assert tokens_of(tmp_path / "corpus").tolist() == [100_000, 256, 32, 99]
    with pytest.raises(UsageError, match="Did you mean 'cl100k_base'"):
        build(tmp_path, sources=sources, tokenizer="cl100k")


def test_a_trained_vocabulary_loads_in_both_libraries_and_is_reproducible(tmp_path, shrink):
    texts, corpus = [AWKWARD, *(prose(seed) for seed in range(100))], tmp_path / "corpus"
    settings = {"tokenizer": {"train": 500}, "shards": {"validation": 0}}
    build(tmp_path, sources={"a": text_source(tmp_path, "a", texts)}, **settings)
    ranks = load_tiktoken_bpe(str(corpus / "models/tokenizer/ranks.tiktoken"))
    ours = tiktoken.Encoding("trained", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={})
    theirs = Tokenizer.from_file(str(corpus / "models/tokenizer/tokenizer.json"))
    theirs.encode_special_tokens = True
    assert (theirs.get_vocab_size(), theirs.token_to_id("<|endoftext|>")) == (500, 499)
    assert all(theirs.encode(text).ids == ours.encode_ordinary(text) for text in texts)
    assert sorted(texts_of(corpus, encoding=ours, end=499)) == sorted(texts)
    shrink()
    build(tmp_path, sources={"a": text_source(tmp_path, "a", texts[::-1])}, output="again", **settings)
    assert shard_hashes(corpus) == shard_hashes(tmp_path / "again")


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(
        st.lists(
            st.sampled_from(
                [*AWKWARD, " ", "\n", "x", "x x", "'s", "~", "\x7f", "\u2003", "\u3000", "\u205f", "\u1680", "я"]
            )
        ).map("".join),
        min_size=1,
    )
)
def test_encoding_each_distinct_word_once_gives_tiktokens_ids(texts):
    encoder = load_encoder(Vocabulary("gpt2", "gpt2", "", 50257, END, ""), gpt2_file("vocab.json"))
    expected = [token for text in texts for token in (*gpt2().encode_ordinary(text), END)]
    for window in (7, 1000):
        with mock.patch("webtext.tokenize.encoders._WINDOW_BYTES", window):
            assert encoder.encode(pa.array(["before", *texts])[1:]).tolist() == expected


def test_a_unigram_models_end_token_stays_text_and_a_password_stays_private(tmp_path):
    build(
        tmp_path, sources={"a": text_source(tmp_path, "a", ["strike <s>old</s> new"])}, tokenizer="google-t5/t5-small"
    )
    assert tokens_of(tmp_path / "corpus").tolist().count(1) == 1
    fsspec.filesystem("memory").pipe("me:secret@host/t.json", Path(gpt2_file("tokenizer.json")).read_bytes())
    build(tmp_path, sources={"a": text_source(tmp_path, "a", ["x"])}, tokenizer="memory://me:secret@host/t.json")
    assert not any("secret" in (tmp_path / "corpus" / name).read_text() for name in ("manifest.json", "README.md"))
