import json
import subprocess
import sys
from itertools import islice

import pytest

from webtext import Loader, UsageError

from corpora import build
from support import ROOT, SHARED_DATA, needs_data

torch = pytest.importorskip("torch")

EXAMPLE = ROOT / "examples" / "train_gpt.py"


def rows(ranks):
    return [row for step in zip(*ranks, strict=True) for batch in step for row in batch[0].tolist()]


def train(corpus, *options):
    pytest.importorskip("transformers")
    output = subprocess.check_output([sys.executable, EXAMPLE, corpus, "--device=cpu", *options], text=True)
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(("workers", "start"), [(0, None), (2, "fork"), (1, "spawn")])
def test_a_data_loader_repeats_nothing_and_resumes_at_another_world_size(made, workers, start):
    def served(loader):
        return torch.utils.data.DataLoader(loader, None, num_workers=workers, multiprocessing_context=start)

    before = [Loader(made(), 32, 3, "train", rank, 2, shuffle=True, boundaries=True) for rank in range(2)]
    batches = [list(islice(served(loader), 10)) for loader in before]
    assert [tensor.dtype for tensor in batches[0][0]] == [torch.int64] * 3
    with pytest.raises(UsageError, match="reads ahead"):
        before[0].state_dict()
    after = Loader(made(), 32, 1, shuffle=True)
    after.load_state_dict(before[0].state_dict(batches=10))
    assert rows(batches) + rows([served(after)]) == rows([Loader(made(), 32, 1, shuffle=True)])


@needs_data
def test_the_example_learns_from_real_text(tmp_path):
    names = {"wikipedia": "wikipedia/enwiki-articles.jsonl.gz", "webtext": "webtext/webtext-1k.jsonl.gz"}
    sources = {
        name: {"kind": "documents", "paths": [str(SHARED_DATA / "reference" / path)], "filters": [], "weight": 1}
        for name, path in names.items()
    }
    build(tmp_path, sources=sources, dedup=False, shards={"tokens": 500_000, "validation": 0.01})
    first, last = train(tmp_path / "corpus", "--steps=30", "--eval-tokens=1024")
    assert all(last["validation_loss"][name] < first["validation_loss"][name] - 1 for name in names)
    assert last["tokens_per_second"] > 0


def test_the_example_learns_from_a_corpus_with_its_own_vocabulary(tmp_path):
    subprocess.run([sys.executable, "-m", "webtext", "demo", tmp_path], check=True, capture_output=True)
    options = ["--set", "tokenizer={train: 500}", "--set", "shards.validation=0.3", "--set", "shards.format=megatron"]
    subprocess.run([sys.executable, "-m", "webtext", "run", tmp_path / "recipe.yaml", *options], check=True)
    first, last = train(tmp_path / "corpus", "--steps=40", f"--save={tmp_path / 'model'}")
    assert sum(last["validation_loss"].values()) < sum(first["validation_loss"].values())
    assert (tmp_path / "model" / "config.json").exists()
