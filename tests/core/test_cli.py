import fcntl
import json
import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

import webtext
from webtext.pipeline.recipe_file import load_recipe

from corpora import (
    WEBTEXT,
    assert_accounted,
    command,
    manifest_of,
    rows_of,
    shard_hashes,
    text_source,
    texts_of,
    write_recipe,
)
from support import ROOT, html_page, prose, write_warc


def test_the_demo_gives_every_stage_something_to_do(tmp_path):
    result = command("demo", tmp_path)
    assert result.returncode == 0, result.stderr
    manifest = manifest_of(tmp_path / "corpus")
    reasons = " ".join(reason for source in manifest["sources"].values() for reason in source["dropped"])
    for stage in ("karma", "opt_out", "wikipedia", "language", "gopher", "quality", "exact_dup", "near_dup"):
        assert stage in reasons
    assert (manifest["benchmarks"]["quiz"]["dirty_before"], manifest["benchmarks"]["quiz"]["dirty_after"]) == (1, 0)
    assert "editor@" not in str(rows_of(tmp_path / "corpus"))
    assert all(name in result.stdout for name in manifest["sources"])
    assert_accounted(tmp_path / "corpus")
    assert command("verify", tmp_path / "corpus").returncode == 0
    assert command("demo", tmp_path).returncode == 0
    (tmp_path / "recipe.yaml").write_text("# mine")
    assert command("demo", tmp_path).returncode == 2
    assert (tmp_path / "recipe.yaml").read_text() == "# mine"


def test_files_without_a_recipe_give_the_same_bytes_on_one_worker_and_two(tmp_path):
    for file in range(3):
        pages = [(f"https://a.example/{file}/{n}", html_page(prose(10 * file + n))) for n in range(15)]
        write_warc(tmp_path / "my [warcs]" / f"{file}.warc.gz", pages)
    (tmp_path / "my [warcs]/README.md").write_text("About this crawl")
    for workers in (1, 2):
        result = command("run", "my [warcs]", "-o", f"corpus{workers}", "--workers", workers, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert shard_hashes(tmp_path / "corpus1") == shard_hashes(tmp_path / "corpus2")
    corpus = tmp_path / "corpus1"
    assert sorted(texts_of(corpus) + texts_of(corpus, "val")) == sorted(prose(n) for n in range(35))
    assert "\r" not in result.stderr
    assert "no quality classifier" in result.stderr


def test_a_dry_run_writes_nothing_and_knows_what_is_cached(tmp_path):
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", [prose(1)])})
    assert "1 tasks to run" in command("run", recipe, "--dry-run").stdout
    assert not (tmp_path / "corpus").exists()
    assert command("run", recipe, "--job_name", "mine").returncode == 0
    assert "Everything is cached" in command("run", recipe, "--dry-run").stdout
    changed = command("run", "--set", "seed=1", recipe, "--dry-run").stdout
    assert "tokenize cached" in " ".join(changed.split())
    assert "to run" in changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recipe.yaml", "--wokers", "2"], "Did you mean '--workers'"),
        (["recipe.yaml", "--workers", "0"], "above 0"),
        (["recipe.yaml", "--runner", "Flunk"], "FlinkRunner"),
        (["recipe.yaml", "--set", "sources.a.paths=gone.jsonl"], "gone.jsonl"),
        (["recipe.yaml", "--set", "sources.a.text_field=body"], "text"),
        (["recipe.yaml", "-o", "a.jsonl"], "cannot write to"),
        (["missing.yaml"], "missing.yaml"),
        (["a.jsonl"], "-o DIR"),
        ([], "name a recipe"),
    ],
)
def test_mistakes_exit_2_before_any_work(tmp_path, arguments, message):
    write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", [prose(1)])})
    result = command("run", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "corpus").exists()


def test_damage_is_shown_and_strict_makes_it_a_failure(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": prose(1)}) + '\n{"text": "cut\n')
    strict = command("run", "a.jsonl", "-o", "corpus", "--strict", cwd=tmp_path)
    assert strict.returncode == 1
    assert not (tmp_path / "corpus/manifest.json").exists()
    lenient = command("run", "a.jsonl", "-o", "corpus", cwd=tmp_path)
    assert lenient.returncode == 0
    assert all("a.jsonl at byte" in result.stderr for result in (strict, lenient))


def test_a_second_run_on_one_corpus_is_refused(tmp_path):
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", [prose(1)])})
    (tmp_path / "corpus/work").mkdir(parents=True)
    with (tmp_path / "corpus/work/webtext.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(webtext.UsageError, match="another run is building"):
            webtext.run(recipe)


def test_a_terminal_gets_bars(tmp_path):
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", [prose(1)])})
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, bytes([24, 0, 120, 0, 0, 0, 0, 0]))
    with subprocess.Popen([*WEBTEXT, "run", recipe], stdout=subprocess.DEVNULL, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert b"%|" in shown


def test_a_script_needs_no_main_guard(tmp_path):
    sources = {"a": text_source(tmp_path, "a", [prose(1), prose(2)])}
    script = f"import webtext\nprint(webtext.run({{'sources': {sources}}}).manifest.sources['a'].documents)"
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "2\n"


@pytest.mark.parametrize("preset", ["gpt1", "gpt2", "gpt3", "fineweb"])
def test_presets_are_valid_recipes(tmp_path, preset):
    (tmp_path / "recipe.yaml").write_text(command("init", preset).stdout)
    assert load_recipe(str(tmp_path / "recipe.yaml")).sources


def test_the_tokenize_folder_does_not_shadow_the_standard_library():
    assert not (ROOT / "tokenize/__init__.py").exists()
    subprocess.run([sys.executable, "-c", "from tokenize import generate_tokens"], cwd=ROOT, check=True)
