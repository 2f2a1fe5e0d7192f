"""Posts from Reddit dumps, CSV exports and URL lists, in one shape whatever the year or format."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from webtext.documents import without_credentials
from webtext.errors import UsageError
from webtext.manifests.schema import Damage
from webtext.pipeline.sources.csv_rows import csv_rows
from webtext.pipeline.sources.formats import format_of
from webtext.pipeline.sources.rows import Row, json_rows, read_rows, text_rows
from webtext.pipeline.sources.slices import Slice, shown_path, whole
from webtext.pipeline.sources.streams import Progress, line_chunks, no_progress, read_head
from webtext.storage import InputFile

MAX_SCORE = 10**12  # keeps sums inside 64 bits
UNRANKED = MAX_SCORE + 1  # the score in a list that has none; it passes any `min_karma`

_URL_FIELDS = ("url", "urls", "link", "links", "href")
_SCORE_FIELDS = ("score", "karma")
_FIELDS = (*_URL_FIELDS, *_SCORE_FIELDS, "id", "subreddit", "permalink", "created_utc", "is_self", "over_18")
_MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, and as milliseconds 1973
_BATCH_ROWS = 2000
_SAMPLE_ROWS = 50

_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_MISSING = {"", "none", "null", "nan", "na", "n/a", "-"}
_GROUPED_NUMBER = re.compile(r"([+-]?[0-9]{1,3}(?:[,.'’\s][0-9]{3}){1,3})(?:[.,]00?)?")
_DECIMAL = re.compile(r"[+-]?[0-9]{1,20}(?:[.,][0-9]+)?(?:[eE]\+?[0-9]{1,2})?")
_SUBREDDIT = re.compile(r"/r/([^/]+)/")
_SEPARATOR = re.compile(r"[,;\t|]")
# URLs can hold commas, so in a text file it takes a tab, something before the URL, or a number after it.
_TEXT_COLUMNS = re.compile(r"""\t|[,;| ]-?[0-9]{1,12}$|^[^:]*[,;| ]"?https?://""")
_CSV_COLUMNS = re.compile(r"""^(?:"[^"]*"|[^"][^,;\t]*)[,;\t]+[^,;\t]""")


class Post(msgspec.Struct, gc=False):
    url: str | None
    score: Annotated[int, Meta(ge=-MAX_SCORE, le=UNRANKED)] | None
    subreddit: str | None = None
    permalink: str | None = None
    created_utc: Annotated[float, Meta(lt=_MILLISECONDS_FROM)] | None = None
    id: str | None = None
    is_self: bool = False
    over_18: bool = False


_decode_posts = msgspec.json.Decoder(Post, strict=False).decode_lines


def read_posts(piece: Slice, dated: bool, progress: Progress = no_progress) -> Iterator[list[Post] | Damage]:
    """Yield a slice's posts in batches. A time that cannot be read is damage only if the source is `dated`."""
    path = shown_path(piece.file)
    if format_of(piece.file) != "jsonl":
        yield from _as_posts(path, _rows(piece, progress), dated)
        return
    for chunk in line_chunks(piece, progress):
        if isinstance(chunk, Damage):
            yield chunk
            continue
        try:
            posts = _decode_posts(chunk.data)
        except (ValueError, RecursionError):  # some line is broken or unusual, so go through them one by one
            yield from _as_posts(path, json_rows(path, chunk, _FIELDS), dated)
        else:
            yield posts


def subreddit_in(permalink: str | None) -> str | None:
    return match[1] if (match := _SUBREDDIT.search(permalink or "")) else None


