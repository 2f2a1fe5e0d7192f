"""The tasks that give each host to one owner, and fetch its links."""

from contextlib import closing

import msgspec
import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from webtext.pipeline.engine.work import Bucketed, Job, split_by_bucket
from webtext.pipeline.fetch.frontier import Frontier
from webtext.pipeline.fetch.network import NetworkWatch
from webtext.pipeline.fetch.settings import Fetch
from webtext.pipeline.fetch.store import Recorder
from webtext.pipeline.fetch.tables import read_rows
from webtext.urls import parse_url


class Round(msgspec.Struct, frozen=True):
    """What a round of fetching knows of the time before it."""

    hosts: list[str]  # tables of HOSTS. Their pauses always hold, but only this run's robots.txt files are reused.
    run_began: float  # the time of the last record before this run, or 0
    answered: bool  # some host has, in this run
    retrying: bool


def spread_by_site(job: Job, files: list[Bucketed], buckets: int) -> Bucketed:
    table = read_rows(job, files)
    owners = np.array([_owner(site, buckets) for site in _sites(table)], np.int64)
    return job.save_buckets("rows", buckets, split_by_bucket(owners, table))


def download(job: Job, settings: Fetch, past: Round, attempt: int) -> list[str]:
    """Fetch the addresses in the inbox, and return the names of the files that this adds to `fetched/`.

    `attempt` tells this call from an earlier one whose files are gone.
    """
    from webtext.pipeline.fetch.fetcher import fetch_all

    with closing(Frontier()) as frontier, closing(Recorder(job.corpus)) as recorder:
        for table in job.inbox():
            frontier.add_links(table.append_column("site", pa.array(_sites(table), pa.string())))
            job.progress()
        for name in past.hosts:
            for row in job.read_table(name).to_pylist():
                if row["time"] > past.run_began and row["origin"]:
                    frontier.remember_robots(row["origin"], row["time"], row["robots"])
                elif row["time"] > past.run_began:
                    frontier.pause(row["site"], row["time"])
            job.progress()
        watch = NetworkWatch(settings.stop_when_offline, past.answered, past.run_began > 0, past.retrying)
        fetch_all(frontier, recorder, settings, watch, job.progress)
    return recorder.names


def _sites(table: pa.Table) -> list[str]:
    return [address.site for url in table["url"].to_pylist() if (address := parse_url(url))]


def _owner(site: str, buckets: int) -> int:
    return xxh3_64_intdigest(site.encode()) % buckets
