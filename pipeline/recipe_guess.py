"""The recipe behind `webtext run INPUT... -o DIR`."""

import os
from collections.abc import Sequence
from typing import Any

from webtext import storage
from webtext.errors import UsageError
from webtext.pipeline.engine.inputs import find_files
from webtext.pipeline.sources.companions import without_companions
from webtext.pipeline.sources.warc import is_crawl


def recipe_for_files(paths: Sequence[str], output: str) -> dict[str, Any]:
    """Return a recipe with one source, named after its kind."""
    examples = {}
    for path in paths:
        if path.startswith("CC-MAIN-") and not os.path.exists(path):
            examples["crawl"] = path
            continue
        for file in without_companions(find_files(path, os.getcwd(), storage.resolve(output), "input"), [path]):
            if file.size:
                examples["crawl" if is_crawl(file) else "documents"] = file.path
    if len(examples) > 1:
        raise UsageError(
            f"{examples['crawl']} is a crawl file and {examples['documents']} is not. Name files of one kind, as with "
            "'folder/*.warc.gz', or write a recipe with a source for each."
        )
    kind = next(iter(examples), "documents")
    return {"sources": {kind: {"kind": kind, "paths": list(paths)}}}
