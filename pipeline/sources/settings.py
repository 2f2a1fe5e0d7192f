"""The recipe's sections for sources that are read from files."""

from typing import Annotated, ClassVar

from msgspec import Meta

from webtext.filters.quality_settings import Quality
from webtext.filters.settings import Filters
from webtext.settings import Paths, Positive, Settings

WEB_FILTERS = ("opt_out", "wikipedia", "language", "gopher", "c4", "fineweb", "personal_data")


class Source(Settings, frozen=True, kw_only=True, tag_field="kind"):
    default_filters: ClassVar[tuple[str, ...]] = ()
    paths: Paths
    weight: Annotated[float, Meta(ge=0, le=1e18)] | None = None
    filters: Filters = Filters()
    quality: Quality | None = None

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Crawl(Source, frozen=True, kw_only=True, tag="crawl"):
    default_filters = WEB_FILTERS
    sample: Positive | None = None
    base_url: str | None = None  # where listed files are; by default the list's own mirror, or Common Crawl


class Texts(Source, frozen=True, kw_only=True):
    """A source whose files hold text rather than web pages. The fields are those of its tables."""

    text_field: str = "text"
    url_field: str = "url"


class Documents(Texts, frozen=True, kw_only=True, tag="documents"):
    default_filters = ("wikipedia",)


class Books(Texts, frozen=True, kw_only=True, tag="books"):
    pass


class Wikipedia(Texts, frozen=True, kw_only=True, tag="wikipedia"):
    pass
