"""HarvestLinks: from Reddit dumps and URL lists to distinct links that are worth a page."""

from collections import Counter, defaultdict
from datetime import date
from itertools import islice

from webtext.errors import UsageError
from webtext.manifests.schema import Findings
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.fetch.harvest import Choice, Harvest, Selection, choose_links, collect_posts
from webtext.pipeline.fetch.posts import check_fields
from webtext.pipeline.fetch.refusals import Rules
from webtext.pipeline.fetch.settings import Links, Reddit
from webtext.pipeline.fetch.tables import buckets_to_hold, regroup, spread_by_key
from webtext.pipeline.sources.rows import can_split
from webtext.pipeline.sources.slices import plan_slices
from webtext.pipeline.sources.warc import check_crawls
from webtext.pipeline.stages import blocklists, fetch
from webtext.storage import InputFile

LINKS = Stage(
    "links",
    (
        "urls.py",
        *(f"filters/{name}.py" for name in ("blocklist", "hosts", "wikipedia")),
        *(f"pipeline/fetch/{name}.py" for name in ("harvest", "posts", "refusals", "tables")),
        *(f"pipeline/sources/{name}.py" for name in ("compression", "*rows", "formats", "slices", "streams")),
    ),
    ("idna", "msgspec"),
    unit="bytes",
)

MIN_PASS_RATE = 0.02  # of link posts; about half pass in an ordinary month
_MIN_POSTS_TO_JUDGE = 20
_MAX_CHECKED_FILES = 32
_WHERE_TO_GET_DUMPS = (
    "Reddit's RS_*.zst dumps are shared as torrents; github.com/ArthurHeitmann/arctic_shift lists them."
)


def check(run: Run) -> None:
    for name, source in _sources(run).items():
        selection = _selection(0, source)
        by_subreddit = bool(selection.subreddits or selection.exclude_subreddits)
        for file in islice(_files(run, name), _MAX_CHECKED_FILES):
            check_fields(file, f"sources.{name}.paths", selection.scored, bool(selection.period), by_subreddit)
        if source.archive:
            files = run.files(source.archive, f"sources.{name}.archive")
            try:
                check_crawls(files)
            except UsageError as error:
                raise UsageError(f"sources.{name}.archive: {error}") from None
        else:
            fetch.check(run)


def describe(run: Run) -> list[str]:
    live = [name for name, source in _sources(run).items() if not source.archive]
    if not live:
        return []
    settings = run.recipe.fetch
    plan = [f"Pages for {', '.join(live)} come from the live web, {settings.delay:g} s apart on each host."]
    if not settings.contact:
        plan.append("`fetch.contact` is missing, so site owners cannot reach you. Set it to an email address or a URL.")
    return plan


def max_phases(run: Run) -> int:
    """Return the most calls of `execute` that `harvest_links` and `fetch_pages` make together."""
    archives = {source.archive for source in _sources(run).values()}
    harvesting = 4 if archives else 0  # posts, regrouping, the blocklist, links
    return harvesting + sum(fetch.max_phases(run.recipe.fetch, live=not archive) for archive in archives)


def harvest_links(run: Run) -> dict[str, Harvest]:
    """Return each source's distinct links, accepted and refused."""
    if not (sources := _sources(run)):
        return {}
    plans = [
        (name, slices, _selection(number, source))
        for number, (name, source) in enumerate(sources.items())
        for slices in plan_slices(_files(run, name), can_split)
    ]
    results = run.execute(
        LINKS,
        [task(collect_posts, slices, selection) for _, slices, selection in plans],
        [sum(piece.size for piece in slices) for _, slices, _ in plans],
    )
    fates: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for (name, _, _), posts in zip(plans, results, strict=True):
        run.findings.damaged += posts.damaged
        for path, counts in posts.fates.items():
            fates[name, path].update(counts)
    for (name, path), tally in fates.items():
        run.findings.add(Findings(counts={name: dict(tally)}, warnings=_warnings(path, tally, sources[name])))

    files = [file for posts in results for file in posts.files]
    buckets = buckets_to_hold(files)
    (senders,) = regroup(run, LINKS, [files], buckets, spread_by_key)
    rules = _rules(run)
    choices = [Choice(name, source.min_karma, source.karma == "sum", rules[name]) for name, source in sources.items()]
    harvests = {name: Harvest() for name in sources}
    for bucket in run.execute(LINKS, [task(choose_links, choices)] * buckets, senders=senders):
        for total, found in zip(harvests.values(), bucket, strict=True):
            total.accepted += found.accepted
            total.passed += found.passed
            total.refused += found.refused
    for name, harvest in harvests.items():
        links = harvest.passed + sum(part.read for part in harvest.refused)
        run.findings.add(Findings(counts={name: {"links": links, "links_passed": harvest.passed}}))
    return harvests


def fetch_pages(run: Run, harvested: dict[str, Harvest]) -> list[Part]:
    """Return parts in which each link is an extracted document or a drop, in the order of the recipe's sources."""
    sources = _sources(run)
    parts = [part for harvest in harvested.values() for part in harvest.refused]
    for archive in dict.fromkeys(source.archive for source in sources.values()):
        rules = {name: own for name, own in _rules(run).items() if sources[name].archive == archive}
        if links := [file for name in rules for file in harvested[name].accepted]:
            files = run.files(archive, f"sources.{next(iter(rules))}.archive")
            parts += fetch.from_archive(run, links, rules, files) if archive else fetch.from_web(run, links, rules)
    return [part for name in sources for part in [part for part in parts if part.source == name] or [Part(name)]]


def _sources(run: Run) -> dict[str, Links]:
    return {name: source for name, source in run.recipe.sources.items() if isinstance(source, Links)}


def _files(run: Run, name: str) -> list[InputFile]:
    source = run.recipe.sources[name]
    try:
        return run.files(source.paths, f"sources.{name}.paths")
    except UsageError as error:
        raise UsageError(f"{error} {_WHERE_TO_GET_DUMPS}" if isinstance(source, Reddit) else str(error)) from None


def _rules(run: Run) -> dict[str, Rules]:
    blocklist = blocklists.prepare(run)
    return {
        name: Rules(source.refuse_media, source.filters.wikipedia is not None, blocklist)
        for name, source in _sources(run).items()
    }


def _selection(number: int, source: Links) -> Selection:
    common = number, source.min_karma, source.adult, source.karma == "sum"
    if not isinstance(source, Reddit):
        return Selection(*common)
    period = _midnight(source.since or date.min), _midnight(source.until or date.max) + 86_400
    wanted, shunned = (
        tuple(sorted(name.lower().strip("/").removeprefix("r/") for name in names))
        for names in (source.subreddits, source.exclude_subreddits)
    )
    return Selection(*common, True, period if source.since or source.until else None, wanted, shunned)


def _midnight(day: date) -> int:
    return (day - date(1970, 1, 1)).days * 86_400


def _warnings(path: str, fates: Counter[str], source: Links) -> list[str]:
    passed = fates["posts_passed"]
    judged = passed + fates["posts_low_score"]
    if judged >= _MIN_POSTS_TO_JUDGE and passed < MIN_PASS_RATE * judged:
        return [
            f"{path}: only {passed:,} of {judged:,} link posts have a score of {source.min_karma} or more. Scores that"
            " were read just after posting, as in the dumps of July to October 2023, are nearly all 1."
        ]
    return [] if fates["posts"] else [f"{path} holds no posts."]
