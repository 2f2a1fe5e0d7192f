import gzip
import os
import shutil
import ssl
import subprocess
from itertools import pairwise

import fsspec
import pytest
from crawl_support import crawl_run, extracted, file_server, members, page, url

from webtext.errors import UsageError, WebtextError
from webtext.pipeline.sources import commoncrawl, http, slices
from webtext.pipeline.stages import extract

CONTENT = members(map(page, range(8)))
URLS = [url(number) for number in range(8)]
CRAWL = "crawl-data/CC-MAIN-2024-22"


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(http, "MIN_RETRY_S", 0.01)
    monkeypatch.setattr(http, "MIN_GAP_S", 0)
    with file_server() as server:
        monkeypatch.setattr(commoncrawl, "COMMON_CRAWL", f"{server.url}/default")
        server.files["/a.warc.gz"] = CONTENT
        yield server


def kept_urls(run):
    kept, dropped, findings = extracted(run)
    assert not dropped and not findings.damaged
    return sorted(row["url"] for row in kept)


def publish(server, count, kind="warc"):
    names = [f"{CRAWL}/segments/1/{kind}/{number:05}.{kind}.gz" for number in range(count)]
    server.files |= {f"/{name}": members([page(number)]) for number, name in enumerate(names[:40])}
    server.files[f"/{CRAWL}/{kind}.paths.gz"] = gzip.compress("\n".join(names).encode(), 1)
    return names


@pytest.mark.parametrize("lacking", [None, "ranges", "heads"])
def test_slices_of_a_url_and_a_rerun_that_downloads_nothing(tmp_path, server, monkeypatch, lacking):
    monkeypatch.setattr(slices, "MAX_SLICE_BYTES", 1500)
    if lacking:
        setattr(server, lacking, False)
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS
    server.log.clear()
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS
    assert [entry[2]["Range"] for entry in server.gets()] == (["bytes=0-0"] if lacking == "heads" else [])
    server.files["/a.warc.gz"] = members([page(0)])
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS[:1]


def test_a_server_that_tells_no_size(tmp_path, server):
    server.sizes = server.ranges = False
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS


def test_a_busy_server_is_asked_ever_more_slowly(tmp_path, server):
    server.trouble = [{"status": 503}] * 5 + [{"status": 429, "headers": {"Retry-After": 1}}]
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS
    gaps = [later[3] - earlier[3] for earlier, later in pairwise(server.gets())]
    assert all(gap >= least for gap, least in zip(gaps, [0.01, 0.015, 0.022, 0.033, 0.05, 1], strict=True))


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_transfer_is_resumed(tmp_path, server, ranges):
    server.ranges, server.trouble = ranges, [{"cut": 700}, {"status": 503}, {"cut": 0}, {"cut": 1000}]
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS
    last = "bytes=1700-" if ranges else "bytes=1000-"
    assert [entry[2].get("Range") for entry in server.gets()] == [None, *["bytes=700-"] * 3, last]


@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ([{"cut": 700}, *[{"cut": 0}] * 9], "breaking off at byte 700"),
        ([{"cut": 700}, {"status": 403}], "403.*asking too fast"),
        ([{"status": 503, "headers": {"Retry-After": 9999}}], "too busy"),
    ],
)
def test_a_failed_transfer_fails_the_run_and_is_never_damage(tmp_path, server, trouble, message):
    server.trouble = list(trouble)
    with pytest.raises(WebtextError, match=message):
        extracted(crawl_run(tmp_path, f"{server.url}/a.warc.gz"))
    server.trouble = []
    assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS


def test_a_file_that_is_replaced_during_the_run_fails_it(tmp_path, server):
    extract.check(run := crawl_run(tmp_path, f"{server.url}/a.warc.gz"))
    server.files["/a.warc.gz"] = CONTENT[::-1]
    with pytest.raises(WebtextError, match="changed during the run"):
        extract.extract_crawls(run)


