"""A rerun redoes what a change affects and nothing else, and never touches files that are not ours."""

import os
import shutil

import pytest

from webtext.errors import UsageError
from webtext.pipeline.engine import tasks

from corpora import build, command, manifest_of, shard_hashes, text_source, write_recipe
from support import html_page, prose, write_jsonl, write_warc


@pytest.fixture
def sources(tmp_path):
    write_warc(tmp_path / "web.warc.gz", [(f"https://a.example/{n}", html_page(prose(n))) for n in range(20)])
    write_jsonl(tmp_path / "texts/m.jsonl", [prose(n) for n in range(100, 120)])
    write_jsonl(tmp_path / "texts/n.jsonl", [prose(n) for n in range(115, 130)])
    sources = {
        "web": {"kind": "crawl", "paths": "web.warc.gz", "weight": 1},
        "texts": {"kind": "documents", "paths": "texts", "weight": 1},
    }
    build(tmp_path, sources=sources)
    return sources


def assert_as_if_fresh(folder, **settings):
    build(folder, **settings)
    build(folder, **settings, output="fresh")
    assert shard_hashes(folder / "corpus") == shard_hashes(folder / "fresh")
    assert manifest_of(folder / "corpus")["files"].keys() == manifest_of(folder / "fresh")["files"].keys()
    assert sorted(os.listdir(folder / "corpus/documents")) == sorted(os.listdir(folder / "fresh/documents"))


def test_nothing_changed(tmp_path, sources):
    before = (tmp_path / "corpus/manifest.json").stat()
    assert build(tmp_path, sources=sources) == set()
    assert (tmp_path / "corpus/manifest.json").stat().st_ctime_ns == before.st_ctime_ns


def test_weights_redo_only_the_mix_and_changing_back_restores_the_bytes(tmp_path, sources):
    first = shard_hashes(tmp_path / "corpus")
    assert build(tmp_path, sources=sources | {"web": sources["web"] | {"weight": 2}}) == {"mix", "publish"}
    assert shard_hashes(tmp_path / "corpus") != first
    assert build(tmp_path, sources=sources) == {"publish"}
    assert shard_hashes(tmp_path / "corpus") == first


def test_a_filter_limit_does_not_redo_extraction(tmp_path, sources):
    sources["web"]["filters"] = {"gopher": {"min_words": 20}}
    stages = build(tmp_path, sources=sources)
    assert "filter" in stages
    assert not stages & {"extract", "read"}


def test_a_library_version_is_noticed(tmp_path, sources, monkeypatch):
    from webtext.pipeline.stages import tokens

    real = tasks._library_version
    monkeypatch.setattr(tasks, "_library_version", lambda name: "99" if name == "tiktoken" else real(name))
    monkeypatch.setattr(tokens, "STAGE", tasks.Stage("tokenize", tokens.STAGE.code, tokens.STAGE.libraries))
    assert build(tmp_path, sources=sources) == {"tokenize", "mix", "publish"}


@pytest.mark.parametrize("change", ["add", "remove", "rewrite"])
def test_changed_inputs_give_the_bytes_of_a_fresh_run(tmp_path, sources, change):
    first, path = shard_hashes(tmp_path / "corpus"), tmp_path / "texts/m.jsonl"
    if change == "add":
        write_jsonl(tmp_path / "texts/a.jsonl", [prose(100), prose(500)])
    elif change == "remove":
        path.unlink()
    else:
        status = path.stat()
        path.write_text(path.read_text().replace("river", "shore"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "extract" not in build(tmp_path, sources=sources)
    assert_as_if_fresh(tmp_path, sources=sources)
    assert shard_hashes(tmp_path / "corpus") != first


@pytest.mark.parametrize(
    "lost", ["shards/*train*.bin", "documents/*", "manifest.json", "work/filter/*.parquet", "work"]
)
def test_lost_files_are_made_again(tmp_path, sources, lost):
    for path in (tmp_path / "corpus").glob(lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert_as_if_fresh(tmp_path, sources=sources)


def test_a_moved_corpus_keeps_its_results(tmp_path, sources):
    (tmp_path / "corpus").rename(tmp_path / "moved")
    assert build(tmp_path, sources=sources, output="moved") <= {"publish"}


def test_files_of_others_stay(tmp_path, sources):
    theirs = [tmp_path / "corpus" / name for name in ("shards/mine.bin", "notes.txt", "work/mine.txt", "README.md")]
    for path in theirs:
        path.write_text("mine")
    build(tmp_path, sources=sources, shards={"format": "nanogpt"})
    assert [path.read_text() for path in theirs] == ["mine"] * 4
    assert not list((tmp_path / "corpus/shards").glob("webtext_*"))


@pytest.mark.parametrize("name", ["manifest.json", "shards/webtext_train_000001.bin"])
def test_a_file_in_the_way_stops_the_run(tmp_path, name):
    path = write_jsonl(tmp_path / "corpus" / name, ["mine"])
    with pytest.raises(UsageError, match=f"{name} was not written by webtext"):
        build(tmp_path, sources={"a": text_source(tmp_path, "a", [prose(1)])})
    assert "mine" in path.read_text()


@pytest.mark.parametrize("output", ["data/corpus", "data"])
def test_the_output_is_never_read_as_input(tmp_path, output):
    write_jsonl(tmp_path / "data/a.jsonl", [prose(1)])
    for _ in range(2):
        build(tmp_path, sources={"a": {"kind": "documents", "paths": "data"}}, output=output)
        assert manifest_of(tmp_path / output)["sources"]["a"]["read"] == 1
    with pytest.raises(UsageError, match="part of the corpus being built"):
        build(tmp_path, sources={"a": {"kind": "documents", "paths": f"{output}/documents"}}, output=output)


def test_clean_frees_only_what_the_recipe_no_longer_uses(tmp_path, sources):
    recipe, corpus = write_recipe(tmp_path, sources=sources, seed=5, dedup=False), tmp_path / "corpus"
    assert command("run", recipe).returncode == 0
    (corpus / "work/dedup/mine.txt").write_text("mine")
    note = write_jsonl(corpus / "work/notes" / f"{'0' * 32}.txt", ["mine"])
    assert "Freed" in command("clean", corpus).stdout
    assert os.listdir(corpus / "work/dedup") == ["mine.txt"]
    assert note.exists()
    assert build(tmp_path, sources=sources, seed=5, dedup=False) == set()


def test_nothing_in_the_output_folder_is_found_through_a_parent_or_a_link(tmp_path):
    write_jsonl(tmp_path / "my data/a.jsonl", [prose(1)])
    write_jsonl(tmp_path / "my data/out/mine.jsonl", [prose(2)])
    recipe = {
        "sources": {"a": {"kind": "documents", "paths": (tmp_path / "my data").as_uri()}},
        "output": "my data/out",
    }
    build(tmp_path, **recipe)
    (tmp_path / "my data/link.parquet").symlink_to(next(tmp_path.glob("my data/out/documents/*")))
    assert build(tmp_path, **recipe) == set()
    assert manifest_of(tmp_path / "my data/out")["sources"]["a"]["read"] == 1


def test_a_cut_manifest_is_replaced_but_someone_elses_is_not(tmp_path, sources):
    path = tmp_path / "corpus/manifest.json"
    path.write_text(path.read_text()[:500])
    build(tmp_path, sources=sources)
    assert manifest_of(tmp_path / "corpus")["format_version"] == 1
    path.write_text('{"mine": 1}')
    with pytest.raises(UsageError, match="not written by webtext"):
        build(tmp_path, sources=sources)
