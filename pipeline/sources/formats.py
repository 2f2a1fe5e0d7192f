"""Tells what an input holds, from its first bytes and its name."""

import os
import re
from typing import Literal

from webtext.errors import UsageError
from webtext.pipeline.sources.slices import shown_path
from webtext.pipeline.sources.streams import read_head
from webtext.storage import InputFile

Format = Literal["jsonl", "json", "parquet", "csv", "text", "mediawiki"]

_COMPRESSED = re.compile(r"\.(?:gz|gzip|bz2|xz|zst|zstd)$")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MEDIAWIKI = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<mediawiki[\s>]")
_JSON_LINE = re.compile(rb'\s*\{[ \t]*"[^"\n]*"[ \t]*:')
_JSON_VALUES = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:')

_CRAWL = "Read it with a source of `kind: crawl`."
_UNPACK = "Unpack it first."
_EXPORT = "Save it as CSV UTF-8 or plain text."
_FOREIGN = [
    (re.compile(signature, re.DOTALL), f"is {what}. {fix}")
    for signature, what, fix in (
        (rb"\s*WARC/\d|filedesc://", "a web archive", _CRAWL),
        (rb"%PDF-", "a PDF", "Extract its text first, for example with pdftotext."),
        (rb"PK\x03\x04.{26}mimetypeapplication/epub", "an EPUB", "Convert it to plain text, for example with pandoc."),
        (
            rb"PK\x03\x04.{26}(?:mimetype|\[Content_Types]|_rels/|docProps/|xl/|word/)|\xd0\xcf\x11\xe0|\{\\rtf",
            "a spreadsheet or an office document",
            _EXPORT,
        ),
        (rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|.{257}ustar(?:\0|  \0)", "an archive of files", _UNPACK),
        (rb"\x04\x22\x4d\x18|\x1f\x8b|\x28\xb5\x2f\xfd", "compressed with LZ4, or compressed twice", _UNPACK),
        (rb"ARROW1\0|\xff\xff\xff\xff|SQLite format 3\0", "an Arrow or SQLite file", "Save it as Parquet."),
        (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", "Narrow the path with a glob such as `*.txt`."),
        (rb"version https://git-lfs", "a Git LFS pointer, not the data", "Run `git lfs pull`."),
        (rb"(?:[^\0]\0){16}|(?:\0[^\0]){16}", "UTF-16 without a byte order mark", "Save it as UTF-8."),
    )
]
_WEB_PAGE = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html[\s>])", re.IGNORECASE)


def suffix_of(path: str) -> str:
    """Return the ending that comes before any ending for compression."""
    return os.path.splitext(_COMPRESSED.sub("", path.lower()))[1]


def format_of(file: InputFile, head: bytes | None = None) -> Format:
    """Return a file's format, or refuse a file that is neither text nor a table. `head` is its `read_head`."""
    head, suffix = read_head(file) if head is None else head, suffix_of(file.path)
    if suffix == ".warc" and file.size:  # its content may need a dictionary
        raise UsageError(f"{shown_path(file)} is a web archive. {_CRAWL}")
    for signature, problem in _FOREIGN:
        if signature.match(head):
            raise UsageError(f"{shown_path(file)} {problem}")
    if suffix != ".txt" and _WEB_PAGE.match(head):
        raise UsageError(
            f"{shown_path(file)} is a web page. If a download failed, repeat it. "
            "To use web pages, pack them in a WARC file for a source of `kind: crawl`."
        )
    if head.startswith(b"PAR1\x15") or suffix == ".parquet":
        return "parquet"
    if _MEDIAWIKI.match(head):
        return "mediawiki"
    if suffix in (".csv", ".tsv", ".tab"):
        return "csv"
    first, _, rest = head.lstrip().partition(b"\n")
    is_closed = first.rstrip().endswith(b"}")
    if suffix in (".txt", ".md"):
        return "jsonl" if is_closed and _JSON_LINE.match(head) and _JSON_LINE.match(rest.strip() or head) else "text"
    if _JSON_LINE.match(head):  # an object that opens on the first line may still go on over the next ones
        return "json" if suffix == ".json" and rest and not is_closed and not rest.startswith(b"{") else "jsonl"
    if _JSON_VALUES.match(head) or (suffix in _JSON_SUFFIXES and re.match(rb"\s*\[", head)):
        return "json"
    return "jsonl" if suffix in _JSON_SUFFIXES else "text"
