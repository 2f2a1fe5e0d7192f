"""Tells a data set's data from the files that come with it: its README, licence, checksums and indexes."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from webtext.errors import UsageError
from webtext.pipeline.engine.run import Run
from webtext.pipeline.sources.formats import suffix_of
from webtext.pipeline.sources.slices import shown_path
from webtext.pipeline.sources.warc import has_crawl_name
from webtext.storage import InputFile

_TABLES = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv", ".tab")
_COMPANION = re.compile(
    r"""(?: (?:read_?me|licen[cs]es?|copying|notice|citation|changelog|datasheet)
            (?-i:(?<=[A-Z])[-_.][\w.-]{1,12}?)?  # LICENSE-MIT, but not license_plates.txt
            (?:\.(?:md|txt|rst|html|pdf|cff|bib))?
          | (?:.*[-_.])?(?:md5|sha\d*|check)_?sums?(?:\.txt)?
          | dataset_(?:infos?|dict)\.json | _(?:common_)?metadata | .*_(?:files|meta)\.(?:xml|sqlite)
          | .*\.(?:md5|sha\d+|crc|sig|torrent|cdxj?|idx|ya?ml|png|jpe?g|gif|svg)(?:sum)?(?:\.gz)?
        )""",
    re.IGNORECASE | re.VERBOSE,
)
_TOOLS = (".py", ".sh", ".ipynb", ".toml", ".log")  # without tables or crawls beside them, these may be the corpus
_SHOWN_FILES = 5


def data_files(run: Run, patterns: Sequence[str], key: str) -> list[InputFile]:
    """Like `run.files`, but leave out the companions that a folder or a glob brings along, and say so."""
    files = run.files(patterns, key)
    data = without_companions(files, patterns)
    if left_out := sorted(set(files) - set(data), key=shown_path):
        remark = f"{key}: left out as not being data: {_list(left_out)}. To read such a file, name it in the paths."
        if not data:
            raise UsageError(f"{remark} There is no other file.")
        _warn(run, remark)
    asked = set(map(suffix_of, patterns))
    texts = [file for file in data if suffix_of(file.path) in {".txt", ".md"} - asked]
    if texts and any(suffix_of(file.path) in _TABLES for file in data):
        _warn(run, f"{key}: text files stand beside the tables and are read too: {_list(texts)}.")
    return data


def without_companions(files: Sequence[InputFile], patterns: Sequence[str]) -> list[InputFile]:
    has_records = any(suffix_of(file.path) in _TABLES or has_crawl_name(file.path) for file in files)

    def is_companion(name: str) -> bool:
        if suffix_of(name) in _TABLES and not name.startswith("dataset_"):
            return False
        return bool(_COMPANION.fullmatch(name)) or (has_records and suffix_of(name) in _TOOLS)

    # `docs/**/README.md` and `*.py` ask for companions; `*` and `*.md` only happen to match them.
    asked = [name for name in map(_name, patterns) if is_companion(name) or is_companion(name.rstrip("*"))]
    return [
        file
        for file in files
        if not is_companion(name := _name(file.path)) or any(name == each or fnmatchcase(name, each) for each in asked)
    ]


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _list(files: Sequence[InputFile]) -> str:
    more = f" and {len(files) - _SHOWN_FILES:,} more" if len(files) > _SHOWN_FILES else ""
    return ", ".join(map(shown_path, files[:_SHOWN_FILES])) + more


def _warn(run: Run, remark: str) -> None:
    if remark not in run.findings.warnings:  # a source's files are listed for the check, the plan and the work
        run.findings.warnings.append(remark)
