"""Texts from the rows of tables, and from text files that are one document each."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import msgspec

from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.rows import field_names, lookup, read_rows
from webtext.pipeline.sources.slices import Slice, shown_path, whole
from webtext.pipeline.sources.streams import DamagedStream, Progress, not_utf8, text_blocks
from webtext.storage import InputFile

MAX_TEXT_BYTES = 64 << 20
_CHECKED_ROWS = 1000
_LISTED_FIELDS = 50
_USUAL_URL_FIELDS = ("url", "metadata.url", "meta.url")  # Dolma and datatrove; RedPajama
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")


class Fields(msgspec.Struct, frozen=True):
    text: str = "text"
    url: str = "url"

    @property
    def urls(self) -> tuple[str, ...]:
        """Where to look for a row's URL, in order."""
        return _USUAL_URL_FIELDS if self.url == Fields().url else (self.url,)


class Text(msgspec.Struct, gc=False):
    """A record that is offered as a document."""

    offset: int
    url: str | None
    content: bytes  # as it was given, for the id
    text: str
    refusal: tuple[str, str] | None = None  # the reason and the detail of a drop
    clean: Callable[[str], str] | None = None  # left to the caller, who may want to skip the record


def too_large(offset: int, url: str | None, content: bytes, limit: int = MAX_TEXT_BYTES) -> Text:
    return Text(offset, url, content[:limit], "", ("read_too_large", f"the text is over {limit >> 20} MiB"))


def row_texts(piece: Slice, fields: Fields, progress: Progress) -> Iterator[Text | Damage]:
    url_fields = fields.urls
    for row in read_rows(piece, (fields.text, *url_fields), progress):
        if isinstance(row, Damage):
            yield row
            continue
        offset, values = row
        text, url = lookup(values, fields.text), _url(values, url_fields)
        if isinstance(text, str):
            content = text.encode()
            yield (
                Text(offset, url, content, text) if len(content) <= MAX_TEXT_BYTES else too_large(offset, url, content)
            )
        elif isinstance(text, bytes):  # Parquet from writers that do not mark their strings
            yield _decoded(piece.file, offset, url, text, bytes.decode)
        else:
            yield Text(offset, url, b"", "", ("read_no_text", f"`{fields.text}` is {_not_text(text)}"))


def file_text(piece: Slice, progress: Progress, decode: Callable[[bytes], str] = bytes.decode) -> Text | Damage:
    """Read a text file as one document, with Unix line ends. What is left of a cut-off file is not used."""
    given = bytearray()
    try:
        for block in text_blocks(piece, progress):
            given += block
            if len(given) > MAX_TEXT_BYTES:
                return too_large(0, None, bytes(given))
    except DamagedStream as error:
        return error.damage
    content = bytes(given).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if len(_CONTROL.findall(head := content[:1024])) > 16 + len(head) // 10:
        return Damage(shown_path(piece.file), 0, "it holds binary data, not text")
    return _decoded(piece.file, 0, None, content, decode)


def check_fields(file: InputFile, fields: Fields, key: str) -> None:
    """Refuse a table whose first rows lack the text field, or a URL field that the recipe names."""
    wanted = {"text_field": fields.text} | ({"url_field": fields.url} if fields.url != Fields().url else {})
    missing = dict(wanted)
    rows = 0
    for values in _first_rows(file, (fields.text, fields.url)):
        rows += 1
        missing = {
            setting: name for setting, name in missing.items() if not isinstance(lookup(values, name), str | bytes)
        }
        if not missing:
            return
    if not rows:
        return
    found: dict[str, Any] = {}
    for values in _first_rows(file, ()):
        for name in field_names(values):
            found[name] = lookup(values, name) if found.get(name) is None else found[name]
    for setting, name in missing.items():
        if name not in found or found[name] is not None:  # a field that is always null only makes drops
            problem = f"`{name}` is {_not_text(found[name])}" if name in found else f"there is no field `{name}`"
            listed = ", ".join(repr(each[:60]) for each in islice(found, _LISTED_FIELDS)) or "none"
            raise UsageError(
                f"{key}.{setting}: {problem} in {shown_path(file)}. Its fields are: {listed}. "
                f"Set `{setting}` to one of them, or narrow `paths` if the file is not meant."
            )


def _url(values: dict[str, Any], names: tuple[str, ...]) -> str | None:
    for name in names:
        url = lookup(values, name)
        if isinstance(url, str | bytes) and (url := url.strip()):
            return url if isinstance(url, str) else url.decode(errors="replace")
    return None


def _first_rows(file: InputFile, fields: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    return (row[1] for row in islice(read_rows(whole(file), fields), _CHECKED_ROWS) if not isinstance(row, Damage))


def _not_text(value: object) -> str:
    return "null or missing" if value is None else f"of type {type(value).__name__}, not text"


def _decoded(
    file: InputFile, offset: int, url: str | None, content: bytes, decode: Callable[[bytes], str]
) -> Text | Damage:
    if len(content) > MAX_TEXT_BYTES:
        return too_large(offset, url, content)
    try:
        return Text(offset, url, content, decode(content))
    except UnicodeDecodeError as error:
        return Damage(shown_path(file), offset, not_utf8(error))
