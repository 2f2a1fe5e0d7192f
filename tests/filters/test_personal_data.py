import pytest
from filter_support import outcomes

from webtext.filters.personal_data import mask


@pytest.mark.parametrize(
    ("form", "secret", "placeholder"),
    [
        ("Write to {}.", "jane.o'neil+news@mail.example.co.uk", "<EMAIL>"),
        ("Ask...{0},{0} or <mailto:{0}?subject=hi>", "a@b.co", "<EMAIL>"),
        ("Mail '{}'", "JÖRG@bücher.example", "<EMAIL>"),
        ("请联系{}获取", "wang@163.com", "<EMAIL>"),
        ("/unsubscribe?to={}&x=1", "jane%40example.org", "<EMAIL>"),
        ("Mail {} today", "jane [dot] doe [at] example [dot] org", "<EMAIL>"),
        ("Mail {}(work)", "jane@x.org", "<EMAIL>"),
        ("It came from {}.", "93.184.216.34", "<IP_ADDRESS>"),
        ("http://{0}:8080/ and {0}-{0}", "93.184.216.34", "<IP_ADDRESS>"),
        ("After the upgrade, Apache {} failed", "93.184.216.34", "<IP_ADDRESS>"),
        ("来自{}的访问", "93.184.216.34", "<IP_ADDRESS>"),
        ("Set DNS to {}", "1.0.0.1", "<IP_ADDRESS>"),
        ("Use {} instead", "8.8.8.8", "<IP_ADDRESS>"),
        ("a login from {}", "5.6.7.8", "<IP_ADDRESS>"),
        ("[{0}]:443 or {0}: refused", "2606:4700:4700::1111", "<IP_ADDRESS>"),
    ],
)
def test_addresses_become_placeholders(form, secret, placeholder):
    assert outcomes([form.format(secret)], ["personal_data"])[0]["text"] == form.format(placeholder)


@pytest.mark.parametrize(
    "text",
    [
        "version 1.2.3.4, v93.184.216.34, Version=45.33.32.156 and build 45.33.32.156",
        "We upgraded from 2.4.1.7 to 2.4.1.9, as Firefox 2.0.0.11 did.",
        "pkg==1.2.3.4, lib-1.2.3.4.jar, Chrome/120.0.0.0, Server: openresty/1.9.7.1",
        "3.1.2.4 Results\n1.1.1.1 Aims\nSee section 7.8.2.1.",
        "1.3.6.1.4.1 and 300.1.2.3 and 10.0.19041.1",
        "127.0.0.1 192.168.1.20 10.1.2.3 203.0.113.7 224.0.0.251 255.255.255.0 ::1 fe80::1 2001:db8::1",
        "rows[2000::2], std::vector, 2019:04:29 11:13:00, 20:aa:bb:cc:dd:ee",
        "npm i react@18.2.0 @types/node@latest vue@3.0.0-rc.one",
        "git clone git@github.com:a/b.git; ssh -p 22 root@host.example; https://user@host.example/",
        "logo@2x.png getty@tty1.service\n@app.route('/')\ny = x@w.weight + a@matrix.sum()",
        "Follow @jane.doe, or meet us (at) home.",
    ],
)
def test_versions_code_and_private_addresses_stay(text):
    assert mask(text) == text


def test_placeholders_are_settings_and_the_draw_ignores_what_they_hide():
    filters = [{"personal_data": {"email": r"\1 x@example.com", "ip_address": "192.0.2.1"}}]
    first, second = outcomes(["a@b.org at 93.184.216.34", "c@d.org at 45.33.32.156"], filters)
    assert first["text"] == r"\1 x@example.com at 192.0.2.1"
    assert first["draw"] == second["draw"]


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "@a.", "1.", "2000:", "a-"])
def test_long_runs_take_linear_time(unit):
    assert mask(unit * 100_000 + " jane@example.org").endswith(" <EMAIL>")
