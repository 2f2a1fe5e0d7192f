"""Joins links with captures, one redirect at a time."""

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from webtext.documents import id_halves, with_column
from webtext.hashing import group_starts
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.work import Bucketed, Job, split_by_bucket
from webtext.pipeline.fetch.captures import CAPTURES, FOUND, Rank
from webtext.pipeline.fetch.guard import Guard
from webtext.pipeline.fetch.refusals import REFUSALS, Rules, refusals
from webtext.pipeline.fetch.store import PRIVATE_ADDRESS
from webtext.pipeline.fetch.tables import LINKS, by_key, hashed, save_drops, save_rows
from webtext.urls import canonical_keys

_SHOWN_CHARACTERS = 200


class Policy(msgspec.Struct, frozen=True):
    rules: dict[str, Rules]  # by source
    max_redirects: int
    live: bool = False  # a link without a capture is fetched, rather than dropped
    allow_networks: tuple[str, ...] = ()
    retry_until: float = -1  # failures that may pass are forgotten up to this time


class Resolved(msgspec.Struct):
    found: list[Bucketed] = []  # of FOUND
    dropped: list[Part] = []
    missing: list[Bucketed] = []  # of addresses to fetch, with their keys
    missing_rows: int = 0
    redirected: list[Bucketed] = []  # of LINKS, as senders for the next hop

    def add(self, other: "Resolved") -> None:
        self.found += other.found
        self.dropped += other.dropped
        self.missing += other.missing
        self.missing_rows += other.missing_rows


def resolve_links(job: Job, policy: Policy, hops: int, buckets: int) -> Resolved:
    """Look up the inbox's links, which have been redirected `hops` times, among its captures."""
    tables = list(job.inbox())
    links, captures = (
        pa.concat_tables([schema.empty_table(), *(table for table in tables if table.schema == schema)])
        for schema in (LINKS, CAPTURES)
    )
    result = Resolved()
    if not len(links):
        return result
    links = links.sort_by([("source", "ascending"), ("url", "ascending")])
    captures = _best(_still_valid(captures.filter(pc.is_in(captures["key"], links["key"])), policy))
    captures = captures.take(pc.index_in(links["key"], captures["key"]))
    ranks = captures["rank"].fill_null(-1).to_numpy()
    found = pa.table([*links.columns, captures["digest"], captures["place"]], schema=FOUND)
    result.found = save_rows(job, "found", found.filter((ranks == Rank.PAGE) | (ranks == Rank.CUT_PAGE)))

    missing = ranks < 0
    if policy.live:
        addresses = pa.table({"key": links["key"], "url": pc.coalesce(links["redirected_to"], links["url"])})
        result.missing, result.missing_rows = save_rows(job, "missing", addresses.filter(missing)), int(missing.sum())
    failed = (ranks >= Rank.FAILURE) | (missing & (not policy.live))
    reasons = captures["status"].filter(failed).fill_null("archive_missing")
    details = captures["detail"].filter(failed).fill_null("the archive has no capture of it")
    result.dropped = _drop(job, "failed", links.filter(failed), reasons, details)

    moved = ranks == Rank.REDIRECT
    links = with_column(links.filter(moved), "redirected_to", captures["target"].filter(moved))
    reasons, details = _judge_targets(job, links, policy, hops).columns
    result.dropped += _drop(job, "refused", links.filter(reasons.is_valid()), reasons.drop_null(), details.drop_null())
    if len(links := links.filter(reasons.is_null())):
        links = with_column(links, "key", hashed(canonical_keys(links["redirected_to"].combine_chunks())))
        result.redirected = [job.save_buckets("redirected", buckets, split_by_bucket(by_key(links, buckets), links))]
    return result


def _still_valid(captures: pa.Table, policy: Policy) -> pa.Table:
    """Forget the failures that are to be retried, and the refusals of addresses that the recipe now allows."""
    retried = (captures["rank"].to_numpy() == Rank.PASSING_FAILURE) & (
        captures["merit"].to_numpy() <= policy.retry_until
    )
    private = pc.equal(captures["status"], PRIVATE_ADDRESS).fill_null(False)
    guard, addresses = Guard(policy.allow_networks), captures["target"].filter(private).unique().to_pylist()
    opened = pa.array([address for address in addresses if address and guard.allows(address)], pa.string())
    return captures.filter(~retried & ~pc.and_(private, pc.is_in(captures["target"], opened)).to_numpy())


def _best(captures: pa.Table) -> pa.Table:
    """Keep one capture for each key, chosen by what it holds. Only among identical ones does the place decide."""
    later = ("digest", "target", "status", "detail", "place")
    order = [("key", "ascending"), ("rank", "ascending"), ("merit", "descending"), *((n, "ascending") for n in later)]
    captures = captures.sort_by(order)
    return captures.filter(group_starts(*id_halves(captures["key"]).T))


def _judge_targets(job: Job, links: pa.Table, policy: Policy, hops: int) -> pa.Table:
    """The links are sorted by source."""
    if hops >= policy.max_redirects:
        reason = f"{'fetch' if policy.live else 'archive'}_too_many_redirects"
        detail = f"its redirects > {policy.max_redirects}"
        return pa.table([pa.repeat(reason, len(links)), pa.repeat(detail, len(links))], schema=REFUSALS)
    verdicts = [REFUSALS.empty_table()]
    for source in links["source"].unique().to_pylist():
        targets = links["redirected_to"].filter(pc.equal(links["source"], source))
        verdicts.append(refusals(job, policy.rules[source], targets))
    return pa.concat_tables(verdicts)


def _drop(job: Job, suffix: str, links: pa.Table, reasons: pa.Array, details: pa.Array) -> list[Part]:
    target = pc.utf8_slice_codeunits(links["redirected_to"], 0, _SHOWN_CHARACTERS)
    details = pc.coalesce(pc.binary_join_element_wise(details, target, ", after a redirect to "), details)
    parts = []
    for source in links["source"].unique().to_pylist():
        own = pc.equal(links["source"], source)
        urls = links["url"].filter(own)
        parts += save_drops(job, f"{suffix}.{source}", source, urls, reasons.filter(own), details.filter(own))
    return parts
