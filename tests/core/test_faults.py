import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

from webtext.errors import WebtextError
from webtext.pipeline.engine.progress import Progress
from webtext.pipeline.engine.runners import PoolExecutor
from webtext.pipeline.engine.tasks import Stage, task

from corpora import WEBTEXT, build, command, manifest_of, mixed_recipe, shard_hashes, text_source, write_recipe
from mishaps import behave, leak
from support import make_run, prose

STAGE = Stage("mishaps", ("errors.py",))
KILLS = 50 if os.environ.get("CI") else 6


@pytest.fixture
def run(tmp_path):
    run = make_run(tmp_path, sources={"a": {"kind": "documents", "paths": "x"}})
    with closing(PoolExecutor(2, 2, Progress(shown=False))) as run.executor:
        yield run


@pytest.mark.parametrize("how", ["die", "hang", "raise", "kill the supervisor"])
def test_a_task_that_goes_wrong_once_is_retried(run, how):
    assert run.execute(STAGE, [task(behave, how, 1), task(behave, "fine", 0)]) == [how, "fine"]


def test_a_slow_task_that_makes_progress_is_left_alone(run, tmp_path):
    assert run.execute(STAGE, [task(behave, "dawdle", 1)]) == ["dawdle"]
    assert (tmp_path / "corpus/attempts-dawdle").read_text() == "x"


@pytest.mark.parametrize(("how", "cause"), [("die", "worker died"), ("hang", "no progress"), ("raise", "a bug")])
def test_the_second_failure_names_the_record_after_the_other_tasks_finish(run, tmp_path, how, cause):
    with pytest.raises(WebtextError, match=f"(?s){cause}.*skip:\n  - 'input-{how}@42'"):
        run.execute(STAGE, [task(behave, how, 9), *(task(behave, f"fine{n}", 0) for n in range(5))])
    assert len(list((tmp_path / "corpus/work/mishaps").glob("*.done"))) == 5


def test_two_attempts_at_every_task_at_once_are_harmless(tmp_path, monkeypatch):
    from webtext.pipeline.engine import run, tasks

    def twice(assignment):
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(tasks.perform, [assignment] * 2))
        tasks.perform(assignment)

    sources = {"a": text_source(tmp_path, "a", [prose(n % 40) for n in range(50)])}
    build(tmp_path, sources=sources, output="once")
    monkeypatch.setattr(run, "perform", twice)
    build(tmp_path, sources=sources, output="twice")
    assert shard_hashes(tmp_path / "once") == shard_hashes(tmp_path / "twice")


def assert_all_gone(processes):
    def running():
        return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]

    for _ in range(200):
        with suppress(psutil.NoSuchProcess):
            if not running():
                return
        time.sleep(0.1)
    pytest.fail(f"still running: {running()}")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_driver_leaves_no_process(tmp_path, stop):
    (tmp_path / "slow.py").write_text("import time\ndef wait(document):\n    open('began', 'w')\n    time.sleep(500)")
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", ["x"], filters={"custom": "slow:wait"})})
    with subprocess.Popen(
        [*WEBTEXT, "run", recipe],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as driver:
        while not (tmp_path / "began").exists():
            assert driver.poll() is None, driver.stderr.read()
            time.sleep(0.05)
        family = psutil.Process(driver.pid).children(recursive=True)
        (os.killpg if stop == signal.SIGINT else os.kill)(driver.pid, stop)
        assert b"Traceback" not in driver.communicate(timeout=60)[1]
    assert driver.returncode == (130 if stop == signal.SIGINT else -9)
    assert_all_gone(family)


def test_kills_at_random_moments_never_change_the_result(tmp_path):
    """Each kill strikes a run that is replacing an older corpus, at a random point in its list of tasks."""
    recipe, corpus, chance = mixed_recipe(tmp_path), tmp_path / "corpus", random.Random(0)
    assert command("run", recipe, "-o", tmp_path / "old", "--set", "shards.shard_tokens=5k").returncode == 0
    old = shard_hashes(tmp_path / "old")
    assert command("run", recipe).returncode == 0
    expected, steps = shard_hashes(corpus), len(list(corpus.glob("work/*/*.done")))
    for _ in range(KILLS):
        shutil.rmtree(corpus)
        shutil.copytree(tmp_path / "old", corpus, ignore=shutil.ignore_patterns("work"))
        step, delay, victim = chance.randrange(steps), chance.random() / 50, chance.choice([0, 0, 1, 2, -1])
        with subprocess.Popen(
            [*WEBTEXT, "run", recipe], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as driver:
            while driver.poll() is None and len(list(corpus.glob("work/*/*.done"))) < step:
                time.sleep(0.003)
            time.sleep(delay)
            family = []
            with suppress(psutil.NoSuchProcess):
                family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
                family[min(victim, len(family) - 1)].kill()
        assert driver.returncode in (0, -9)
        assert_all_gone(family)
        if (corpus / "manifest.json").exists():
            assert shard_hashes(corpus) in (old, expected)
            assert all(
                shard_hashes(corpus)[shard["path"]] == shard["sha256"] for shard in manifest_of(corpus)["shards"]
            )
        assert command("run", recipe).returncode == 0
        assert shard_hashes(corpus) == expected


def test_a_worker_that_has_grown_is_replaced(run):
    workers = Counter(run.execute(STAGE, [task(leak, number) for number in range(6)]))
    assert max(workers.values()) <= 2


def test_a_document_that_kills_a_users_filter_is_named_and_can_be_skipped(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os\ndef check(document):\n    return document.text == 'good' or os.abort()"
    )
    rows = ["good", {"text": "poison", "url": "https://a.example/poison"}]
    recipe = write_recipe(tmp_path, sources={"a": text_source(tmp_path, "a", rows, filters={"custom": "mine:check"})})
    failed = command("run", recipe, cwd=tmp_path)
    assert failed.returncode == 1
    assert "https://a.example/poison" in failed.stderr
    with recipe.open("a") as file:
        file.write(failed.stderr[failed.stderr.index("\nskip:") :])
    assert command("run", recipe).returncode == 0
    assert manifest_of(tmp_path / "corpus")["sources"]["a"]["dropped"] == {"skipped": 1}
