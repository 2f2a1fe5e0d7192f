import shutil
import subprocess
import sys
import time

import pytest

from webtext import storage

from corpora import WEBTEXT, assert_accounted, command, shard_hashes, text_source, write_recipe
from support import ROOT


def downloaded(s3, folder):
    s3.get("bucket/corpus/shards", str(folder / "copy/shards"), recursive=True)
    return shard_hashes(folder / "copy")


@pytest.fixture
def dask(serve):
    """Start a scheduler and workers, which cannot reach the model hub's cache. Returns the options and the workers."""

    def start(workers, **environment):
        quiet = ["--host", "127.0.0.1", "--no-dashboard"]
        _, port = serve("-m", "distributed.cli.dask_scheduler", "--port", "{port}", *quiet)
        worker = ["-m", "distributed.cli.dask_worker", f"tcp://127.0.0.1:{port}", "--nthreads", 1, "--no-nanny", *quiet]
        environment |= {"HF_HOME": "empty", "HF_HUB_CACHE": "empty", "XDG_CACHE_HOME": "cache"}
        options = ["--runner=DaskRunner", f"--dask_client_address=tcp://127.0.0.1:{port}"]
        return options, [serve(*worker, **environment)[0] for _ in range(workers)]

    return start


@pytest.fixture
def portable(serve):
    _, jobs = serve("-m", "apache_beam.runners.portability.local_job_service_main", "--port", "{port}")
    _, pool = serve("-m", "apache_beam.runners.worker.worker_pool_main", "--service_port", "{port}")
    return [
        "--runner=PortableRunner",
        f"--job_endpoint=localhost:{jobs}",
        "--environment_type=EXTERNAL",
        f"--environment_config=localhost:{pool}",
        "--sdk_location=container",
    ]


def test_dask_on_s3_survives_a_killed_worker(recipe, expected, s3, dask, tmp_path):
    for name in ("warcs", "texts.jsonl", "quiz.jsonl", "recipe.yaml"):
        s3.put(str(tmp_path / name), f"bucket/{name}", recursive=True)
    options, workers = dask(2)
    with subprocess.Popen([*WEBTEXT, "run", "s3://bucket/recipe.yaml", *options]) as driver:
        while not s3.glob("bucket/corpus/work/filter/*.done"):
            assert driver.poll() is None
            time.sleep(0.05)
        workers[0].kill()
    assert driver.returncode == 0
    assert downloaded(s3, tmp_path) == expected
    for reading in (["verify"], ["why", "https://a.example/0/1"], ["clean"]):
        assert command(reading[0], "s3://bucket/corpus", *reading[1:]).returncode == 0


def test_the_portable_runner(recipe, expected, portable, tmp_path):
    result = command("run", recipe, *portable)
    assert result.returncode == 0, result.stderr
    assert shard_hashes(tmp_path / "corpus") == expected


def test_the_public_transforms_on_the_portable_runner(recipe, expected, portable, tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/own_beam_step.py", recipe, *portable], check=True, timeout=600)
    assert shard_hashes(tmp_path / "corpus") == expected
    assert_accounted(tmp_path / "corpus")


def test_a_task_that_keeps_killing_its_process_fails_the_run_with_the_cause(dask, tmp_path):
    (tmp_path / "mine.py").write_text("import os\ndef crash(document):\n    os._exit(7)")
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", ["x"], filters={"custom": "mine:crash"})})
    result = command("run", recipe, *dask(1)[0])
    assert result.returncode == 1
    assert "exit status 7" in result.stderr


def test_workers_with_other_code_are_refused(recipe, dask, tmp_path):
    shutil.copytree(ROOT / "src/webtext", tmp_path / "other/webtext", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "other/webtext/hashing.py").open("a") as file:
        file.write("# changed\n")
    result = command("run", recipe, *dask(1, PYTHONPATH=str(tmp_path / "other"))[0])
    assert result.returncode == 2
    assert "has webtext's code" in result.stderr
    assert not list(tmp_path.glob("corpus/work/*/*.done"))


def test_workers_that_cannot_reach_the_corpus_are_refused(recipe, s3, dask):
    options, _ = dask(1, AWS_ENDPOINT_URL="not a URL")
    result = command("run", recipe, "-o", "s3://bucket/corpus", *options)
    assert result.returncode == 2
    assert "cannot reach s3://bucket/corpus" in result.stderr


def test_s3_answering_with_errors(recipe, expected, s3, tmp_path):
    (tmp_path / "s3-errors").write_text("0.06")
    results = [command("run", recipe, "-o", "s3://bucket/corpus") for _ in range(4)]
    assert any(result.returncode for result in results)
    assert not any("Traceback" in result.stderr for result in results)
    (tmp_path / "s3-errors").unlink()
    assert command("run", recipe, "-o", "s3://bucket/corpus").returncode == 0
    assert downloaded(s3, tmp_path) == expected


def test_a_full_disk(recipe, expected, tmp_path):
    disk, needed = (
        tmp_path / "disk",
        sum(path.stat().st_blocks * 512 for path in (tmp_path / "direct").rglob("*") if path.is_file()),
    )
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", disk], check=True)
    try:
        for share in (0.1, 0.4, 0.7, 0.9, 3):
            subprocess.run(["mount", "-o", f"remount,size={int(needed * share)}", disk], check=True)
            result = command("run", recipe, "-o", disk / "corpus")
            if share < 1:
                assert (result.returncode, "No space left on device" in result.stderr) == (1, True)
                assert "Traceback" not in result.stderr
                assert not (disk / "corpus/manifest.json").exists()
        assert shard_hashes(disk / "corpus") == expected
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_bucket_listed_by_prefix_gives_the_same_files(s3):
    for name in ("0a.done", "0b.done", "f1.parquet"):
        s3.pipe(f"bucket/work/{name}", b"x")
    by_prefix = dict(storage.scan_folder("s3://bucket/work", ["0", "5", "f"]))
    assert len(by_prefix) == 3
    assert by_prefix == storage.list_folder("s3://bucket/work")
