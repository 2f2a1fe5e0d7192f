"""The building blocks of a recipe's sections."""

from typing import Annotated

import msgspec
from msgspec import Meta


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A section of the recipe.

    A subclass may set two class variables, which `webtext.pipeline.recipe_shapes` reads:

    - `shorthand`, the field that a bare value stands for, so that `lambada: x.jsonl` means `lambada: {paths: x.jsonl}`.
    - `switchable`, which lets `true` mean the defaults and `false` mean None.

    A lone value is accepted wherever a tuple is expected, and `300B`, `5k` or `1e9` wherever a whole number is.
    `__post_init__` refuses a combination by raising ValueError.
    """


Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[int, Meta(gt=0)]
NonNegative = Annotated[int, Meta(ge=0)]
Paths = Annotated[tuple[str, ...], Meta(min_length=1)]
