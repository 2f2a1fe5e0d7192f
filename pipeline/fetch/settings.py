"""The recipe's sections for sources that are lists of links, and for fetching them."""

import ipaddress
from datetime import date
from typing import Annotated, Literal

from msgspec import Meta

from webtext.pipeline.sources.settings import WEB_FILTERS, Source
from webtext.settings import Positive, Settings

Seconds = Annotated[float, Meta(ge=0, le=86_400)]


class Links(Source, frozen=True, kw_only=True):
    default_filters = WEB_FILTERS
    min_karma: int = 3
    karma: Literal["best", "sum"] = "best"  # of the posts that share a link
    adult: bool = False
    refuse_media: bool = True
    archive: tuple[str, ...] = ()


class Reddit(Links, frozen=True, kw_only=True, tag="reddit"):
    since: date | None = None  # both days count, in UTC
    until: date | None = None
    subreddits: tuple[str, ...] = ()
    exclude_subreddits: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"since ({self.since}) is after until ({self.until})")


class Urls(Links, frozen=True, kw_only=True, tag="urls"):
    pass


class Fetch(Settings, frozen=True, kw_only=True):
    contact: str | None = None
    allow_networks: tuple[str, ...] = ()
    delay: Seconds = 1.0  # between the end of one request to a host and the start of the next
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 30.0  # for a whole request
    max_wait: Seconds = 120.0  # a host that asks for a longer pause is put aside
    retries: Annotated[int, Meta(ge=0, le=10)] = 2
    max_redirects: Annotated[int, Meta(ge=0, le=20)] = 5
    connections: Annotated[int, Meta(ge=1, le=10_000)] = 1000  # hosts that each task works on at once
    tasks: Positive | None = None  # the default grows with the links, up to the number of workers
    stop_when_offline: bool = True

    def __post_init__(self) -> None:
        if self.contact and not (self.contact.isascii() and self.contact.isprintable() and len(self.contact) <= 200):
            raise ValueError("contact goes into a header, so write it as one line of up to 200 ASCII characters")
        for network in self.allow_networks:
            try:
                ipaddress.ip_network(network)
            except ValueError as error:
                raise ValueError(f"allow_networks: {error}. Write a range such as 10.0.0.0/8.") from None
