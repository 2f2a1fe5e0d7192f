"""The recipe's `quality` section."""

from webtext.settings import Settings


class Quality(Settings, frozen=True, kw_only=True):
    like: tuple[str, ...] = ()
