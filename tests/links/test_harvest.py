import bz2
import gzip
import lzma
import random

import pytest
import zstandard
from link_support import dump_bytes, post, reasons

from webtext import UsageError
from webtext.pipeline.stages import links

from support import SHARED_DATA, dropped_rows, make_run, needs_data


def harvest(folder, content=None, name="RS.ndjson", recipe=None, **source):
    """Return the run, the karma and subreddit of each accepted URL, and the dropped rows."""
    if content is not None:
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    run = make_run(folder, sources={"web": {"kind": "reddit", "paths": name} | source}, **recipe or {})
    links.check(run)
    found = links.harvest_links(run)["web"]
    rows = [row for file in found.accepted for row in run.work.read_bucket(file, 0).to_pylist()]
    dropped = {row["url"]: row for row in dropped_rows(run, found.refused)} if found.refused else {}
    return run, {row["url"]: (row["karma"], row["subreddit"]) for row in rows}, dropped


def long_window(content):
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=31)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return stream.compress(content) + stream.flush()


@needs_data
@pytest.mark.parametrize(
    ("name", "posts", "passed"),
    [
        ("RS_v2_2005-06.xz", 103, 83),
        ("RS_v2_2005-07.xz", 1079, 757),
        ("RS_mixed-years.ndjson", 31, 5),
        ("RS_mixed-years.zst", 31, 5),
        ("pushshift-api-submissions.ndjson.gz", 3227, 155),
        ("top-2013", 25994, 24573),
    ],
)
def test_real_dumps(tmp_path, name, posts, passed):
    run, _, _ = harvest(tmp_path, name=str(SHARED_DATA / "reddit" / name), adult=True)
    counts = run.findings.counts["web"]
    assert (counts["posts"], counts["posts_passed"], run.findings.damaged) == (posts, passed, [])
    assert sum(count for fate, count in counts.items() if fate.startswith("posts_")) == posts


def test_posts_and_links_by_fate(tmp_path):
    refused = {
        "http://a.test/low": "link_low_karma",
        "http://1:05 pm today": "link_malformed",
        "https://i.redd.it/a.jpg": "link_media_host",
        "http://a.test/b.PDF?x=1": "link_file_type",
        "https://en.m.wikipedia.org/wiki/A": "wikipedia",
        "https://web.archive.org/web/2015/http://en.wikipedia.org/wiki/A": "wikipedia",
        "http://ads.blocked.test/": "blocklist",
    }
    posts = [
        *(post(url, 2 if "low" in url else 3) for url in refused),
        post("http://www.a.test/x/?a=1&amp;b=2", 9, subreddit="Books"),
        post("https://a.test/x?b=2&a=1#y", 4),
        post("http://notimgur.com/view?file=a.jpg", 3, created_utc="1514764799", subreddit=None),
        post("http://a.test/unscored", None),
        post("https://www.reddit.com/r/a/1", is_self=True),
        post(None),
        post("http://a.test/adult", over_18=True),
        post("http://a.test/late", created_utc=1514764800.0),
        post("http://a.test/early", created_utc=1451606399),
        post("http://a.test/pics", subreddit="Pics"),
    ]
    (tmp_path / "blocked.txt").write_text("blocked.test\n")
    settings = {"since": "2016-01-01", "until": "2017-12-31", "exclude_subreddits": "r/pics"}
    run, accepted, dropped = harvest(tmp_path, dump_bytes(posts), recipe={"blocklists": "blocked.txt"}, **settings)
    assert accepted == {"http://www.a.test/x/?a=1&b=2": (9, "Books"), "http://notimgur.com/view?file=a.jpg": (3, None)}
    assert reasons(dropped) == refused | {"http://a.test/unscored": "link_low_karma"}
    assert dropped["http://a.test/low"]["detail"] == "karma 2 < 3"
    fates = {"self": 1, "without_url": 1, "adult": 1, "other_date": 2, "other_subreddit": 1, "low_score": 2}
    totals = {"posts": 17, "posts_passed": 9, "links": 10, "links_passed": 2}
    assert run.findings.counts["web"] == totals | {f"posts_{fate}": count for fate, count in fates.items()}

    assert list(harvest(tmp_path, subreddits="books")[1]) == ["http://www.a.test/x/?a=1&b=2"]
    opened = harvest(tmp_path, refuse_media=False, adult=True, filters={"wikipedia": False}, min_karma=0)
    assert list(opened[2]) == ["http://1:05 pm today"]


def test_a_sum_counts_each_post_once(tmp_path):
    repeated = [post("http://a.test/once", score, id="same") for score in (1, 2, 2)]
    content = dump_bytes([post("http://a.test/x", 2), post("https://a.test/x/", 1), *repeated])
    assert harvest(tmp_path, content)[1] == {}
    _, accepted, dropped = harvest(tmp_path, content, karma="sum")
    assert accepted == {"http://a.test/x": (3, "news")}
    assert dropped["http://a.test/once"]["detail"] == "karma 2 < 3"


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress, long_window])
def test_any_compression_and_characters_across_blocks(tmp_path, compress):
    posts = [post(f"http://a.test/€{n}", title="€" * 5000) for n in range(100)]
    run, accepted, _ = harvest(tmp_path, compress(dump_bytes(posts[:50])) + compress(dump_bytes(posts[50:])), "RS_1")
    assert (set(accepted), run.findings.damaged) == ({each["url"] for each in posts}, [])


