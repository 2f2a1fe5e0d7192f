import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from webtext.urls import as_posted, canonical_key, canonical_keys, parse_url, redirect_target

seeded = settings(derandomize=True, deadline=None, max_examples=300)
words = st.text("abcXYZ019_-", min_size=1, max_size=6)
hosts = st.lists(st.text("abcw", min_size=1, max_size=4).filter("www".__ne__), min_size=1, max_size=3).map(
    lambda labels: ".".join([*labels, "test"])
)
pages = st.tuples(hosts, st.lists(words, max_size=3).map(tuple), st.dictionaries(words, words, max_size=3))
fragments = (
    "http:// https:// www. WWW. a b.test .test . .. / // ? & &amp; = # % %2e %41 %2F : :80 @ [ ] ::1 0x7f 1 é \0"
)
mangled = st.lists(st.sampled_from([*fragments.split(" "), " ", "id=1", "_ga", "utm_a"]), max_size=10).map("".join)


@pytest.mark.parametrize(
    "spelling",
    [
        "http://www.a.test/x/?a=1&b=2",
        "https://a.test/x?a=1&amp;b=2#y",
        " HTTPS://me:pw@WWW.A.Test.:443/y/../%78?b=2&utm_source=r&a=1&fbclid=z ",
        "a.test/x?a=1&amp;amp;b=2&",
    ],
)
def test_spellings_of_one_page(spelling):
    assert canonical_key(spelling) == "a.test/x?a=1&b=2"


def test_different_pages_have_different_keys():
    ends = ["/x", "/X", ":8080/x", "/x?a=1", "/x?a=2", "/x?a=1&a=2", "/x?a=2&a=1", "/x/y", "/x%2Fy", "/x?a=1%26a=2"]
    assert len({canonical_key(f"http://a.test{end}") for end in ends}) == len(ends)
    assert canonical_key("http://www.com/") != canonical_key("http://com/")


@pytest.mark.parametrize(
    "junk",
    [
        *("", "http://", "http://1:05 pm today", "/r/pics/comments/1", "ftp://a.test/", "javascript:alert(1)"),
        *("http://a b.test/", "http://a.test:99999/", "http://a..test/", "http://[::1", "http://1.2.3.4.5/"),
        *("http://a.test/\r\nHost: b", "http://a.test/\ud800"),
        pytest.param("http://a.test/" + "a" * 9000, id="long"),
    ],
)
def test_junk_has_no_key(junk):
    assert canonical_key(junk) is None


def test_the_request_keeps_what_was_posted():
    assert as_posted("http://a.test/?x=1&copy=2&amp;y=3") == "http://a.test/?x=1&copy=2&y=3"
    assert parse_url("http://www.a.test/%7e/?utm_source=x&b&a#c").url == "http://www.a.test/%7e/?utm_source=x&b&a"
    assert parse_url("http://Straße.test/ä b").url == "http://xn--strae-oqa.test/%C3%A4%20b"
    assert redirect_target("http://a.test/b/c", "../\udce9?d") == "http://a.test/%E9?d"


@seeded
@given(pages, st.data())
def test_any_spelling_gives_the_key_of_its_page(page, data):
    host, segments, parameters = page
    pick = lambda *choices: data.draw(st.sampled_from(choices))  # noqa: E731
    pairs = [f"{name}={value}" for name, value in sorted(parameters.items())]
    path = "".join(f"/{segment}" for segment in segments)
    spelled = pick("&", "&amp;").join(data.draw(st.permutations(pairs + pick([], ["utm_medium=x"]))))
    url = (
        pick("http://", "https://", "HTTP://u:p@")
        + pick("", "www.")
        + pick(host, host.upper(), f"{host}.")
        + pick(path, f"{path}/", path.replace("a", "%61"))
        + (f"?{spelled}" if spelled else pick("", "?"))
        + pick("", "#top")
    )
    assert canonical_key(url) == host + path + ("?" + "&".join(pairs) if pairs else "")


@seeded
@given(st.sampled_from(["", "http://", "http://a.test", "https://www.a.test/"]), mangled | st.text(max_size=20))
def test_keys_of_any_text_are_stable(start, rest):
    key = canonical_key(url := as_posted(start + rest))
    assert key == canonical_keys(pa.array([url]))[0].as_py() == canonical_key(start + rest)
    if key:
        requested = parse_url(url).url
        assert requested.isascii()
        assert canonical_key(requested) == key
