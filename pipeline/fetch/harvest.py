"""From posts to distinct links: the tasks on both sides of the exchange by URL."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext.documents import ID, id_halves, table_of
from webtext.hashing import group_starts
from webtext.manifests.schema import Damage
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.work import Bucketed, Job
from webtext.pipeline.fetch.posts import UNRANKED, Post, read_posts, subreddit_in
from webtext.pipeline.fetch.refusals import Rules, refusals
from webtext.pipeline.fetch.tables import FILE_BYTES, LINKS, batches, hashed, save_drops, save_rows
from webtext.pipeline.sources.slices import Slice, shown_path
from webtext.urls import as_posted, canonical_keys

_POSTS = pa.schema(
    [
        ("key", ID),
        ("url", pa.string()),
        ("well_formed", pa.bool_()),
        ("score", pa.int64()),
        ("subreddit", pa.string()),
        ("id", pa.string()),
        ("source", pa.int16()),
    ]
)
_SHOWN_CHARACTERS = 500  # of a malformed URL
_POSTS_AT_ONCE = 20_000


class Selection(msgspec.Struct, frozen=True):
    """Which posts of a source offer their link."""

    source: int  # its place among the recipe's sources of links
    min_karma: int
    adult: bool
    summed: bool
    scored: bool = False  # a post without a score has none, rather than being on a list that needs none
    period: tuple[int, int] | None = None  # the first second, and the one after the last
    subreddits: tuple[str, ...] = ()  # in lower case, like the next
    exclude_subreddits: tuple[str, ...] = ()


class Posts(msgspec.Struct):
    files: list[Bucketed] = []
    fates: dict[str, dict[str, int]] = {}  # by input file
    damaged: list[Damage] = []


class Choice(msgspec.Struct, frozen=True):
    """Which of a source's links go on to be pages."""

    source: str
    min_karma: int
    summed: bool
    rules: Rules


class Harvest(msgspec.Struct):
    """One source's distinct links."""

    accepted: list[Bucketed] = []  # of LINKS
    passed: int = 0  # rows in those
    refused: list[Part] = []