def test_credentials_are_sent_but_never_recorded(tmp_path, server):
    private = server.url.replace("//", "//me:secret@")
    server.files["/a.warc.gz"] = CONTENT[:-9]
    _, _, findings = extracted(run := crawl_run(tmp_path, f"{private}/a.warc.gz"))
    assert all("Authorization" in entry[2] for entry in server.log)
    assert findings.damaged and "secret" not in repr([run.inputs, findings])
    with pytest.raises(UsageError, match=f"sources.web.paths: {server.url}/b.warc: the server answered 404"):
        extract.check(crawl_run(tmp_path, f"{private}/b.warc"))


def test_proxy_variables_are_honoured(tmp_path, server, monkeypatch):
    with file_server() as proxy:
        proxy.files[f"{server.url}/a.warc.gz"] = CONTENT
        monkeypatch.setenv("http_proxy", proxy.url)
        assert kept_urls(crawl_run(tmp_path, f"{server.url}/a.warc.gz")) == URLS
    assert not server.log


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_certificates_are_verified(tmp_path, server, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with file_server(tls) as secure:
        secure.files["/a.warc.gz"] = CONTENT
        location = f"https://127.0.0.1:{secure.server_port}/a.warc.gz"
        with pytest.raises(UsageError, match="certificate verify failed"):
            extract.check(crawl_run(tmp_path, location))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert"))
        assert kept_urls(crawl_run(tmp_path, location)) == URLS


@pytest.mark.parametrize("count", [3, 40])
def test_a_crawl_by_name_by_remote_list_and_by_local_list(tmp_path, server, count):
    names = publish(server, count)
    expected = sorted(url(number) for number in range(count))
    assert kept_urls(crawl_run(tmp_path, "CC-MAIN-2024-22", {"base_url": f"{server.url}/"})) == expected
    server.log.clear()
    (tmp_path / "warc.paths").write_bytes(b"\xef\xbb\xbf" + "\r\n\r\n".join(names * 2).encode())
    for paths in (f"{server.url}/{CRAWL}/warc.paths.gz", "warc.paths"):
        assert kept_urls(run := crawl_run(tmp_path, paths, {"base_url": server.url})) == expected
        assert len(run.inputs) == count + 1
    assert [entry[1] for entry in server.gets()] == [f"/{CRAWL}/warc.paths.gz"]


def test_a_list_on_a_mirror_names_files_of_that_mirror(tmp_path, server):
    publish(server, 40, "wet")
    for path, content in server.files.items():
        fsspec.filesystem("memory").pipe(f"/{tmp_path.name}{path}", content)
    for root in (server.url, f"memory://{tmp_path.name}"):
        assert len(kept_urls(crawl_run(tmp_path, f"{root}/{CRAWL}/wet.paths.gz"))) == 40


def test_a_remote_folder(tmp_path):
    fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/a.warc.gz", CONTENT)
    assert kept_urls(crawl_run(tmp_path, f"memory://{tmp_path.name}")) == URLS


def test_a_long_list_takes_no_request_per_file_and_samples_nest(tmp_path, server):
    publish(server, 90_000)

    def files(seed=0, **source):
        run = crawl_run(tmp_path, "CC-MAIN-2024-22", {"base_url": server.url, **source}, seed=seed)
        extract.check(run)
        return extract.input_files(run, "web")

    assert len(slices.plan_slices(files(), bool)) == 90_000
    assert len(server.log) == 2
    assert len(sample := set(files(sample=50))) == 50
    assert sample < set(files(sample=100))
    assert sample != set(files(seed=1, sample=50))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a.warc.gz\n" * 99)[:-6], "cut off"),
        (b"<html>Not found</html>", "line 1 .* is not the path"),
        (b"\n", "lists no files"),
        ("\n".join(f"{number}.warc.wat.gz" for number in range(40)).encode(), "WAT file"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, server, content, message):
    (tmp_path / "warc.paths.gz").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        extract.check(crawl_run(tmp_path, "warc.paths.gz", {"base_url": server.url}))
