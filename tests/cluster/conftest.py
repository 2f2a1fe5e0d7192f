"""Real servers on loopback. Beam's listen on every interface, so these tests run only inside `.ci/cluster`."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from corpora import command, mixed_recipe, shard_hashes


@pytest.fixture(autouse=True)
def _isolated():
    if not os.environ.get("WEBTEXT_ISOLATED"):
        pytest.skip("run .ci/cluster, which gives these tests a network and mounts of their own")


@pytest.fixture
def recipe(tmp_path):
    return mixed_recipe(tmp_path)


@pytest.fixture
def expected(recipe, tmp_path):
    """The shards that DirectRunner gives."""
    assert command("run", recipe, "-o", tmp_path / "direct").returncode == 0
    return shard_hashes(tmp_path / "direct")


@pytest.fixture
def serve(tmp_path):
    """Start `python ARGUMENTS`, with `{port}` filled in and waited for. Returns the process and the port."""
    processes = []

    def start(*arguments, **environment):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # Beam's worker pool starts a bare `python`
        with (tmp_path / f"server-{len(processes)}.log").open("w") as log:
            filled = [str(argument).replace("{port}", str(port)) for argument in arguments]
            env = os.environ | {"PATH": path} | environment
            processes.append(
                psutil.Popen([sys.executable, *filled], stdout=log, stderr=subprocess.STDOUT, env=env, cwd=tmp_path)
            )
        for _ in range(600 if "{port}" in str(arguments) else 0):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        return processes[-1], port

    yield start
    for process in processes:
        if process.poll() is None:
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


@pytest.fixture
def s3(serve, monkeypatch, tmp_path):
    """An S3 server with the bucket `bucket`. It fails the share of requests that is written in `s3-errors`."""
    import s3fs

    _, port = serve(Path(__file__).with_name("flaky_s3.py"), "{port}", tmp_path / "s3-errors")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    system = s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)
    system.mkdir("bucket")
    return system
