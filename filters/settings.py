"""The filters' sections of the recipe."""

from typing import ClassVar

from webtext.settings import Settings


class Filter(Settings, frozen=True, kw_only=True):
    switchable: ClassVar[bool] = True


class Filters(Settings, frozen=True, kw_only=True):
    """The filters of one source. One that is None is off."""

    opt_out: Filter | None = None
    wikipedia: Filter | None = None
    language: Filter | None = None
    gopher: Filter | None = None
    c4: Filter | None = None
    fineweb: Filter | None = None
    personal_data: Filter | None = None
