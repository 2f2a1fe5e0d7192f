import subprocess
import time

import pyarrow.parquet as pq
from link_support import QUICK, dump_bytes, post
from mock_web import answer, gaps, in_turn, page, redirect, robots, slow, streamed

from corpora import WEBTEXT, assert_accounted, command, manifest_of, rows_of, texts_of, write_recipe
from support import SHARED_DATA, needs_data


def succeed(*arguments):
    finished = command(*arguments)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@needs_data
def test_from_a_dump_to_shards_through_a_troubled_web(tmp_path, site):
    pages = next(pq.ParquetFile(SHARED_DATA / "pages/news.parquet").iter_batches(60, columns=["html"]))["html"]
    rules = {"/robots.txt": robots("User-agent: *\nDisallow: /closed")}
    hosts = [site(rules | {f"/{n}": answer(200, pages[n].as_py()) for n in range(k, 60, 20)}) for k in range(20)]
    troubles = {
        "/slow": (slow(0.5, page(1)), None),
        "/429": (in_turn(answer(429, Retry_After=2), page(2)), None),
        "/503": (answer(503), "fetch_http_503"),
        "/dripping": (streamed(b"x", 100, 0.1), "fetch_timeout"),
        "/huge": (streamed(b"x" * (1 << 20), 30), "fetch_too_large"),
        "/looping": (redirect("/looping"), "fetch_too_many_redirects"),
        "/closed": (page(3), "fetch_robots_disallowed"),
        "/moved": (redirect(f"{hosts[0].url}/closed/too"), "fetch_robots_disallowed"),
    }
    troubled = {path: site(rules | {path: route}) for path, (route, _) in troubles.items()}
    urls = [f"{hosts[n % 20].url}/{n}" for n in range(60)] + [host.url + path for path, host in troubled.items()]
    (tmp_path / "RS.ndjson").write_bytes(dump_bytes(post(url, 7) for url in urls))
    sources = {"webtext": {"kind": "reddit", "paths": "RS.ndjson"}}
    settings = {"allow_networks": "127.0.0.0/8", "timeout": 4}
    succeed("run", write_recipe(tmp_path, sources=sources, fetch=settings, language="any"))

    corpus = tmp_path / "corpus"
    assert_accounted(corpus)
    documents, fates = rows_of(corpus), {row["url"]: row["reason"] for row in rows_of(corpus, "dropped")}
    assert manifest_of(corpus)["sources"]["webtext"]["read"] == len(urls)
    assert len(documents) > 30
    assert {(row["karma"], row["subreddit"]) for row in documents} == {(7, "news")}
    assert sorted(texts_of(corpus) + texts_of(corpus, "val")) == sorted(row["text"] for row in documents)
    for path, (_, reason) in troubles.items():
        assert fates.get(troubled[path].url + path) == reason
    assert "fetch_http_503" in succeed("why", corpus, f"{troubled['/503'].url}/503/")

    for host in (*hosts, *troubled.values()):
        assert host.paths.index("/robots.txt") == 0
        assert host.paths.count("/robots.txt") == 1
        assert not any(path.startswith("/closed") for path in host.paths)
        assert all(gap >= 1 for gap in gaps(host))
    assert gaps(troubled["/429"])[-1] >= 2


def test_a_killed_run_downloads_nothing_twice(tmp_path, site):
    host = site({"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.1")})
    (tmp_path / "urls.txt").write_text("\n".join(f"{host.url}/{n}" for n in range(20)))
    recipe = write_recipe(tmp_path, sources={"web": {"kind": "urls", "paths": "urls.txt"}}, fetch=QUICK)
    with subprocess.Popen([*WEBTEXT, "run", recipe], stderr=subprocess.DEVNULL) as process:
        while len(host.log) < 8 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    succeed("run", recipe)
    requested = [path for path in host.paths if path != "/robots.txt"]
    assert len(set(requested)) == len(rows_of(tmp_path / "corpus")) == 20
    assert len(requested) <= 21  # one may have been under way
    assert all(path.name.endswith(".warc.gz") for path in (tmp_path / "corpus/fetched").iterdir())

    asked = len(host.log)
    succeed("run", recipe, "--workers", 1, "--set", "sources.web.filters.c4=false")
    assert len(host.log) == asked
