"""Reads a recipe from YAML or from a mapping, with `--set` overrides."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import yaml
from msgspec import inspect

from webtext import storage
from webtext.errors import UsageError
from webtext.pipeline.recipe import Recipe
from webtext.pipeline.recipe_shapes import overridden, shape

MAX_RECIPE_BYTES = 16 << 20


class _Loader(yaml.BaseLoader):
    """Leaves every scalar a string, since YAML's guesses turn `no` into false and `010` into 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = str(key_node.value), self.construct_object(value_node, deep=True)
            if key in own:
                raise yaml.MarkedYAMLError(problem=f"{key!r} is given twice", problem_mark=key_node.start_mark)
            if key == "<<" and isinstance(value, dict):
                inherited |= value
            else:
                own[key] = value
        return inherited | own


def _parse(content: bytes | str) -> Any:
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise UsageError(f"{line}{error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise UsageError(f"byte {error.position} is not text ({error.reason}). Save the file as UTF-8.") from None


@cache
def _recipe_type() -> inspect.Type:
    return inspect.type_info(Recipe)


def make_recipe(settings: Any, overrides: Sequence[str] = ()) -> Recipe:
    """Check a mapping of settings, after applying `KEY=VALUE` overrides to a copy of it."""
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise UsageError(f"--set {override}: expected KEY=VALUE, such as shards.tokens=10B")
        try:
            parsed = _parse(value)
        except UsageError as error:
            raise UsageError(f"--set {override}: the value is not YAML ({error}) Put it in quotes.") from None
        settings = overridden(settings, _recipe_type(), key.strip().split("."), parsed)
    return cast(Recipe, shape(settings, _recipe_type(), ""))


def load_recipe(location: str, overrides: Sequence[str] = ()) -> Recipe:
    try:
        content = storage.read_bytes(location, 0, MAX_RECIPE_BYTES + 1)
        if len(content) > MAX_RECIPE_BYTES:
            raise UsageError(f"a recipe may have {MAX_RECIPE_BYTES >> 20} MiB at most")
        return make_recipe(_parse(content), overrides)
    except OSError as error:
        raise UsageError(f"cannot read the recipe {location}: {error.strerror or error}") from error
    except UsageError as error:
        raise UsageError(f"{location}: {error}") from None
