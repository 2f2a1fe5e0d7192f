import gzip
import time
from email.utils import formatdate

import pytest
from link_support import QUICK, fetch, follow, reasons
from mock_web import answer, gaps, hang_up, in_turn, page, redirect, robots, slow

from webtext import UsageError
from webtext.pipeline.fetch import fetcher
from webtext.pipeline.fetch.robots import Robots
from webtext.pipeline.sources.http import seconds_to_wait
from webtext.pipeline.stages import links

from support import make_run


@pytest.mark.parametrize(
    ("rules", "path", "allowed"),
    [
        ("User-agent: *\nDisallow: /", "/a", False),
        ("\ufeffUser-agent: *\r\nDisallow: /a\r\n", "/a", False),
        ("User-agent: *\nDisallow: /a\nAllow: /a/b", "/a/b/c", True),
        ("User-agent: *\nDisallow: /a\nAllow: /a", "/a", True),
        ("User-agent: *\nDisallow: /*.php$", "/x/y.php", False),
        ("User-agent: *\nDisallow: /*.php$", "/x/y.php?z", True),
        ("User-agent: *\nDisallow: /~a", "/%7Ea", False),
        ("User-agent: WebText/1.0\nDisallow: /\n\nUser-agent: *\nAllow: /", "/a", False),
        ("User-agent: webtext\nDisallow: /a\n\nUser-agent: webtext\nDisallow: /b", "/b", False),
        ("User-agent: web\nAllow: /\n\nUser-agent: *\nDisallow: /", "/a", False),
        ("User-agent: other\nUser-agent: webtext\nDisallow: /", "/a", False),
        ("User-agent: other\nDisallow: /", "/a", True),
        pytest.param("User-agent: *\nDisallow: /" + "*a" * 50 + "*b", "/" + "a" * 2000, True, id="backtracking"),
    ],
)
def test_robots_rules(rules, path, allowed):
    assert Robots(rules.encode()).allows(f"http://a.test{path}") is allowed


def test_robots_txt_is_read_once_and_binds_redirects_too(tmp_path, site):
    rules = answer(200, gzip.compress(b"User-agent: *\nDisallow: /closed"), Content_Encoding="gzip")
    host = site({"/robots.txt": rules, "/moved": redirect("/closed/b"), "/shifted": redirect("/open/b")})
    paths = ["/open/a", "/closed/a", "/open/../closed/c", "/moved", "/shifted"]
    kept, dropped = fetch(tmp_path, [host.url + path for path in paths])
    assert set(kept) == {f"{host.url}/open/a", f"{host.url}/shifted"}
    assert set(reasons(dropped).values()) == {"fetch_robots_disallowed"}
    assert host.paths[0] == "/robots.txt"
    assert sorted(host.paths[1:]) == ["/moved", "/open/a", "/open/b", "/shifted"]


def test_robots_txt_that_cannot_be_had(tmp_path, site):
    elsewhere = site({"/rules": robots("User-agent: *\nDisallow: /")})
    routes = {
        "forbidden": answer(403),
        "looping": redirect("/robots.txt"),
        "broken": answer(503),
        "moved": redirect(f"{elsewhere.url}/rules"),
    }
    hosts = {name: site({"/robots.txt": route}) for name, route in routes.items()}
    _, dropped = fetch(tmp_path, [f"{host.url}/{name}" for name, host in hosts.items()])
    assert {url.rpartition("/")[2]: reason for url, reason in reasons(dropped).items()} == {
        "broken": "fetch_robots_unreachable",
        "moved": "fetch_robots_disallowed",
    }
    assert set(hosts["broken"].paths) == {"/robots.txt"}


def test_pacing_holds_across_ports_sources_tasks_and_redirects(tmp_path, site):
    first, second = site({"/flaky": in_turn(hang_up, page(1))}, "127.0.0.9"), site({}, "127.0.0.9")
    shorteners = [site({"/to": redirect(f"{first.url}/target{n % 2}")}) for n in range(4)]
    (tmp_path / "a.txt").write_text("\n".join([f"{first.url}/flaky", *(f"{each.url}/to" for each in shorteners)]))
    (tmp_path / "b.txt").write_text(f"{first.url}/flaky\n{first.url}/target0\n{second.url}/b")
    sources = {name: {"kind": "urls", "paths": f"{name}.txt"} for name in "ab"}
    _, _, dropped = follow(tmp_path, sources, fetch=QUICK | {"delay": 0.15, "tasks": 3})
    assert not dropped
    assert sorted(first.paths) == ["/flaky", "/flaky", "/robots.txt", "/target0", "/target1"]
    assert min(gaps(first, second)) >= 0.15


