"""The tasks that give each host to one owner, and fetch its links."""

from contextlib import closing

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from webtext.pipeline.engine.work import Bucketed, Job, split_by_bucket
from webtext.pipeline.fetch.frontier import Frontier
from webtext.pipeline.fetch.network import NetworkWatch, Situation
from webtext.pipeline.fetch.settings import Fetch
from webtext.pipeline.fetch.store import Recorder
from webtext.pipeline.fetch.tables import read_rows
from webtext.urls import well_formed


class Round(msgspec.Struct, frozen=True):
    """What a round of fetching knows of the time before it."""

    hosts: list[str]  # tables of HOSTS. Their pauses always hold, but only this run's robots.txt files are reused.
    run_began: float  # the time of the last record before this run, or 0


def spread_by_site(job: Job, files: list[Bucketed], buckets: int) -> Bucketed:
    table = read_rows(job, files)
    sites = (well_formed(url).site for url in table["url"].to_pylist())
    owners = np.array([xxh3_64_intdigest(site.encode()) % buckets for site in sites], np.int64)
    return job.save_buckets("rows", buckets, split_by_bucket(owners, table))


def download(job: Job, settings: Fetch, past: Round, situation: Situation, attempt: int) -> list[str]:
    """Fetch the addresses in the inbox, and return the names of the files that this adds to `fetched/`.

    `attempt` tells this call from an earlier one whose files are gone.
    """
    from webtext.pipeline.fetch.fetcher import fetch_all

    with closing(Frontier()) as frontier, closing(Recorder(job.corpus)) as recorder:
        for table in job.inbox():
            frontier.add_links(table)
        for name in past.hosts:
            for row in job.read_table(name).to_pylist():
                if row["time"] > past.run_began and row["origin"]:
                    frontier.remember_robots(row["origin"], row["time"], row["robots"])
                elif row["time"] > past.run_began:
                    frontier.pause(row["site"], row["time"])
            job.progress()
        fetch_all(frontier, recorder, settings, NetworkWatch(settings.stop_when_offline, situation), job.progress)
    return recorder.names
