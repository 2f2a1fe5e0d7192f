import datetime
import gzip
import ipaddress
import socket
import ssl

import brotli
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from link_support import fetch, reasons
from mock_web import answer, hang_up, in_turn, page, redirect, slow, streamed

from webtext import WebtextError

from support import html_page, prose


def closed_port(address="127.0.0.1"):
    with socket.socket() as unused:
        unused.bind((address, 0))
        return f"{address}:{unused.getsockname()[1]}"


def test_every_kind_of_answer_has_its_fate(tmp_path, site):
    html = html_page(prose(1))
    chunked = b"%x\r\n%s\r\n0\r\n\r\n" % (len(html), html)
    sloppy = b"HTTP/1.1 200 \xe9\nA: \xff\r\n b\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%s"
    cases = {
        "gzip": (answer(200, gzip.compress(html), Content_Encoding="gzip"), None),
        "brotli": (answer(200, brotli.compress(html), Content_Encoding="br"), None),
        "chunked": (answer(200, chunked, Content_Length=None, Transfer_Encoding="chunked"), None),
        "untyped": (answer(200, html, Content_Type=None), None),
        "wordy": (page(1, Content_Security_Policy="x" * 20_000, Title="café"), None),
        "sloppy": (lambda handler: handler.wfile.write(sloppy % (len(html), html)), None),
        "babbling": (lambda handler: handler.wfile.write(b"\xff\xfe not HTTP\r\n\r\n"), "fetch_connection"),
        "recovers": (in_turn(answer(503), answer(429), page(1)), None),
        "missing": (answer(404), "fetch_http_404"),
        "broken": (answer(503), "fetch_http_503"),
        "silent": (slow(2, page(1)), "fetch_timeout"),
        "dripping": (streamed(b"x", 40, 0.1), "fetch_timeout"),
        "huge": (streamed(b"x" * (1 << 20), 30), "fetch_too_large"),
        "announced": (answer(200, Content_Length=10**10), "fetch_too_large"),
        "bomb": (answer(200, gzip.compress(bytes(50 << 20), 1), Content_Encoding="gzip"), "fetch_too_large"),
        "cut": (answer(200, html, Content_Length=len(html) + 1, Connection="close"), "fetch_connection"),
        "rude": (hang_up, "fetch_connection"),
        "image": (answer(200, b"GIF89a", Content_Type="image/gif"), "fetch_not_html"),
        "blob": (answer(200, b"\0\1", Content_Type=None), "fetch_not_html"),
        "itself": (redirect("/itself"), "fetch_too_many_redirects"),
        "mail": (redirect("mailto:a@a.test"), "fetch_bad_redirect"),
        "video": (redirect("/clip.mp4"), "link_file_type"),
    }
    hosts = {name: site({f"/{name}": route}) for name, (route, _) in cases.items()}
    kept, dropped = fetch(tmp_path, [f"{host.url}/{name}" for name, host in hosts.items()], timeout=1.5)
    assert {url.rpartition("/")[2]: reason for url, reason in reasons(dropped).items()} == {
        name: reason for name, (_, reason) in cases.items() if reason
    }
    assert {row["text"] for row in kept.values()} == {prose(1)}
    assert hosts["broken"].paths.count("/broken") == 3
    assert "/clip.mp4" not in hosts["video"].paths


def test_redirects_are_followed_up_to_the_limit(tmp_path, site):
    host = site({f"/{chain}{n}": redirect(f"/{chain}{n - 1}") for chain in "ab" for n in range(1, 4)})
    host.routes |= {"/folder": redirect("/folder/"), "/ping": redirect("/pong"), "/pong": redirect("/ping")}
    kept, dropped = fetch(tmp_path, [f"{host.url}/{path}" for path in ("a2", "b3", "folder", "ping")], max_redirects=2)
    assert set(kept) == {f"{host.url}/a2", f"{host.url}/folder"}
    assert set(reasons(dropped).values()) == {"fetch_too_many_redirects"}
    assert len(host.paths) == len(set(host.paths))