def test_crawl_delay_and_retry_after_outlast_rounds_and_runs(tmp_path, site):
    delayed = site({"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.4"), "/a": redirect("/b")})
    busy = site({"/a": in_turn(answer(429, Retry_After=1), page(1))})
    urls = [f"{delayed.url}/a", f"{busy.url}/a"]
    fetch(tmp_path, urls)
    kept, _ = fetch(tmp_path, [*urls, f"{delayed.url}/c"])
    assert len(kept) == 3
    assert min(gaps(delayed)) >= 0.4
    assert gaps(busy)[-1] >= 1


def test_a_host_that_asks_for_a_long_pause_is_put_aside(tmp_path, site):
    busy = site({f"/{n}": answer(503, Retry_After=3600) for n in range(3)})
    urls = [f"{busy.url}/{n}" for n in range(3)]
    _, dropped = fetch(tmp_path, urls)
    assert sorted(reasons(dropped).values()) == ["fetch_host_busy", "fetch_host_busy", "fetch_http_503"]
    fetch(tmp_path, urls, retry_failed=True)
    assert len(busy.log) == 2


def test_a_host_that_keeps_failing_is_put_aside(tmp_path, site, monkeypatch):
    monkeypatch.setattr(fetcher, "MAX_FAILURES_IN_A_ROW", 3)
    broken = site({f"/{n}": answer(500) for n in range(10)})
    _, dropped = fetch(tmp_path, [f"{broken.url}/{n}" for n in range(10)], retries=0)
    assert sorted(reasons(dropped).values()) == ["fetch_host_busy"] * 7 + ["fetch_http_500"] * 3


def test_retry_after_forms():
    assert seconds_to_wait("120") == 120
    assert 50 < seconds_to_wait(formatdate(time.time() + 60, usegmt=True)) <= 60
    assert [seconds_to_wait(value) for value in ("", "soon", "-5", "²", "Wed, 21 Oct 2015 07:28:00 GMT")] == [0] * 5


def test_slow_and_pausing_hosts_hold_up_no_other(tmp_path, site):
    sluggish = site({f"/{n}": slow(0.5, page(n)) for n in range(3)})
    pausing = site({"/robots.txt": robots("User-agent: *\nCrawl-delay: 1.5")})
    others = [site() for _ in range(5)]
    urls = [*(f"{sluggish.url}/{n}" for n in range(3)), f"{pausing.url}/0", f"{pausing.url}/closed.jpg"]
    kept, _ = fetch(tmp_path, urls + [f"{each.url}/0" for each in others], connections=2)
    assert len(kept) == 9
    assert max(each.log[-1].time for each in others) < min(sluggish.log[-1].time, pausing.log[-1].time)


def test_requests_name_the_product_and_carry_no_secrets(tmp_path, site, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    host = site()
    secret = host.url.replace("//", "//me:hunter2@")
    host.routes["/a?x=%2f&y=2"] = redirect(f"{secret}/b", Set_Cookie="session=hunter2")
    kept, dropped = fetch(tmp_path, [f"{secret}/a?x=%2f&amp;y=2#top", "ftp://me:hunter2@a/"], contact="me@example.org")
    assert list(kept) == [f"{host.url}/a?x=%2f&y=2#top"]
    assert host.paths == ["/robots.txt", "/a?x=%2f&y=2", "/b"]
    for request in host.log:
        assert request.headers["User-Agent"].startswith("webtext/")
        assert request.headers["User-Agent"].endswith("(+me@example.org)")
        assert not {"Authorization", "Cookie"} & set(request.headers)
    stored = b"".join(gzip.decompress(file.read_bytes()) for file in (tmp_path / "corpus/fetched").iterdir())
    assert b"hunter2" not in stored + repr(dropped).encode()


def test_the_contact(tmp_path):
    sources = {"web": {"kind": "urls", "paths": "urls.txt"}}
    assert "`fetch.contact` is missing" in links.describe(make_run(tmp_path, sources=sources))[-1]
    with pytest.raises(UsageError, match="contact goes into a header"):
        make_run(tmp_path, sources=sources, fetch={"contact": "me\r\nCookie: a=b"})
