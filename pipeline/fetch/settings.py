"""The recipe's sections for sources that are lists of links, and for fetching them."""

from webtext.pipeline.sources.settings import WEB_FILTERS, Source
from webtext.settings import Settings


class Links(Source, frozen=True, kw_only=True):
    default_filters = WEB_FILTERS
    min_karma: int = 3
    archive: tuple[str, ...] = ()


class Reddit(Links, frozen=True, kw_only=True, tag="reddit"):
    pass


class Urls(Links, frozen=True, kw_only=True, tag="urls"):
    pass


class Fetch(Settings, frozen=True, kw_only=True):
    contact: str | None = None
    allow_networks: tuple[str, ...] = ()
