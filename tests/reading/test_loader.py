import json
import os
import pickle
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from reading_support import BINARY_FORMATS

from webtext import Corpus, Loader, UsageError, WebtextError, loader
from webtext.manifests.schema import FORMAT_VERSION

from corpora import build, manifest_of, text_source, tokens_of


def windows(batches):
    return [tuple(row) for inputs, targets in batches for row in np.hstack([inputs, targets[:, -1:]]).tolist()]


def in_step_order(ranks):
    return windows(batch for step in zip(*ranks, strict=True) for batch in step)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("shard_format", BINARY_FORMATS)
def test_batches_are_the_shards_in_order(made, shard_format, wide):
    corpus = made(shard_format, wide)
    for split in ("train", "val"):
        tokens, batches = tokens_of(corpus, split), list(Loader(corpus, 37, 3, split))
        assert len(batches) == (len(tokens) - 1) // (37 * 3)
        assert {(array.shape, array.dtype.name) for batch in batches for array in batch} == {((3, 37), "int64")}
        inputs, targets = (np.concatenate(arrays).ravel() for arrays in zip(*batches, strict=True))
        assert np.array_equal(inputs, tokens[: len(inputs)])
        assert np.array_equal(targets, tokens[1 : len(inputs) + 1])
        assert (inputs.max() > 65_535) == wide


def test_a_window_can_span_more_shards_than_stay_open(made, monkeypatch):
    monkeypatch.setattr(loader, "_OPEN_SHARDS", 2)
    ((inputs, _),) = Loader(made(), 17_999, 1)
    assert np.array_equal(inputs[0], tokens_of(made())[:-1])


def test_editing_targets_leaves_inputs_alone(made):
    inputs, targets = next(iter(Loader(made(), 16, 2)))
    targets[:] = -100
    assert inputs.min() >= 0


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("world_size", [2, 3, 7])
def test_ranks_share_out_what_one_rank_would_read(made, world_size, shuffle):
    ranks = [Loader(made(), 32, 2, "train", rank, world_size, shuffle=shuffle) for rank in range(world_size)]
    assert in_step_order(ranks) == windows(Loader(made(), 32, 2 * world_size, shuffle=shuffle))


def test_shuffling_visits_each_window_once_an_epoch(made):
    plain = windows(Loader(made(), 32, 1))
    both = windows(Loader(made(), 32, 1, shuffle=True, epochs=2))
    first, second = both[: len(plain)], both[len(plain) :]
    assert sorted(first) == sorted(second) == sorted(plain)
    assert (
        len({tuple(order) for order in (plain, first, second, windows(Loader(made(), 32, 1, shuffle=True, seed=1)))})
        == 4
    )


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"epochs": 3}, {"epochs": 3, "shuffle": True}])
@pytest.mark.parametrize(("batch_size", "world_size"), [(2, 3), (1, 1), (5, 2)])
def test_resumes_exactly_at_any_world_size(made, options, batch_size, world_size):
    before = [Loader(made(), 32, 2, "train", rank, 3, **options) for rank in range(3)]
    seen = in_step_order([islice(each, 50) for each in before])
    (state,) = {json.dumps(each.state_dict()) for each in before}
    after = [Loader(made(), 32, batch_size, "train", rank, world_size, **options) for rank in range(world_size)]
    for each in after:
        each.load_state_dict(json.loads(state))
    seen += in_step_order(after)
    whole = windows(Loader(made(), 32, 1, **options))
    assert seen == whole[: len(seen)]
    assert len(whole) - len(seen) < batch_size * world_size


def test_a_loop_after_the_resumed_one_is_whole(made):
    each = Loader(made(), 32, 4)
    whole = windows(each)
    each.load_state_dict(each.state_dict(batches=10))
    assert windows(each) == whole[40:]
    assert windows(each) == whole


def test_a_state_of_other_data_is_refused(made):
    state = Loader(made(), 32, 2).state_dict()
    others = {
        "shards": Loader(made(), 32, 2, "val"),
        "seq_len": Loader(made(), 64, 2),
        "shuffle_seed": Loader(made(), 32, 2, shuffle=True),
    }
    for name, other in others.items():
        with pytest.raises(UsageError, match=name):
            other.load_state_dict(state)