def test_damage_costs_only_what_is_damaged(tmp_path):
    good = [post(f"http://a.test/{n}", title=random.Random(n).randbytes(300).hex()) for n in range(1000)]
    odd = b'{"url": "http://a.test/odd", "score": 5.0, "title": "\\udbc0", "ratio": NaN, "id": 7}\n'
    run, accepted, _ = harvest(tmp_path, dump_bytes(good[:1]) + b'{"url": \n' + odd + dump_bytes(good[1:]))
    assert len(accepted) == 1001
    assert [damage.offset for damage in run.findings.damaged] == [len(dump_bytes(good[:1]))]

    packed = long_window(dump_bytes(good))
    run, accepted, _ = harvest(tmp_path, packed[: len(packed) // 2], "RS.zst")
    [damage] = run.findings.damaged
    assert 0 < len(accepted) < 1000
    assert damage.path.endswith("RS.zst")
    assert "cut off" in damage.problem


def test_a_dump_where_almost_nothing_passes_is_named(tmp_path):
    (tmp_path / "RS_2023-09").write_bytes(dump_bytes(post(f"http://a.test/{n}", 1) for n in range(50)))
    (tmp_path / "RS_2023-05").write_bytes(dump_bytes(post(f"http://a.test/{n}", n) for n in range(50)))
    [warning] = harvest(tmp_path, name="RS_*")[0].findings.warnings
    assert "RS_2023-09: only 0 of 50 link posts" in warning


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "url,karma\nhttp://a.test/1,1200\nhttp://a.test/2,2\n"),
        ("a.csv", "\ufeffMy links;\r\n;\r\n Score ;URL\r\n1.200;http://a.test/1\r\n;\r\n2,0;http://a.test/2\r\n"),
        ("a.txt", 'Link\tKarma\nhttp://a.test/1\t"1,200"\nhttp://a.test/2\t\n'),
        ("a.jsonl", '{"url": "http://a.test/1", "karma": 1200}\n{"url": "http://a.test/2", "karma": null}'),
    ],
)
def test_lists_with_karma(tmp_path, name, content):
    run, accepted, dropped = harvest(tmp_path, content, name, kind="urls")
    assert (accepted, list(dropped)) == ({"http://a.test/1": (1200, None)}, ["http://a.test/2"])
    assert not run.findings.damaged


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeff# mine\r\n http://a.test/1,a \r\n\r\na.test/2"),
        ("a.csv", '"http://a.test/1,a"\nhttp://a.test/2\n'),
        ("a.csv", 'URL\n"http://a.test/1,a"\nhttp://a.test/2\n'),
        ("a.txt", "url\nhttp://a.test/1,a\nhttp://a.test/2\n"),
    ],
)
def test_lists_without_karma_pass_whole(tmp_path, name, content):
    _, accepted, dropped = harvest(tmp_path, content, name, kind="urls")
    assert (accepted, dropped) == (dict.fromkeys(["http://a.test/1,a", "http://a.test/2"], (None, None)), {})


def test_a_csv_export_names_its_subreddit_in_the_permalink(tmp_path):
    rows = [
        "created_utc,score,permalink,is_self,over_18,url",
        "1344560552000,1.5E+01,http://www.reddit.com/r/books/comments/1/,False,FALSE,http://a.test/1",
        "2012-08-10 01:02:32,15,/r/books/comments/2/,True,False,http://a.test/2",
        "1344560552.0,many,/r/books/comments/3/,False,False,http://a.test/3",
    ]
    run, accepted, _ = harvest(tmp_path, "\n".join(rows), "top.csv", until="2013-01-01")
    assert accepted == {"http://a.test/1": (15, "books")}
    assert [damage.problem for damage in run.findings.damaged] == ["the score 'many' is not a plain whole number"]


@pytest.mark.parametrize(
    ("content", "name", "source", "message"),
    [
        (None, "RS_2017-*.zst", {}, "no file at .* torrents"),
        ('{"body": "hi", "parent_id": "t3_1", "score": 5}', "RC.ndjson", {}, "holds comments"),
        ("page,karma\nhttp://a.test/,5", "a.csv", {"kind": "urls"}, "starts with 'page,karma'"),
        ('{"page": "http://a.test/"}', "a.jsonl", {"kind": "urls"}, "no `url` field, only 'page'"),
        ("http://a.test/,5\nhttp://b.test/,1", "a.csv", {"kind": "urls"}, "header row"),
        ("http://a.test/,5", "a.csv", {"kind": "urls"}, "header row"),
        ("http://a.test/\t5\nhttp://b.test/\t1", "a.txt", {"kind": "urls"}, "header row"),
        ("http://a.test/ 5\nhttp://b.test/ 1", "a.txt", {"kind": "urls"}, "header row"),
        ("http://a.test/,news", "a.csv", {"kind": "urls"}, "header row"),
        ("http://a.test/", "a.txt", {}, "use `kind: urls`"),
        ("url,score\nhttp://a.test/,5", "a.csv", {"until": "2017-12-31"}, "no `created_utc` field"),
    ],
)
def test_wrong_inputs_are_refused_at_once(tmp_path, content, name, source, message):
    with pytest.raises(UsageError, match=message):
        harvest(tmp_path, content, name, **source)
    assert not (tmp_path / "corpus").exists()
