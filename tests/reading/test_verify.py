import hashlib
import os

import pytest
from reading_support import FORMATS, edit_manifest

from webtext import Corpus
from webtext.cli import main

from corpora import manifest_of


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def flip(path):
    middle = path.stat().st_size // 2
    overwrite(path, middle, bytes([path.read_bytes()[middle] ^ 1]))


def cut(path):
    os.truncate(path, path.stat().st_size - 3)


def problems(corpus):
    return [f"{each.path}: {each.problem}" for each in Corpus(corpus).verify()]


@pytest.mark.parametrize("kind", [(), (True,), (False, True)])
@pytest.mark.parametrize("shard_format", FORMATS)
def test_a_sound_corpus_passes(made, shard_format, kind):
    assert problems(made(shard_format, *kind)) == []


@pytest.mark.parametrize("damage", [flip, cut, os.unlink])
@pytest.mark.parametrize("shard_format", FORMATS)
def test_damage_is_blamed_on_its_file_alone(copied, shard_format, damage):
    corpus = copied(shard_format)
    manifest = manifest_of(corpus)
    for path in [manifest["shards"][-1]["path"], *manifest["shards"][-1]["companions"], *manifest["files"]]:
        content = (corpus / path).read_bytes()
        damage(corpus / path)
        assert {each.path for each in Corpus(corpus).verify()} == {path}
        (corpus / path).write_bytes(content)


def test_stray_files_are_named_where_a_reader_would_find_them(copied, capsys):
    corpus = copied()
    assert main(["verify", str(corpus)]) == 0
    strays = ["documents/more.parquet", "shards/webtext_train_000099.bin"]
    for path in [*strays, "notes.txt"]:
        (corpus / path).touch()
    assert problems(corpus) == [f"{path}: is not in the manifest" for path in strays]
    assert main(["verify", str(corpus)]) == 1
    assert strays[1] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("offset", "content", "message"),
    [
        (8, b"\1", "llm.c header"),
        (1024 + 2 * 7, b"\xff\xff", "id 65535 at offset 7"),
        (1024 + 2 * 7, (50256).to_bytes(2, "little"), "end-of-text token at offset 7"),
        (1024 + 2 * 2500, b"\0\0", "should take 6,024"),
    ],
)
def test_content_is_checked_even_if_the_checksum_fits(copied, offset, content, message):
    corpus = copied()
    shard = corpus / manifest_of(corpus)["shards"][1]["path"]
    overwrite(shard, offset, content)
    checksum = hashlib.sha256(shard.read_bytes()).hexdigest()
    edit_manifest(corpus, lambda manifest: manifest["shards"][1].update(sha256=checksum))
    (problem,) = problems(corpus)
    assert message in problem


@pytest.mark.parametrize(
    "field",
    ["read", "documents", "tokens", "train_tokens", "unused_tokens", "validation_tokens", "validation_documents"],
)
def test_each_count_of_a_source_is_checked(copied, field):
    corpus = copied()
    edit_manifest(corpus, lambda manifest: manifest["sources"]["seldom"].update({field: 1}))
    assert any(f"sources.seldom.{field} is 1," in problem for problem in problems(corpus))


def test_reasons_and_shard_counts_are_checked(copied):
    def change(manifest):
        manifest["sources"]["seldom"]["dropped"] = {"exact_duplicate": 2}
        manifest["shards"][1]["tokens"] += 1
        manifest["shards"][2]["source_tokens"]["often"] += 1

    edit_manifest(corpus := copied("megatron"), change)
    found = "\n".join(problems(corpus))
    for expected in ("dropped.gopher_min_words is 0, but 1", "does not cover", "source_tokens", "should take"):
        assert expected in found
