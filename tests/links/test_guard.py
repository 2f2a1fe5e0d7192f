import pytest
from link_support import fetch, reasons
from mock_web import redirect

from webtext import UsageError
from webtext.pipeline.fetch.guard import Guard

PRIVATE = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.169.254 168.63.129.16 172.16.0.1 192.0.0.8 192.168.1.1
    198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe
    64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_addresses_that_are_not_public(address):
    assert not Guard([]).allows(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"])
def test_public_addresses(address):
    assert Guard([]).allows(address)


def test_allow_networks_opens_only_its_ranges():
    guard = Guard(["10.1.0.0/16", "fd00::/64"])
    addresses = ("10.1.2.3", "::ffff:10.1.2.3", "fd00::5", "10.2.0.1", "127.0.0.1", "fd01::5")
    assert [guard.allows(address) for address in addresses] == [True] * 3 + [False] * 3


def test_loopback_is_refused_in_every_spelling_until_it_is_allowed(tmp_path, site, names):
    host = site(address="127.0.0.2")
    names["innocent.test"] = "127.0.0.2"
    spellings = ("127.0.0.2", "127.2", "2130706434", "0x7f.0.0.2", "0177.0.0.02", "%31%32%37.0.0.2", "１２７。0。0。2")
    urls = [f"http://{name}:{host.server_port}/{n}" for n, name in enumerate([*spellings, "innocent.test"])]
    mapped = f"http://[::ffff:127.0.0.2]:{host.server_port}/"
    _, dropped = fetch(tmp_path, [*urls, mapped], allow_networks=[])
    assert reasons(dropped) == dict.fromkeys([*urls, mapped], "fetch_private_address")
    assert not host.log
    assert set(fetch(tmp_path, urls)[0]) == set(urls)


def test_redirects_and_changing_dns_answers_are_guarded(tmp_path, site, names, monkeypatch):
    inner = site(address="127.0.1.1")
    by_page, by_robots = site({"/a": redirect(f"{inner.url}/a")}), site({"/robots.txt": redirect(f"{inner.url}/a")})
    _, dropped = fetch(tmp_path, [f"{by_page.url}/a", f"{by_robots.url}/a"], allow_networks="127.0.0.0/24")
    assert list(reasons(dropped).values()) == ["fetch_private_address"] * 2

    outer = site({"/robots.txt": lambda handler: handler.send_error(404)})  # which closes the connection
    monkeypatch.setattr("aiohttp.connector._DNSCacheTable.expired", lambda *_: True)
    names["rebound.test"] = lambda: "127.0.1.1" if outer.log else outer.server_address[0]
    _, dropped = fetch(tmp_path, [f"http://rebound.test:{outer.server_port}/a"], allow_networks="127.0.0.0/24")
    assert list(reasons(dropped).values()) == ["fetch_private_address"]
    assert (outer.paths, inner.paths) == (["/robots.txt"], [])


def test_behind_a_proxy(tmp_path, site, names, monkeypatch):
    proxy, direct = site(address="127.0.1.1"), site(address="127.0.0.2")
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//me:hunter2@"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.2")
    names["inside.test"] = "127.0.1.1"
    refused = ["http://inside.test/a", f"{proxy.url}/a", "http://intranet/a", "http://db.internal/a"]
    urls = ["http://outside.test/a", f"{direct.url}/a", *refused]
    kept, dropped = fetch(tmp_path, urls, allow_networks="127.0.0.0/24")
    assert (set(kept), reasons(dropped)) == (set(urls[:2]), dict.fromkeys(refused, "fetch_private_address"))
    assert proxy.paths == ["http://outside.test/robots.txt", "http://outside.test/a"]
    assert "Proxy-Authorization" in proxy.log[0].headers
    assert "Proxy-Authorization" not in direct.log[0].headers


def test_wrong_settings(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="allow_networks"):
        fetch(tmp_path, [], allow_networks="everything")
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(UsageError, match="socks5 proxy"):
        fetch(tmp_path, [])