def test_indexing_and_copies_give_the_same_batches_and_ask_for_a_count(made):
    each = Loader(made(), 32, 4, shuffle=True)
    whole = windows(each)
    content = pickle.dumps(each)
    assert len(content) < 4000
    copy = pickle.loads(content)
    assert windows(copy[step] for step in range(len(copy))) == whole
    with pytest.raises(IndexError):
        copy[len(copy)]
    for ahead in (each, copy):
        with pytest.raises(UsageError, match="batches=N"):
            ahead.state_dict()


@pytest.mark.parametrize("shard_format", ["llmc", "megatron"])
def test_positions_restart_where_the_trace_says_that_documents_do(made, shard_format):
    corpus = Corpus(made(shard_format))
    rows = [row for s in corpus.manifest.shards if s.split == "train" for row in corpus.stretches(s.path).to_pylist()]
    in_document = np.concatenate([row["position"] + np.arange(row["tokens"]) for row in rows])
    positions = np.concatenate([batch[2] for batch in Loader(corpus.path, 300, 2, boundaries=True)])
    assert np.array_equal(positions, np.minimum(in_document[: positions.size].reshape(-1, 300), np.arange(300)))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("seq_len", [7, 100, 50_000])
def test_padding_makes_every_token_a_target_once(made, seq_len, shuffle):
    ranks = [list(Loader(made(), seq_len, 2, "val", rank, 3, pad=True, shuffle=shuffle)) for rank in range(3)]
    targets = np.concatenate([batch[1] for step in zip(*ranks, strict=True) for batch in step])
    order = sorted if shuffle else list
    assert order(targets[targets != -100].tolist()) == order(tokens_of(made(), "val")[1:].tolist())


def test_sources_that_are_written_apart_come_mixed(made):
    corpus = made("megatron", False, True)
    often = tokens_of(corpus)[: manifest_of(corpus)["sources"]["often"]["train_tokens"]].astype(np.int64).tobytes()
    first = [inputs.tobytes() in often for inputs, _ in islice(Loader(corpus, 32, 1), 100)]
    assert 65 <= sum(first) <= 85


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1), "seq_len"),
        ((8, 1.5), "batch_size"),
        ((8, 1, "train", 2, 2), "rank must be from 0 to 1"),
        ((8, 1, "valid"), "Did you mean 'val'"),
        ((2048, 8, "val"), "one step takes 16,385.*pad=True"),
    ],
)
def test_wrong_arguments_are_named(made, arguments, message):
    with pytest.raises(UsageError, match=message):
        Loader(made(), *arguments)


def test_corpora_that_cannot_be_mapped_are_refused(made, tmp_path):
    build(tmp_path, sources={"one": text_source(tmp_path, "one", ["A few words."])})
    cases = {"Parquet": made("parquet"), "no manifest": tmp_path, "local": "s3://a/b", "no val": tmp_path / "corpus"}
    for message, corpus in cases.items():
        with pytest.raises(UsageError, match=message):
            Loader(corpus, 1, 1, "val")


def test_a_cut_or_replaced_shard_is_noticed(copied):
    corpus = copied()
    last, earlier = corpus / manifest_of(corpus)["shards"][-1]["path"], Loader(corpus, 8, 1)
    os.utime(last, (0, 0))
    with pytest.raises(WebtextError, match=f"{last.name} has changed"):
        list(earlier)
    os.truncate(last, 2000)
    with pytest.raises(WebtextError, match=f"{last.name} has 2,000 bytes"):
        Loader(corpus, 8, 1)


def test_needs_numpy_alone(made):
    program = (
        "import sys; before = set(sys.modules); import webtext; list(webtext.Loader(sys.argv[1], 8, 2));"
        "print(*sorted({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, made()], text=True).split() == ["numpy", "webtext"]
    assert loader._FORMAT_VERSION == FORMAT_VERSION
