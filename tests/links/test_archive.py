import io
import socket

import pytest
from link_support import dump_bytes, follow, post, reasons
from warcio import StatusAndHeaders, WARCWriter

from webtext import UsageError
from webtext.pipeline.engine.run import Lookahead
from webtext.pipeline.fetch import tables
from webtext.pipeline.sources import slices
from webtext.pipeline.stages import links

from support import html_page, make_run, prose, write_warc

SOURCES = {"web": {"kind": "reddit", "paths": "RS.ndjson", "archive": "crawl"}}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("an archive needs no network"))


def write_answers(path, answers):
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        writer = WARCWriter(file)
        for url, status, location in answers:
            head = StatusAndHeaders(status, [("Location", location)], protocol="HTTP/1.1")
            writer.write_record(writer.create_warc_record(url, "response", io.BytesIO(), 0, http_headers=head))


def test_pages_are_found_by_key_and_keep_the_posted_url(tmp_path):
    posts = [post("http://www.a.test/story/?utm_source=x", 12, subreddit="books"), post("http://a.test/gone")]
    (tmp_path / "RS.ndjson").write_bytes(dump_bytes(posts))
    pages = [("https://a.test/story", html_page(prose(1))), ("https://a.test/unlinked", html_page(prose(2)))]
    write_warc(tmp_path / "crawl/a.warc.gz", pages)
    _, kept, dropped = follow(tmp_path, SOURCES)
    assert [(row["url"], row["text"], row["karma"], row["subreddit"]) for row in kept.values()] == [
        ("http://www.a.test/story/?utm_source=x", prose(1), 12, "books")
    ]
    assert reasons(dropped) == {"http://a.test/gone": "archive_missing"}
    assert not (tmp_path / "corpus/fetched").exists()

    replay = make_run(tmp_path, sources=SOURCES)
    replay.executor = Lookahead()
    links.fetch_pages(replay, links.harvest_links(replay))
    assert len(replay.executor.phases) <= links.max_phases(replay)


def test_recorded_redirects_are_followed_and_judged(tmp_path):
    names = ("short", "loop", "wiki", "dead", "lost")
    (tmp_path / "RS.ndjson").write_bytes(dump_bytes(post(f"http://s.test/{name}") for name in names))
    write_warc(tmp_path / "crawl/pages.warc", [("https://a.test/end/", html_page(prose(1)))])
    answers = [
        ("http://s.test/short", "301 Moved", "http://a.test/next"),
        ("http://a.test/next", "302 Found", "/end"),
        ("http://a.test/end", "301 Moved", "https://a.test/end/"),
        ("http://s.test/loop", "302 Found", "/pool"),
        ("http://s.test/pool", "302 Found", "/loop"),
        ("http://s.test/wiki", "302 Found", "https://en.wikipedia.org/wiki/A"),
        ("http://s.test/dead", "404 Not Found", ""),
        ("http://s.test/lost", "302 Found", "/nowhere"),
    ]
    write_answers(tmp_path / "crawl/others.warc.gz", answers)
    _, kept, dropped = follow(tmp_path, SOURCES)
    assert kept["http://s.test/short"]["text"] == prose(1)
    assert reasons(dropped) == {
        "http://s.test/loop": "archive_too_many_redirects",
        "http://s.test/wiki": "wikipedia",
        "http://s.test/dead": "archive_http_404",
        "http://s.test/lost": "archive_missing",
    }
    assert dropped["http://s.test/lost"]["detail"].endswith("after a redirect to http://s.test/nowhere")


def test_nothing_depends_on_files_slices_or_buckets(tmp_path, monkeypatch):
    posts = [post(f"http://{'www.' * (n % 2)}a.test/{n % 30}", n % 7, subreddit=f"r{n % 4}") for n in range(90)]
    pages = [(f"http://a.test/{n % 25}", html_page(prose(n))) for n in range(75)]
    sources = {name: SOURCES["web"] | {"paths": "dumps", "karma": name} for name in ("best", "sum")}

    def build(folder, posts, pages, files):
        (folder / "dumps").mkdir(parents=True)
        for number in range(files):
            (folder / f"dumps/{number}.jsonl").write_bytes(dump_bytes(posts[number::files]))
            write_warc(folder / f"crawl/{number}.warc", pages[number::files])
        run, kept, dropped = follow(folder, sources)
        return run.findings.counts, kept, dropped

    together = build(tmp_path / "one", posts, pages, 1)
    monkeypatch.setattr(tables, "buckets_for", lambda size: 3)
    monkeypatch.setattr(slices, "SLICE_BYTES", 20_000)
    apart = build(tmp_path / "two", posts[::-1], pages[::-1], 2)
    assert apart == together
    assert len(together[1]) >= 20


def test_an_archive_must_be_a_crawl(tmp_path):
    (tmp_path / "RS.ndjson").write_bytes(dump_bytes([post("http://a.test/")]))
    with pytest.raises(UsageError, match=r"sources\.web\.archive: .* is not a WARC"):
        follow(tmp_path, {"web": SOURCES["web"] | {"archive": "RS.ndjson"}})