def collect_posts(job: Job, slices: tuple[Slice, ...], selection: Selection) -> Posts:
    result = Posts()
    tables = (table for piece in slices for table in _tables(job, piece, selection, result))
    for number, batch in enumerate(batches(tables, pa.Table.get_total_buffer_size, FILE_BYTES // 2)):
        result.files += save_rows(job, str(number), pa.concat_tables(batch))
    return result


def _tables(job: Job, piece: Slice, selection: Selection, result: Posts) -> Iterator[pa.Table]:
    fates: Counter[str] = Counter()
    selected: list[Post] = []
    for posts in read_posts(piece, selection.period is not None, job.progress):
        if isinstance(posts, Damage):
            result.damaged.append(posts)
            continue
        selected += _select(posts, selection, fates)
        if len(selected) >= _POSTS_AT_ONCE:
            yield _as_table(selected, selection, fates)
            selected = []
    yield _as_table(selected, selection, fates)
    result.fates[shown_path(piece.file)] = dict(+fates)


def _select(posts: list[Post], selection: Selection, fates: Counter[str]) -> list[Post]:
    def narrow(fate: str, kept: list[Post]) -> list[Post]:
        fates[fate] += len(posts) - len(kept)
        return kept

    fates["posts"] += len(posts)
    posts = narrow("posts_self", [post for post in posts if not post.is_self])
    posts = narrow("posts_without_url", [post for post in posts if post.url and not post.url.isspace()])
    if selection.period:
        start, end = selection.period
        dated = [post for post in posts if post.created_utc is not None and start <= post.created_utc < end]
        posts = narrow("posts_other_date", dated)
    for post in posts:
        if not post.subreddit:
            post.subreddit = subreddit_in(post.permalink)
    if wanted := set(selection.subreddits):
        posts = narrow("posts_other_subreddit", [post for post in posts if (post.subreddit or "").lower() in wanted])
    if shunned := set(selection.exclude_subreddits):
        others = [post for post in posts if (post.subreddit or "").lower() not in shunned]
        posts = narrow("posts_other_subreddit", others)
    return posts if selection.adult else narrow("posts_adult", [post for post in posts if not post.over_18])


def _as_table(posts: list[Post], selection: Selection, fates: Counter[str]) -> pa.Table:
    urls = pa.array([as_posted(post.url or "") for post in posts], pa.string())
    keys = canonical_keys(urls)
    well_formed, malformed = keys.is_valid(), keys.is_null()
    if keys.null_count:
        # Where the credentials in a malformed URL begin and end is anyone's guess.
        shown = pc.replace_substring_regex(urls.filter(malformed), "(?s)^.*@", "…@")
        shown = pc.utf8_slice_codeunits(shown, 0, _SHOWN_CHARACTERS)
        urls = pc.replace_with_mask(urls, malformed, shown)
        keys = pc.replace_with_mask(keys, malformed, pc.binary_join_element_wise(" ", shown, ""))
    scores = np.array([post.score or 0 for post in posts], np.int64)
    if selection.scored:
        scores[scores == UNRANKED] = 0
    passed = int((scores >= selection.min_karma).sum())
    fates.update(posts_passed=passed, posts_low_score=len(posts) - passed)
    ids = [post.id for post in posts] if selection.summed else pa.nulls(len(posts), pa.string())
    subreddits, sources = [post.subreddit for post in posts], np.full(len(posts), selection.source, np.int16)
    return pa.table([hashed(keys), urls, well_formed, scores, subreddits, ids, sources], schema=_POSTS)


def choose_links(job: Job, choices: list[Choice]) -> list[Harvest]:
    """Merge the posts of each link in the inbox, and accept or refuse it. The results are by source."""
    posts = job.gather(_POSTS)
    harvests = []
    for number, choice in enumerate(choices):
        own = posts if len(choices) == 1 else posts.filter(pc.equal(posts["source"], number))
        harvests.append(_judge(job, _merge(own, choice.summed), choice, str(number)) if len(own) else Harvest())
    return harvests


def _merge(posts: pa.Table, summed: bool) -> pa.Table:
    """Return each link's best post, with the link's karma for a score, and whether it is on a list without karma."""
    keys, scores = id_halves(posts["key"]), posts["score"].to_numpy()
    unranked = scores == UNRANKED
    ranks = pa.table(
        {"high": keys[:, 0], "low": keys[:, 1], "score": pa.array(scores, mask=unranked)}
        | {name: posts[name] for name in ("url", "subreddit")}
    )
    # Among equals, descending order puts https before http.
    order = pc.sort_indices(ranks, [(name, "descending") for name in ranks.column_names]).to_numpy()
    starts = group_starts(keys[order, 0], keys[order, 1])
    first = np.flatnonzero(starts)
    best = order[first]
    karma = scores[best]
    if summed:
        # Overlapping dumps repeat a post, with its score at another time. The highest comes first, and counts.
        ids = pc.dictionary_encode(posts["id"].combine_chunks()).indices.fill_null(-1).to_numpy()[order]
        counted = ids < 0
        counted[np.unique(starts.cumsum() << 32 | (ids.astype(np.int64) + 1), return_index=True)[1]] = True
        karma = np.add.reduceat(np.where(counted & ~unranked[order], scores[order], 0), first)
    links = posts.select(["key", "url", "well_formed", "subreddit"]).take(best)
    links = links.append_column("karma", pa.array(karma, mask=unranked[best]))
    return links.append_column("unranked", pa.array(np.logical_or.reduceat(unranked[order], first)))


def _judge(job: Job, links: pa.Table, choice: Choice, suffix: str) -> Harvest:
    harvest = Harvest()

    def refuse(name: str, rows: pa.Table, reasons: pa.Array, details: pa.Array) -> None:
        harvest.refused += save_drops(job, f"{suffix}.{name}", choice.source, rows["url"], reasons, details)

    bad, links = links.filter(pc.invert(links["well_formed"])), links.filter(links["well_formed"])
    refuse("bad", bad, pa.repeat("link_malformed", len(bad)), pa.repeat("it is no http or https address", len(bad)))

    enough = pc.or_kleene(links["unranked"], pc.greater_equal(links["karma"], choice.min_karma))
    low, links = links.select(["url", "karma"]).filter(pc.invert(enough)), links.filter(enough)
    details = pc.binary_join_element_wise("karma ", low["karma"].cast(pa.string()), f" < {choice.min_karma}", "")
    refuse("low", low, pa.repeat("link_low_karma", len(low)), details)

    verdicts = refusals(job, choice.rules, links["url"]).append_column("url", links["url"])
    refused = verdicts.drop_null()
    refuse("refused", refused, refused["reason"], refused["detail"])

    links = links.filter(verdicts["reason"].is_null())
    columns = {name: links[name] for name in ("key", "url", "karma", "subreddit")}
    table = table_of(LINKS, **columns, source=pa.repeat(choice.source, len(links)))
    harvest.accepted, harvest.passed = save_rows(job, suffix, table), len(links)
    return harvest
