import shlex

import numpy as np
import pytest

from webtext import Corpus

from corpora import END, build, gpt2, rows_of, text_source
from support import prose


def documents_of(corpus, shard):
    """Return the tokens of each document in a shard, by our own reading."""
    return [ids.tolist() for ids in np.split(corpus.tokens(shard.path), corpus.stretches(shard.path)["start"][1:])]


@pytest.mark.parametrize("wide", [False, True])
def test_megatron_reads_each_document_and_would_write_the_same_index(made, wide, tmp_path):
    megatron = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    corpus, texts = Corpus(made("megatron", wide)), {row["id"]: row["text"] for row in rows_of(made("megatron", wide))}
    for shard in corpus.manifest.shards:
        prefix = f"{corpus.path}/{shard.path.removesuffix('.bin')}"
        dataset = megatron.IndexedDataset(prefix)
        assert [ids.tolist() for ids in dataset[:]] == documents_of(corpus, shard)
        if not wide:
            for ids, row in zip(dataset[:], corpus.stretches(shard.path).to_pylist(), strict=True):
                assert ids[-1] == END
                assert texts[row["id"]].startswith(gpt2().decode(ids[:-1].tolist()))
        dtype = megatron.DType.optimal_dtype(corpus.manifest.tokenizer.vocab_size)
        builder = megatron.IndexedDatasetBuilder(str(tmp_path / "theirs.bin"), dtype)
        for ids in dataset[:]:
            builder.add_document(ids, [len(ids)])
        builder.finalize(str(tmp_path / "theirs.idx"))
        with open(f"{prefix}.idx", "rb") as ours:
            assert ours.read() == (tmp_path / "theirs.idx").read_bytes()


def test_megatron_understands_the_blend(made):
    utils = pytest.importorskip("megatron.core.datasets.utils")
    megatron = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    flag, *words = shlex.split(Corpus(made("megatron", False, True)).inspect()["blend"])
    prefixes, weights = utils.get_blend_from_list(words)
    assert flag == "--data-path"
    opened = [megatron.IndexedDataset(prefix) for prefix in prefixes]  # their arrays die with them
    assert [each.sequence_lengths.sum() / 18_000 for each in opened] == pytest.approx(weights)
    assert sum(w for each, w in zip(prefixes, weights, strict=True) if "/often/" in each) == pytest.approx(0.75)


@pytest.mark.parametrize("wide", [False, True])
def test_datatrove_reads_windows_and_document_boundaries(made, wide):
    pytest.importorskip("torch")
    datatrove = pytest.importorskip("datatrove.utils.dataset")
    corpus = Corpus(made("datatrove", wide))
    folder, width = f"{corpus.path}/shards/train", corpus.manifest.token_bytes
    by_index, by_token = (
        datatrove.DatatroveFolderDataset(
            folder, 99, token_size=width, return_positions=True, positions_from_eos_token_id=end
        )
        for end in (None, corpus.manifest.tokenizer.end_of_text)
    )
    shards = [corpus.tokens(shard.path) for shard in corpus.manifest.shards if shard.split == "train"]
    windows = np.concatenate([tokens[: len(tokens) // 100 * 100] for tokens in shards]).reshape(-1, 100)
    assert len(by_index) == len(windows)
    for number, window in enumerate(windows):
        assert by_index[number]["input_ids"].tolist() == window.tolist()
        assert by_index[number]["positions"].tolist() == by_token[number]["positions"].tolist()


def test_the_tokenizer_that_nanotron_would_load_decodes_the_shards(made):
    transformers = pytest.importorskip("transformers")
    corpus = Corpus(made("datatrove"))
    name, width = (made("datatrove") / "shards/train/000000.ds.metadata").read_text().splitlines()[0].split("|")
    ids = corpus.tokens("train/000000.ds").tolist()
    assert (transformers.AutoTokenizer.from_pretrained(name).decode(ids), width) == (corpus.decode(ids), "2")


def test_datasets_opens_the_documents_and_nothing_else_even_after_a_rerun(tmp_path):
    datasets = pytest.importorskip("datasets")
    for texts in (range(30), range(50, 90)):
        source = text_source(tmp_path, "texts", [prose(0), *map(prose, texts), prose(0)])
        build(tmp_path, sources={"validation": source}, shards={"format": "parquet"})
        loaded = datasets.load_dataset(str(tmp_path / "corpus"), cache_dir=tmp_path / "cache")
        assert list(loaded) == ["train"]
        assert loaded["train"].to_list() == rows_of(tmp_path / "corpus")


def test_datasets_reads_parquet_shards(made, tmp_path):
    datasets = pytest.importorskip("datasets")
    corpus = Corpus(made("parquet"))
    loaded = datasets.Dataset.from_parquet(f"{corpus.path}/shards/train-*.parquet", cache_dir=str(tmp_path))
    shards = [shard for shard in corpus.manifest.shards if shard.split == "train"]
    assert list(loaded["input_ids"]) == [ids for shard in shards for ids in documents_of(corpus, shard)]
