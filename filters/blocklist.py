"""Domain blocklists as one sorted array of hashes, which every process maps instead of loading."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
from xxhash import xxh3_64_intdigest

from webtext.filters.hosts import host_of
from webtext.hashing import Hashes

_MAX_LABELS = 16  # of a listed name; keeps a look-up short whatever the host


class Blocklist:
    def __init__(self, path: str) -> None:
        self._hashes = np.memmap(path, "<u8", "r") if os.path.getsize(path) else np.empty(0, np.uint64)

    def listed_domains(self, urls: Iterable[str | None]) -> list[str | None]:
        """Return for each URL the listed domain that its host is, or is under, or else None."""
        hosts = [host_of(url or "") for url in urls]
        domains = list({domain for host in set(hosts) for domain in _parents(host)})
        hashes = hash_domains(domains)
        found = np.searchsorted(self._hashes, hashes, "right") > np.searchsorted(self._hashes, hashes, "left")
        listed = {domains[at] for at in np.flatnonzero(found).tolist()}
        if not listed:
            return [None] * len(hosts)
        return [next((domain for domain in _parents(host) if domain in listed), None) for host in hosts]


def _parents(host: str) -> Iterator[str]:
    labels = host.split(".")[-_MAX_LABELS:]
    return (".".join(labels[first:]) for first in range(len(labels)))


def hash_domains(domains: Iterable[str]) -> Hashes:
    return np.fromiter((xxh3_64_intdigest(domain.encode(errors="replace")) for domain in domains), np.uint64)
