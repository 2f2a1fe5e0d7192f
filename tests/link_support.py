"""Builders for the tests of link sources."""

import itertools
import json

from webtext.pipeline.stages import links

from support import dropped_rows, kept_rows, make_run

_ids = itertools.count()


def post(url, score=10, **fields):
    usual = {"id": f"p{next(_ids)}", "subreddit": "news", "created_utc": 1_500_000_000}
    return usual | {"is_self": False, "over_18": False, "url": url, "score": score} | fields


def dump_bytes(posts):
    return "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in posts).encode()


def follow(folder, sources, retry_failed=False, **settings):
    """Run the link stages. Return the run, and the kept and the dropped rows by URL."""
    run = make_run(folder, sources=sources, **settings)
    run.retry_failed = retry_failed
    links.check(run)
    parts = links.fetch_pages(run, links.harvest_links(run))
    kept, dropped = kept_rows(run, parts), dropped_rows(run, parts)
    offered = sum(counts.get("links", 0) for counts in run.findings.counts.values())
    assert offered == sum(part.read for part in parts) == len(kept) + len(dropped)
    return run, {row["url"]: row | {"row": None} for row in kept}, {row["url"]: row for row in dropped}


def reasons(dropped):
    return {url: row["reason"] for url, row in dropped.items()}


QUICK = {"allow_networks": "127.0.0.0/8", "delay": 0, "timeout": 10}


def fetch(folder, urls, retry_failed=False, **settings):
    """Fetch a list of URLs from the mock web. Return the kept and the dropped rows by URL."""
    listing, text = folder / "urls.txt", "".join(f"{url}\n" for url in urls)
    if not listing.exists() or listing.read_text() != text:
        listing.write_text(text)
    return follow(folder, {"web": {"kind": "urls", "paths": "urls.txt"}}, retry_failed, fetch=QUICK | settings)[1:]
