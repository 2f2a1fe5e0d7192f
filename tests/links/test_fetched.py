import gzip
import shutil

import fsspec
import pytest
from link_support import QUICK, fetch, follow, reasons
from mock_web import answer, in_turn, page, redirect
from warcio import ArchiveIterator

from webtext.pipeline.engine.run import Executor, Lookahead, Pending
from webtext.pipeline.fetch import store, tables
from webtext.pipeline.stages import links

from support import make_run

SOURCES = {"web": {"kind": "urls", "paths": "urls.txt"}}


def statuses(folder):
    found = []
    for path in sorted((folder / "corpus/fetched").iterdir()):
        gzip.decompress(path.read_bytes())
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                record.content_stream().read()
                found.append((record.rec_headers["WARC-Target-URI"], record.rec_headers["WebText-Status"]))
    return sorted(found)


def test_fetched_is_standard_warc_with_a_status_for_each_url(tmp_path, site):
    host = site({"/gone": answer(410), "/moved": redirect("/page")})
    fetch(tmp_path, [f"{host.url}/gone", f"{host.url}/moved", "http://dead.test/"])
    assert statuses(tmp_path) == [
        (f"{host.url}/gone", "fetch_http_410"),
        (f"{host.url}/moved", "redirect"),
        (f"{host.url}/page", "page"),
        (f"{host.url}/robots.txt", "robots"),
        ("http://dead.test/", "fetch_dns"),
    ]


def test_a_finished_fetch_is_frozen(tmp_path, site, monkeypatch):
    host = site({"/gone": answer(404), "/busy": in_turn(answer(503), page(1)), "/moved": redirect("/page")})
    urls = [host.url + path for path in ("/gone", "/busy", "/moved", "/other")]
    first = fetch(tmp_path, urls, retries=0)
    files = {path: path.read_bytes() for path in (tmp_path / "corpus/fetched").iterdir()}
    host.log.clear()

    shutil.rmtree(tmp_path / "corpus/work")
    monkeypatch.setattr(tables, "buckets_for", lambda size: 3)
    assert fetch(tmp_path, urls, tasks=2, contact="me@example.org") == first
    assert not host.log

    urls += [f"{host.url}/page#known", f"{host.url}/new"]
    assert len(fetch(tmp_path, urls)[0]) == 4
    assert host.paths == ["/robots.txt", "/new"]

    assert list(fetch(tmp_path, urls, retry_failed=True)[1]) == [f"{host.url}/gone"]
    assert host.paths[2:] == ["/robots.txt", "/busy"]
    assert all(path.read_bytes() == content for path, content in files.items())

    replay = make_run(tmp_path, sources=SOURCES, fetch=QUICK)
    replay.executor = Lookahead()
    assert links.fetch_pages(replay, links.harvest_links(replay))


def test_replays_that_each_do_one_phase_finish_within_the_bound(tmp_path, site):
    host = site({f"/{n}": redirect(f"/{n + 1}") for n in range(9)})
    (tmp_path / "urls.txt").write_text(f"{host.url}/0\n{host.url}/page")

    def replay():
        run = make_run(tmp_path, sources=SOURCES, fetch=QUICK | {"max_redirects": 2})
        run.executor = Lookahead(writes=True)
        return run

    for _ in range(links.max_phases(replay()) + 1):
        try:
            parts = links.fetch_pages(run := replay(), links.harvest_links(run))
            break
        except Pending as pending:
            Executor().run(pending.phase)
    assert sum(part.rows for part in parts) == 1
    assert sorted(set(host.paths)) == ["/0", "/1", "/2", "/page", "/robots.txt"]


@pytest.mark.parametrize("lost", [0, 1, 9, 200, None])
def test_a_file_left_open_by_a_kill_keeps_its_whole_records(tmp_path, site, lost):
    host = site()
    urls = [f"{host.url}/{n}" for n in range(3)]
    first = fetch(tmp_path, urls)
    [path] = (tmp_path / "corpus/fetched").iterdir()
    content = path.read_bytes()
    path.unlink()
    path.with_suffix(".gz.open").write_bytes(content[: 1 if lost is None else len(content) - lost])
    host.log.clear()
    run, *again = follow(tmp_path, SOURCES, fetch=QUICK)
    assert tuple(again) == first
    assert len([path for path in host.paths if path != "/robots.txt"]) == (3 if lost is None else bool(lost))
    assert not run.findings.damaged
    assert [url for url, status in statuses(tmp_path) if status == "page"] == urls


def test_two_attempts_at_each_task_are_harmless(tmp_path, site):
    class Twice(Executor):
        def run(self, phase):
            super().run(phase)
            super().run(phase)

    (tmp_path / "urls.txt").write_text(f"{site({'/a': in_turn(page(1), answer(404))}).url}/a")
    run = make_run(tmp_path, sources=SOURCES, fetch=QUICK)
    run.executor = Twice()
    assert [(part.read, part.rows) for part in links.fetch_pages(run, links.harvest_links(run))] == [(1, 1)]


def test_a_deleted_fetched_folder_is_made_again(tmp_path, site):
    urls = [f"{site().url}/a"]
    first = fetch(tmp_path, urls)
    shutil.rmtree(tmp_path / "corpus/fetched")
    assert fetch(tmp_path, urls) == first


def test_fetched_on_an_object_store(tmp_path, site, monkeypatch):
    monkeypatch.setattr(store, "FILE_BYTES", 1500)
    host = site({"/0": answer(404)})
    (tmp_path / "urls.txt").write_text("\n".join(f"{host.url}/{n}" for n in range(5)))
    output = f"memory://{tmp_path.name}"
    for _ in range(2):
        _, kept, dropped = follow(tmp_path, SOURCES, fetch=QUICK, output=output)
        assert (len(kept), list(reasons(dropped).values()), len(host.log)) == (4, ["fetch_http_404"], 6)
        fsspec.filesystem("memory").rm(f"{output}/work", recursive=True)
    assert len(store.fetched_files(output)) > 1