def test_an_untrusted_certificate_is_refused(tmp_path, site):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name([]), datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(1))
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.2"))])
    pem = serialization.Encoding.PEM
    (tmp_path / "site.pem").write_bytes(
        builder.add_extension(addresses, True).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem")
    host = site(tls=tls)
    _, dropped = fetch(tmp_path, [f"{host.url}/a"])
    assert list(reasons(dropped).values()) == ["fetch_tls"]
    assert not host.log


def test_links_are_dead_only_once_some_host_has_answered(tmp_path, site):
    fates = {f"http://{closed_port()}/a": "fetch_connection", "http://gone.test/a": "fetch_dns"}
    with pytest.raises(WebtextError, match="network seems to be down"):
        fetch(tmp_path, fates)
    assert not (tmp_path / "corpus/fetched").exists()
    fates[site({"/a": answer(404)}).url + "/a"] = "fetch_http_404"
    assert reasons(fetch(tmp_path, fates)[1]) == fates


@pytest.mark.parametrize(("failure", "hosts"), [(socket.EAI_AGAIN, 2), (socket.EAI_NONAME, 30)])
@pytest.mark.parametrize("connections", [3, 100])
def test_no_network_stops_the_run(tmp_path, site, names, failure, hosts, connections):
    port = site(address="127.0.0.2").server_port
    urls = [f"http://h{n}.test:{port}/a" for n in range(hosts)]
    names |= {f"h{n}.test": failure for n in range(hosts)}
    with pytest.raises(WebtextError, match="network seems to be down"):
        fetch(tmp_path, urls, connections=connections)
    names |= dict.fromkeys(names, "127.0.0.2")
    assert len(fetch(tmp_path, urls)[0]) == hosts


def test_losing_the_network_halfway_loses_no_link(tmp_path, site, names, monkeypatch):
    host = site({f"/{n}": page(n, Connection="close") for n in range(6)})
    monkeypatch.setattr("aiohttp.connector._DNSCacheTable.expired", lambda *_: True)
    names["a.test"] = lambda: "127.0.0.2" if len(host.log) < 3 else socket.EAI_AGAIN
    urls = [f"http://a.test:{host.server_port}/{n}" for n in range(6)]
    with pytest.raises(WebtextError, match="network seems to be down"):
        fetch(tmp_path, urls)
    names["a.test"] = "127.0.0.2"
    assert len(fetch(tmp_path, urls)[0]) == 6
    assert sorted(host.paths) == [f"/{n}" for n in range(6)] + ["/robots.txt"] * 2


def test_dead_names_among_live_hosts_are_just_dead(tmp_path, site, names):
    names |= {f"h{n}.test": socket.EAI_AGAIN for n in range(30)}
    kept, dropped = fetch(tmp_path, [*(f"http://{name}/" for name in names), f"{site().url}/a"])
    assert (len(kept), list(reasons(dropped).values())) == (1, ["fetch_dns"] * 30)
    names |= dict.fromkeys(names, socket.EAI_NONAME)
    assert fetch(tmp_path, [*kept, *dropped], retry_failed=True)[1].keys() == dropped.keys()


@pytest.mark.parametrize("connections", [1, 1000])
@pytest.mark.parametrize("live", ["127.0.0.2", "127.0.2.2"])
def test_closed_ports_before_or_after_live_hosts_are_just_dead(tmp_path, site, live, connections):
    dead = [f"http://{closed_port(f'127.0.1.{n}')}/a" for n in range(1, 61)]
    alive = f"{site(address=live).url}/a"
    for count in (30, 60):  # the second run has only dead links to try
        kept, dropped = fetch(tmp_path, [*dead[:count], alive], connections=connections)
        assert (list(kept), reasons(dropped)) == ([alive], dict.fromkeys(dead[:count], "fetch_connection"))


def test_closed_ports_do_not_put_a_live_one_aside(tmp_path, site, monkeypatch):
    monkeypatch.setattr("webtext.pipeline.fetch.fetcher.MAX_FAILURES_IN_A_ROW", 2)
    host = site()
    alive = {f"{host.url}/{n}" for n in range(5)}
    assert fetch(tmp_path, [*alive, *(f"http://{closed_port('127.0.0.2')}/" for _ in range(20))])[0].keys() == alive


def test_redirects_to_dead_names_are_just_dead(tmp_path, site):
    host = site({f"/{n}": redirect(f"http://h{n}.test/") for n in range(25)})
    assert list(reasons(fetch(tmp_path, [f"{host.url}/{n}" for n in range(25)])[1]).values()) == ["fetch_dns"] * 25


def test_odd_host_names_cost_only_their_link(tmp_path):
    urls = [f"{scheme}://{host}/" for scheme, host in [("http", "xn--a.test"), ("https", "xn--.test"), ("https", "_-")]]
    assert reasons(fetch(tmp_path, urls, stop_when_offline=False)[1]) == dict.fromkeys(urls, "fetch_dns")


def test_the_check_for_an_outage_can_be_turned_off(tmp_path, names):
    names["a.test"] = socket.EAI_AGAIN
    assert reasons(fetch(tmp_path, ["http://a.test/"], stop_when_offline=False)[1]) == {"http://a.test/": "fetch_dns"}


@pytest.mark.parametrize("proxy", [None, "proxy.test:3128"])
def test_a_dead_proxy_stops_the_run(tmp_path, monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", f"http://me:hunter2@{proxy or closed_port()}")
    with pytest.raises(WebtextError, match="the proxy in HTTP_PROXY") as raised:
        fetch(tmp_path, ["http://a.test/"])
    assert "hunter2" not in str(raised.value)
    assert not (tmp_path / "corpus/fetched").exists()


@pytest.mark.parametrize("route", [answer(502), hang_up, slow(1, hang_up)])
def test_a_proxy_that_reaches_nothing_stops_the_run(tmp_path, site, monkeypatch, route):
    monkeypatch.setenv("HTTP_PROXY", site({"http://a.test/robots.txt": route}).url)
    with pytest.raises(WebtextError, match="network seems to be down"):
        fetch(tmp_path, ["http://a.test/"], timeout=0.5)
