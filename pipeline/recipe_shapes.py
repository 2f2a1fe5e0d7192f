"""Brings what people type to the recipe's exact shape, and refuses unknown keys with the nearest known one."""

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import inspect

from webtext.errors import UsageError, suggest
from webtext.filters.settings import Filters

_COUNT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?) ?([kmbt]?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3}){2,}|\d+(?:_\d+)+")
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOTHING = ("", "~", "null", "Null", "NULL")


def shape(value: Any, expected: inspect.Type, key: str) -> Any:
    """Return the value as the type expected of it.

    Scalars from a recipe file arrive as the strings that were typed and get their meaning here, from the setting that
    they belong to. That is why `language: no` is Norwegian while `dedup: no` is false.
    """
    match expected:
        case inspect.UnionType(types=choices):
            return _shape_choice(value, choices, key)
        case inspect.StructType():
            return _shape_section(value, expected, key)
        case inspect.DictType(value_type=item):
            entries = {} if _is_nothing(value) else _mapping(value, key)
            return {str(name): shape(entry, item, f"{key}.{name}") for name, entry in entries.items()}
        case inspect.VarTupleType(item_type=item):
            values = value if isinstance(value, list | tuple) else [] if _is_nothing(value) else [value]
            return tuple(shape(entry, item, key) for entry in values)
        case inspect.LiteralType(values=choices) if value not in choices:
            raise UsageError(f"{key}: unknown value {value!r}. {suggest(str(value), map(str, choices))}")
    return _shape_scalar(value, expected, key)


def overridden(value: Any, expected: inspect.Type | None, path: list[str], new: Any) -> Any:
    """Return a copy with the setting at `path` replaced. Short forms on the way are spelt out, so that none is lost."""
    if not path:
        return new
    choices = getattr(expected, "types", (expected,))
    sections = [choice for choice in choices if isinstance(choice, inspect.StructType)]
    fields = {field.encode_name: field.type for section in sections for field in section.fields}
    if isinstance(value, Mapping) or _is_nothing(value):
        entries = dict(value) if isinstance(value, Mapping) else {}
    elif sections and sections[0].cls is Filters:
        entries = dict.fromkeys(fields) | _with_default_filters(value, (), "filters")
    else:
        shorthand = getattr(sections[0].cls, "shorthand", None) if sections and switch(value) is None else None
        entries = {shorthand: value} if shorthand else {}
    # Names may hold dots, so the longest one that is there wins.
    length = next((n for n in range(len(path), 1, -1) if ".".join(path[:n]) in entries), 1)
    name = ".".join(path[:length])
    inner = expected.value_type if isinstance(expected, inspect.DictType) else fields.get(name)
    return entries | {name: overridden(entries.get(name), inner, path[length:], new)}


def switch(value: Any) -> bool | None:
    """Return True or False for a value that says so, and None for any other."""
    return value if isinstance(value, bool) else _SWITCHES.get(value.lower()) if isinstance(value, str) else None


def _is_nothing(value: Any) -> bool:
    return value is None or value in _NOTHING


def _mapping(value: Any, key: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise UsageError(f"{key or 'the recipe'}: expected `name: value` pairs, but found {str(value)[:60]!r}")
    return value


def _shape_scalar(value: Any, expected: inspect.Type, key: str) -> Any:
    if isinstance(expected, inspect.IntType | inspect.FloatType) and not isinstance(value, bool):
        text = str(value).strip()
        count = _COUNT.fullmatch(re.sub("[,_]", "", text) if _THOUSANDS.fullmatch(text) else text)
        if not count:
            raise UsageError(f"{key}: expected a number such as 0.5, 300B or 5k, but found {value!r}")
        number = Decimal(count[1]) * _MULTIPLES[count[2].lower()]
        if isinstance(expected, inspect.FloatType):
            return float(number)
        if number != int(number) or abs(number) >= 2**63:
            raise UsageError(f"{key}: expected a whole number below 2^63, but found {value!r}")
        return int(number)
    if isinstance(expected, inspect.BoolType) and switch(value) is not None:
        return switch(value)
    if isinstance(expected, inspect.StrType) and value == "":
        raise UsageError(f"{key}: the value is missing")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _shape_choice(value: Any, choices: tuple[inspect.Type, ...], key: str) -> Any:
    real = [choice for choice in choices if not isinstance(choice, inspect.NoneType)]
    sections = [choice for choice in real if isinstance(choice, inspect.StructType)]
    if len(real) < len(choices):
        switchable = any(getattr(section.cls, "switchable", False) for section in sections)
        if switchable and value in ("", "~"):
            raise UsageError(f"{key}: the value is missing. Write true, false or its settings.")
        if _is_nothing(value) or (sections and switch(value) is False):
            return None
    if len(sections) > 1:
        kinds = {str(section.tag): section for section in sections}
        field = str(sections[0].tag_field)
        kind = _mapping(value, key).get(field)
        if kind is None:
            raise UsageError(f"{key}: `{field}` is missing. Choose from: {', '.join(kinds)}.")
        if str(kind) not in kinds:
            raise UsageError(f"{key}.{field}: unknown value {kind!r}. {suggest(str(kind), kinds)}")
        return _shape_section(value, kinds[kind], key)
    fitting = [choice for choice in real if isinstance(choice, inspect.StructType) == isinstance(value, Mapping)]
    return shape(value, (fitting or real)[0], key)


def _shape_section(value: Any, expected: inspect.StructType, key: str) -> Any:
    section = expected.cls
    if _is_nothing(value) or (getattr(section, "switchable", False) and switch(value)):
        value = {}
    elif hasattr(section, "shorthand") and not isinstance(value, Mapping):
        value = {section.shorthand: value}
    given = dict(_mapping(value, key))
    prefix = f"{key}." if key else ""
    if hasattr(section, "default_filters"):
        given["filters"] = _with_default_filters(given.get("filters"), section.default_filters, f"{prefix}filters")
    fields = {field.encode_name: field for field in expected.fields}
    for name, entry in given.items():
        if name in fields:
            given[name] = shape(entry, fields[name].type, f"{prefix}{name}")
        elif name != expected.tag_field:
            raise UsageError(f"{prefix}{name}: unknown key. {suggest(str(name), fields)}")
    try:
        return msgspec.convert(given, section)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        where = f"{prefix}{place.rstrip('`')}".rstrip(".")
        problem = re.sub(r"Object missing required field (`\w+`)", r"\1 is missing", problem)
        raise UsageError(f"{where}: {problem}" if where else problem) from None


def _with_default_filters(value: Any, defaults: tuple[str, ...], key: str) -> dict[Any, Any]:
    """A mapping edits the kind's default filters, and a list replaces them."""
    if _is_nothing(value) or isinstance(value, Mapping):
        return dict.fromkeys(defaults, True) | dict(value if isinstance(value, Mapping) else {})
    filters: dict[Any, Any] = {}
    for entry in value if isinstance(value, list | tuple) else [] if switch(value) is False else [value]:
        filters |= {entry: True} if isinstance(entry, str) else _mapping(entry, key)
    return filters
