"""Small corpora in every format, for the tests of whatever reads one."""

import json
import shutil
from functools import cache

from tokenizers import Tokenizer, models, pre_tokenizers

from corpora import build, text_source
from support import prose

BINARY_FORMATS = ["llmc", "nanogpt", "megatron", "datatrove"]
FORMATS = [*BINARY_FORMATS, "parquet"]


def pages(host, seeds):
    return [{"url": f"https://{host}/page/{seed}", "text": prose(seed, 2 + seed % 17)} for seed in seeds]


def wide_tokenizer(folder):
    """Write a tokenizer that gives every word of `prose` an id above 65,535."""
    splitter = pre_tokenizers.Whitespace()
    words = sorted({word for word, _ in splitter.pre_tokenize_str(prose(0, 3000))})
    ids = {word: number for number, word in enumerate([*(f"unused{n}" for n in range(66_000)), *words])}
    tokenizer = Tokenizer(models.WordLevel(ids, unk_token="unused0"))
    tokenizer.pre_tokenizer = splitter
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.save(str(folder / "wide.json"))
    return "wide.json"


def corpus_maker(tmp_path_factory):
    """Return a function that builds each kind of corpus once, and deletes its `work/`.

    `often` is drawn over twice and `seldom` in part. `seldom` also has a copy of a page of `often`, and a short page.
    """

    @cache
    def make(shard_format="llmc", wide=False, per_source=False):
        folder = tmp_path_factory.mktemp(shard_format)
        copy = {"url": "https://mirror.example/copy", "text": pages("", [7])[0]["text"]}
        short = {"url": "https://seldom.example/short", "text": "Too short."}
        sources = {
            "often": text_source(folder, "often", pages("often.example", range(30)), weight=3),
            "seldom": text_source(
                folder,
                "seldom",
                [*pages("seldom.example", range(100, 160)), copy, short],
                weight=1,
                filters={"gopher": {"min_words": 10}},
            ),
        }
        shards = {"format": shard_format, "tokens": 18_000, "shard_tokens": 2500, "validation": 0.1}
        tokenizer = wide_tokenizer(folder) if wide else "gpt2"
        build(folder, sources=sources, tokenizer=tokenizer, shards=shards | {"per_source": per_source})
        shutil.rmtree(folder / "corpus" / "work")
        return folder / "corpus"

    return make


def edit_manifest(corpus, change):
    manifest = json.loads((corpus / "manifest.json").read_text())
    change(manifest)
    (corpus / "manifest.json").write_text(json.dumps(manifest))
