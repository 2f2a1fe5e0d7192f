"""The errors that users see as a message rather than a traceback."""

import difflib
from collections.abc import Iterable


class WebtextError(Exception):
    """The work cannot be finished. The message names the cause; the command exits 1."""


class UsageError(WebtextError):
    """A recipe, flag or input is wrong. The message names the key or file and the fix; the command exits 2."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known name, or all of them when none is near."""
    names = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(wrong.lower(), names, n=1)
    return f"Did you mean {names[nearest[0]]!r}?" if nearest else f"Choose from: {', '.join(names.values())}."
