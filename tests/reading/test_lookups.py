import asyncio
import json
import random
import re
import subprocess
import sys

import fsspec
import pyarrow as pa
import pytest
from aiohttp import test_utils, web
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_support import FORMATS

from webtext import Corpus, UsageError, WebtextError
from webtext.cli import main
from webtext.manifests.spellings import spelling_sieve
from webtext.urls import canonical_key

from corpora import END, build, gpt2, manifest_of, rows_of, text_source
from support import prose


@pytest.fixture
def ask(capsys):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        output = capsys.readouterr()
        return json.loads(output.out) if "--json" in arguments else output.out + output.err

    return run


def small_corpus(folder, rows, **settings):
    build(folder, sources={"one": text_source(folder, "one", rows)}, **settings)
    return Corpus(folder / "corpus")


@pytest.mark.parametrize("shard_format", FORMATS)
def test_trace_agrees_with_the_text_at_random_offsets(made, shard_format):
    corpus, pick = Corpus(made(shard_format)), random.Random(0)
    documents = {row["id"]: row for row in rows_of(made(shard_format))}
    for shard in corpus.manifest.shards:
        for offset in (0, shard.tokens - 1, *(pick.randrange(shard.tokens) for _ in range(8))):
            origin = corpus.trace(shard.path, offset)
            document = documents[origin.id]
            assert (origin.url, origin.source, origin.split) == (document["url"], document["source"], shard.split)
            ids = [END] * (shard_format == "llmc") + gpt2().encode_ordinary(document["text"]) + [END]
            cut_short = origin.token == END and corpus.why(origin.id)[0].places[-1].tokens == origin.position + 1
            assert origin.token == ids[origin.position] or cut_short
            assert "".join(origin.context).replace("<|endoftext|>", "") in document["text"]


@pytest.mark.parametrize("kind", [("llmc",), ("parquet",), ("megatron", False, True)])
def test_why_accounts_for_every_token_of_the_shards(made, kind):
    corpus, drawn, seen = Corpus(made(*kind)), 0, set()
    for row in rows_of(made(*kind)):
        (fate,) = corpus.why(row["url"])
        assert (fate.id, fate.status == "in_shards") == (row["id"], bool(fate.places))
        assert [place.epoch for place in fate.places] == list(range(1, len(fate.places) + 1))
        for place in fate.places:
            start = corpus.decode(corpus.tokens(place.shard, place.offset, place.offset + min(place.tokens, 9)))
            assert row["text"].startswith(start.replace("<|endoftext|>", ""))
            drawn += place.tokens
        seen.add((row["source"], len(fate.places)))
    assert drawn == sum(shard.tokens for shard in corpus.manifest.shards)
    assert seen >= {("often", 2), ("often", 3), ("seldom", 0), ("seldom", 1)}


def test_why_tells_each_fate(made, ask):
    assert re.search("dropped by gopher_min_words: .*2.*10", ask("why", made(), "https://seldom.example/short"))
    (copy,) = ask("why", made(), "https://mirror.example/copy", "--json")
    assert (copy["reason"], copy["kept"]["url"]) == ("exact_duplicate", "https://often.example/page/7")
    assert ask("why", made(), copy["kept_id"].upper(), "--json") == [copy["kept"]]
    assert "epoch 1: shards/" in ask("why", made(), copy["id"])
    idle = next(row for row in rows_of(made()) if not Corpus(made()).why(row["id"])[0].places)
    assert "kept but not drawn" in ask("why", made(), idle["id"])
    assert ask("why", made(), "https://often.example/page/", "--json", status=1) == []


def test_why_prefers_the_exact_url_and_else_takes_any_spelling(tmp_path):
    spellings = {
        "https://a.example/x": "http://user:secret@WWW.A.example:80/x/?utm_source=feed#top",
        "http://www.b.example/": "b.example",
        "https://c.example/%41bc%2D1?b=2&amp;a=1": "https://c.example/Abc-1?a=1&b=2",
        "https://bücher.example/straße": "https://xn--bcher-kva.example/stra%C3%9Fe",
        "https://d.example/a/old/../" + "long" * 40: "https://d.example/a/" + "long" * 40,
        "https://e.example/(a+b)*[c": "e.example/(a+b)*[c",
        "books/Emma (1815).txt": " books/Emma (1815).txt\n",
    }
    urls = [
        *spellings,
        "https://a.example/X",
        "https://a.example/x?page=2",
        "https://f.example/1",
        "http://f.example/1",
    ]
    corpus = small_corpus(tmp_path, [{"url": url, "text": prose(n)} for n, url in enumerate(urls)])
    for stored, typed in spellings.items():
        assert [fate.url for fate in corpus.why(typed)] == [stored]
    assert [fate.url for fate in corpus.why("http://f.example/1")] == ["http://f.example/1"]
    assert len(corpus.why("f.example/1")) == 2
    assert corpus.why("") == corpus.why("\udcff") == []


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"aZ09/?#&=.-_~ é%:;", "%41", "%2f", "%7E", "&amp;", "utm_a", "/..", "w" * 30])))
def test_the_quick_tests_never_rule_out_a_spelling(pieces):
    for start in ("https://www.a.example:443/", "HTTP://A.example.:8080/", "http://Bücher.example/"):
        if key := canonical_key(url := start + "".join(pieces)):
            assert spelling_sieve(key)(pa.array(["", None, "https://b.example/", url]))[-1].as_py() == url


@pytest.mark.parametrize("dedup", [True, False])
def test_copies_of_one_record_are_told_apart(tmp_path, dedup):
    rows = [{"url": "https://a.example/", "text": prose(0)}] * 2
    first, second = small_corpus(tmp_path, rows, dedup=dedup).why("https://a.example/")
    if dedup:
        assert (second.status, second.kept) == ("dropped", first)
    else:
        assert [(place.epoch, place.offset) for place in first.places + second.places] == [(1, 0), (1, first.tokens)]


