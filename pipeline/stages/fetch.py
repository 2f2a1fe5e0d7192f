"""Fetch: from links to pages, out of an archive or the live web.

Both ways look links up in WARC files. For the web those are `fetched/`: what it lacks is downloaded into it, and then
the links are looked up again. So the result depends on that folder alone, and a replay finds nothing to do.
"""

from collections.abc import Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from webtext.errors import WebtextError
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed
from webtext.pipeline.extract.page import warm_up
from webtext.pipeline.fetch import store
from webtext.pipeline.fetch.captures import Index, extract_pages, index_captures, place_of, spread_by_place
from webtext.pipeline.fetch.download import Round, download, spread_by_site
from webtext.pipeline.fetch.network import Situation, proxies
from webtext.pipeline.fetch.refusals import Rules
from webtext.pipeline.fetch.resolve import Policy, Resolved, resolve_links
from webtext.pipeline.fetch.settings import Fetch
from webtext.pipeline.fetch.tables import buckets_to_hold, regroup, spread_by_key
from webtext.pipeline.sources import pages
from webtext.pipeline.sources.slices import Slice, plan_slices, skips_for, whole
from webtext.pipeline.sources.warc_seams import true_readings
from webtext.storage import InputFile

_CAPTURE_CODE = ("urls.py", *(f"pipeline/fetch/{name}.py" for name in ("captures", "store", "tables")))
_RULES_CODE = ("pipeline/fetch/refusals.py", *(f"filters/{name}.py" for name in ("blocklist", "hosts", "wikipedia")))

INDEX = Stage(
    "fetch",
    (*_CAPTURE_CODE, *(f"pipeline/sources/{name}.py" for name in ("compression", "slices", "streams", "warc*"))),
    unit="bytes",
)
RESOLVE = Stage("fetch", (*_CAPTURE_CODE, *_RULES_CODE, "pipeline/fetch/guard.py", "pipeline/fetch/resolve.py"))
FETCH = Stage("fetch", ("pipeline/fetch/download.py",), unit="links")
PAGES = Stage("extract", (*_CAPTURE_CODE, *pages.CODE), pages.LIBRARIES, unit="bytes")

LINKS_PER_TASK = 20_000  # up to here one process keeps all hosts busy

Indexes = dict[tuple[Slice, ...], Index]


def check(run: Run) -> None:
    proxies()
    if run.recipe.skip:  # which may name a fetched page, but only in a file that is known as an input
        named = (file for file in store.fetched_files(run.work.corpus) if skips_for([whole(file)], run.recipe.skip))
        run.inputs |= {file.path: file for file in named}


def max_phases(settings: Fetch, live: bool) -> int:
    """Return the most calls of `execute` for one archive or for the web, if no slice's start is guessed wrongly."""
    hops = settings.max_redirects + 1
    look_up = 2 + hops  # index, regroup, and a join for each hop
    downloading = 1 + hops * (2 + look_up) + look_up  # seal; regroup, download and look up for each hop; a retry's end
    return look_up + (downloading if live else 0) + 2


def from_archive(run: Run, links: list[Bucketed], rules: dict[str, Rules], files: list[InputFile]) -> list[Part]:
    indexes = _index(run, files, live=False)
    return _extract(run, indexes, _resolve(run, links, indexes, Policy(rules, run.recipe.fetch.max_redirects)))


def from_web(run: Run, links: list[Bucketed], rules: dict[str, Rules]) -> list[Part]:
    return _extract(run, *complete_fetched(run, links, rules))


def complete_fetched(run: Run, links: list[Bucketed], rules: dict[str, Rules]) -> tuple[Indexes, Resolved]:
    """Download until `fetched/` decides every link. Each round takes the open ones at least a redirect further."""
    settings, corpus = run.recipe.fetch, run.work.corpus
    run.execute(FETCH, [task(store.seal, file) for file in store.unsealed_files(corpus)])
    indexes = _index(run, store.fetched_files(corpus), live=True)
    began = max((index.newest for index in indexes.values()), default=0.0)  # all that this run records is later
    policy = Policy(rules, settings.max_redirects, True, settings.allow_networks)
    retrying = replace(policy, retry_until=began) if run.retry_failed else policy
    for rounds in count():
        if not (resolved := _resolve(run, links, indexes, retrying)).missing:
            break
        if rounds > settings.max_redirects:
            raise WebtextError(f"{corpus}/fetched lacks records that were just written to it. Run again.")
        hosts = [each.hosts for each in indexes.values() if each.hosts and max(each.ready_at, each.newest) > began]
        _download(run, resolved, Round(hosts, began), answered=rounds > 0)
        indexes = _index(run, store.fetched_files(corpus), live=True)
    return indexes, _resolve(run, links, indexes, policy) if run.retry_failed else resolved


def _index(run: Run, files: Sequence[InputFile], live: bool) -> Indexes:
    plans = [("", slices) for slices in plan_slices(files, lambda _: not live)]
    readings = true_readings(run, INDEX, plans, lambda _, slices: task(index_captures, slices, live))
    return {slices: index for (_, slices), index in readings.items()}


def _resolve(run: Run, links: list[Bucketed], indexes: Indexes, policy: Policy) -> Resolved:
    captures = [file for index in indexes.values() for file in index.captures]
    buckets = buckets_to_hold([*links, *captures])
    links, captures = regroup(run, RESOLVE, [links, captures], buckets, spread_by_key)
    total, hops = Resolved(), 0
    while links:
        tasks = [task(resolve_links, policy, hops, buckets)] * buckets
        results = run.execute(RESOLVE, tasks, senders=[*links, *captures])
        for result in results:
            total.add(result)
        links, hops = [file for result in results for file in result.redirected], hops + 1
    return total


def _download(run: Run, resolved: Resolved, past: Round, answered: bool) -> None:
    """No more tasks than can run at once, or a host with a long queue would hold up the tasks that wait."""
    settings, links = run.recipe.fetch, resolved.missing_rows
    owners = settings.tasks or min(run.executor.workers, 1 + links // LINKS_PER_TASK)
    (senders,) = regroup(run, FETCH, [resolved.missing], owners, spread_by_site)
    situation = Situation(answered, resumed=past.run_began > 0, retrying=run.retry_failed, alone=owners == 1)
    for attempt in count():
        tasks = [task(download, settings, past, situation, attempt)] * owners
        results = run.execute(FETCH, tasks, [links // owners] * owners, senders=senders)
        present = {file.path.rpartition("/")[2] for file in store.fetched_files(run.work.corpus)}
        if any(name in present for names in results for name in names):
            return


def _extract(run: Run, indexes: Indexes, resolved: Resolved) -> list[Part]:
    run.findings.damaged += [damage for index in indexes.values() for damage in index.damaged]
    if not resolved.found:
        return resolved.dropped
    groups = sorted((slices for slices, index in indexes.items() if index.captures), key=place_of)
    (senders,) = regroup(run, PAGES, [resolved.found], len(groups), spread_by_place, list(map(place_of, groups)))
    extractor = run.recipe.extractor
    results = run.execute(
        PAGES,
        [task(extract_pages, slices, extractor, skips_for(slices, run.recipe.skip)) for slices in groups],
        [sum(piece.size for piece in slices) for slices in groups],
        senders=senders,
        warm_up=partial(warm_up, extractor),
    )
    return [part for parts in results for part in parts] + resolved.dropped