def check_fields(file: InputFile, key: str, scored: bool, dated: bool, by_subreddit: bool) -> None:
    """Refuse a file whose first rows lack a field that the source needs."""
    rows = [row[1] for row in islice(_rows(whole(file), no_progress, ()), _SAMPLE_ROWS) if not isinstance(row, Damage)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    if "body" in names and "parent_id" in names:
        raise UsageError(f"{key}: {shown_path(file)} holds comments. Links are in the submission dumps, named RS_*.")
    needs = (
        (True, _URL_FIELDS, "Name that column `url` in a header row."),
        (scored, _SCORE_FIELDS, "For a list without karma use `kind: urls`."),
        (dated, ("created_utc",), "`since` and `until` need it."),
        (by_subreddit, ("subreddit", "permalink"), "Choosing subreddits needs it."),
    )
    for needed, fields, fix in needs:
        if needed and rows and not any(name in fields for name in names):
            found = ", ".join(repr(name[:40]) for name in names[:20])
            raise UsageError(f"{key}: {shown_path(file)} has no `{fields[0]}` field, only {found}. {fix}")


def _rows(piece: Slice, progress: Progress, fields: tuple[str, ...] = _FIELDS) -> Iterator[Row | Damage]:
    """A list is a table if it has a header, whatever the file's name says."""
    head = read_head(piece.file)
    if (found := format_of(piece.file, head)) not in ("text", "csv"):
        return read_rows(piece, fields, progress)
    lines = [line.strip() for line in head.decode(errors="replace").splitlines()[:_SAMPLE_ROWS]]
    if any(cell.strip(' "').lower() in _URL_FIELDS for line in lines for cell in _SEPARATOR.split(line)):
        return csv_rows(piece, _FIELDS, progress)
    linking = [line for line in lines if "://" in line and not line.startswith("#")]
    columns = _CSV_COLUMNS if found == "csv" else _TEXT_COLUMNS
    if linking and all(map(columns.search, linking)):
        raise UsageError(
            f"{shown_path(piece.file)} seems to have several columns, but no header row that names one of them `url`."
            f" Add such a row. The file starts with {without_credentials(next(filter(None, lines)))[:80]!r}."
        )
    return _listed_urls(piece, progress)


def _listed_urls(piece: Slice, progress: Progress) -> Iterator[Row | Damage]:
    for row in text_rows(piece, (), progress):
        if isinstance(row, Damage):
            yield row
        elif (line := row[1]["text"].strip().strip('"<>')).strip(",;") and not line.startswith("#"):
            yield row[0], {"url": line}


def _as_posts(path: str, rows: Iterable[Row | Damage], dated: bool) -> Iterator[list[Post] | Damage]:
    posts: list[Post] = []
    for row in rows:
        if isinstance(row, Damage):
            yield row
            continue
        try:
            posts.append(_as_post(row[1], dated))
        except ValueError as error:
            yield Damage(path, row[0], str(error))
        if len(posts) >= _BATCH_ROWS:
            yield posts
            posts = []
    yield posts


def _as_post(row: dict[str, Any], dated: bool) -> Post:
    return Post(
        url=next((_text(row[name]) for name in _URL_FIELDS if name in row), None),
        score=next((_score(row[name]) for name in _SCORE_FIELDS if name in row), UNRANKED),
        subreddit=_text(row.get("subreddit")),
        permalink=_text(row.get("permalink")),
        created_utc=_time(row.get("created_utc")) if dated else None,
        id=_text(row.get("id")),
        is_self=_flag(row, "is_self"),
        over_18=_flag(row, "over_18"),
    )


def _text(value: Any) -> str | None:
    return None if value is None else str(value).strip() or None


def _score(value: Any) -> int:
    if (text := str(value).strip().replace("−", "-")).lower() in _MISSING:
        return 0
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        # A score is whole, so 1.234 can only be a thousand and more. But 12.000 may be twelve.
        if not re.fullmatch(r"[+-]?\d+\.000", text):
            return int(re.sub(r"[^0-9-]", "", grouped[1]))
    elif (number := _number(text)) is not None and number.is_integer() and abs(number) <= MAX_SCORE:
        return int(number)
    raise ValueError(f"the score {text[:40]!r} is not a plain whole number")


def _number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None


def _flag(row: dict[str, Any], name: str) -> bool:
    if (text := str(row.get(name)).strip().lower()) not in _TRUTH and text not in _MISSING:
        raise ValueError(f"{name} is {text[:40]!r}, not true or false")
    return _TRUTH.get(text, False)


def _time(value: Any) -> float | None:
    if (text := str(value).strip()).lower() in _MISSING:
        return None
    # A spreadsheet's smaller numbers are days, or dates without their hyphens.
    if (number := _number(text)) is not None and (number > 1e8 or not isinstance(value, str)):
        return number if number < _MILLISECONDS_FROM else number / 1000
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"created_utc is {text[:40]!r}, not seconds since 1970 or a date like 2017-12-31") from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