def test_shards_are_found_by_path_name_or_number(made, ask):
    path = manifest_of(made())["shards"][2]["path"]
    answers = [ask("trace", made(), name, 5, "--json") for name in (path, path[7:], made() / path, 2)]
    assert all(answer == answers[0] for answer in answers)
    assert answers[0]["url"] in ask("trace", made(), path, 5)
    assert "from 0 to 2499" in ask("trace", made(), path, 2500, status=2)
    assert "from 0 to 2499" in ask("trace", made(), path, -1, status=2)
    assert "Did you mean" in ask("trace", made(), "shards/webtext_train_2.bin", 0, status=2)
    assert "several" in ask("trace", made("datatrove"), "000000.ds", 0, status=2)


def test_samples_are_seeded_and_filtered(made, ask):
    corpus, texts = Corpus(made()), {row["id"]: row["text"] for row in rows_of(made())}
    assert corpus.sample(9)[:5] == corpus.sample() == Corpus(made("parquet")).sample() != corpus.sample(seed=1)
    assert {record.id: record.text for record in corpus.sample(1000)} == texts
    assert len({corpus.sample(1, seed=seed)[0].id for seed in range(40)}) > 25
    assert {row["source"] for row in ask("sample", made(), "--source", "often", "--json")} == {"often"}
    assert "| Too short." in ask("sample", made(), "--reason", "gopher_min_words")
    assert "Did you mean 'exact_duplicate'" in ask("sample", made(), "--reason", "duplicate", status=2)


def test_inspect_gives_the_manifest_and_what_follows_from_it(made, ask):
    answer = ask("inspect", made(), "--json")
    assert answer.items() >= manifest_of(made()).items()
    assert (answer["compute_optimal_parameters"], answer["training_flops"]) == (900, 6 * 900 * 18_000)
    text = ask("inspect", made() / "manifest.json")
    assert re.search(r"often .* 75.0% +75.0% +13,500", text)
    assert re.search(r"exact_duplicate +1 ", text)


def test_inspect_prints_the_blend(made, ask):
    corpus = made("datatrove", False, True)
    folders = [f"{corpus}/shards/{source}/train" for source in ("often", "seldom")]
    assert json.dumps({"dataset_folder": folders, "dataset_weights": [0.75, 0.25]}) in ask("inspect", corpus)


def test_inspect_imports_nothing_slow(made):
    program = "import sys, webtext.cli; webtext.cli.main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", program, "inspect", made()], capture_output=True, text=True)
    assert "Mixture" in result.stdout
    assert not {"numpy", "pyarrow", "fsspec", "webtext.pipeline"} & set(result.stderr.split())


def test_page_text_cannot_act_on_a_terminal(tmp_path, ask):
    text = "Before \x1b]0;title\x07 \x9b2J \u202e after."
    corpus = small_corpus(tmp_path, [{"url": "https://a.example/\x1b[2J", "text": text}])
    (record,) = corpus.sample()
    for question in (["sample"], ["why", record.id], ["trace", 0, 1]):
        assert not re.search("[\x1b\x07\x9b\u202e]", ask(question[0], corpus.path, *question[1:]))
    assert ask("sample", corpus.path, "--json")[0]["text"] == text


@pytest.mark.parametrize("shard_format", ["llmc", "parquet"])
def test_a_remote_corpus_gives_the_same_answers(made, shard_format):
    local, system = Corpus(made(shard_format)), fsspec.filesystem("memory")
    system.put(local.path, f"/reading-{shard_format}", recursive=True)
    remote = Corpus(f"memory://reading-{shard_format}/")
    assert remote.why("mirror.example/copy") == local.why("mirror.example/copy") != []
    assert (remote.trace(3, 77), remote.sample(), remote.verify()) == (local.trace(3, 77), local.sample(), [])
    system.pipe(f"/reading-{shard_format}/shards/old/stray.bin", b"")
    assert [problem.path for problem in remote.verify()] == ["shards/old/stray.bin"]


def test_a_corpus_on_a_web_server_is_read_by_ranges(made):
    local = Corpus(made())

    def read(url):
        remote = Corpus(f"{url}/corpus")
        assert (remote.trace(3, 77), remote.verify()) == (local.trace(3, 77), [])
        with pytest.raises(WebtextError, match="private cannot be opened: 403"):
            Corpus(f"{url}/private")

    async def refuse(request):
        return web.Response(status=403)

    async def serve():
        application = web.Application()
        application.add_routes([web.static("/corpus", made()), web.get("/private/manifest.json", refuse)])
        async with test_utils.TestServer(application) as server:
            await asyncio.to_thread(read, f"http://127.0.0.1:{server.port}")

    asyncio.run(serve())


@pytest.mark.parametrize("tokenizer", [{"train": 400}, "gpt2"])
def test_decoding_needs_only_the_corpus(tmp_path, tokenizer):
    corpus = small_corpus(tmp_path, [prose(0, 40)], tokenizer=tokenizer)
    assert corpus.decode(corpus.tokens(0, 1)) == prose(0, 40)
    with pytest.raises(UsageError, match="ids must be"):
        corpus.decode([-100])


def test_a_missing_corpus_or_a_damaged_table_is_named(copied, tmp_path, ask):
    assert "no manifest.json" in ask("inspect", tmp_path / "nowhere", status=2)
    corpus = copied()
    table = next((corpus / "documents").iterdir())
    table.write_bytes(table.read_bytes()[:100])
    with pytest.raises(WebtextError, match=f"{table.name} cannot be read"):
        Corpus(corpus).why("https://often.example/page/1")
