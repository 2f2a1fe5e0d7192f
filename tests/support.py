"""Builders that the tests share."""

import io
import json
import os
import random
from pathlib import Path

import pyarrow as pa
import pytest
from warcio import StatusAndHeaders, WARCWriter

from webtext.pipeline.engine.parts import read_documents, read_dropped
from webtext.pipeline.engine.run import Run
from webtext.pipeline.recipe_file import make_recipe

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = Path(os.environ.get("WEBTEXT_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="needs the real data sets; set WEBTEXT_DATA")

_NOUNS = """river market garden engine teacher village harbour winter letter bridge forest kitchen doctor library island
    farmer station window council painter valley museum orchard factory sailor festival mountain student bakery meadow
    lantern railway cottage merchant theatre journey workshop neighbour courtyard vineyard"""
_VERBS = """changed followed reached described opened visited repaired watched joined carried praised crossed measured
    welcomed remembered surprised protected replaced supplied discovered"""
_ADJECTIVES = """old quiet busy narrow famous distant small bright patient modern careful northern empty friendly wooden
    crowded gentle ancient useful hidden"""
_LINKS = ["and", "because", "while", "although", "before", "after", "so that", "but", "when", "until"]


def prose(seed, sentences=12):
    """Return English that passes the web filters. Different seeds are never near-duplicates."""
    pick = random.Random(seed).choice
    nouns, verbs, adjectives = _NOUNS.split(), _VERBS.split(), _ADJECTIVES.split()

    def clause():
        return f"the {pick(adjectives)} {pick(nouns)} {pick(verbs)} {pick(['a', 'that', 'every', 'our'])} {pick(nouns)}"

    lines = [
        f"{clause().capitalize()} {pick(['with', 'of', 'near', 'for'])} {pick(nouns)}s, {pick(_LINKS)} {clause()}."
        for _ in range(sentences)
    ]
    return "\n\n".join(" ".join(lines[start : start + 4]) for start in range(0, sentences, 4))


def html_page(text):
    paragraphs = "".join(f"<p>{paragraph}</p>" for paragraph in text.split("\n\n"))
    return f'<html><body><nav><a href="/">Home</a></nav><article>{paragraphs}</article></body></html>'.encode()


def write_jsonl(path, rows):
    """Write rows, or bare texts, as JSON Lines."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps({"text": row} if isinstance(row, str) else row) + "\n" for row in rows))
    return path


def write_warc(path, pages, headers=(("Content-Type", "text/html"),)):
    """Write (url, body) pairs as responses, gzipped record by record if the name ends in .gz."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = WARCWriter(file, gzip=path.suffix == ".gz")
        for url, body in pages:
            status = StatusAndHeaders("200 OK", list(headers), protocol="HTTP/1.1")
            record = writer.create_warc_record(url, "response", io.BytesIO(body), len(body), http_headers=status)
            writer.write_record(record)
    return path


def make_run(folder, **settings):
    """Return a run that performs its tasks in this process, for testing stages one by one."""
    return Run(make_recipe(settings), str(folder))


def kept_rows(run, parts):
    return pa.concat_tables([read_documents(run.work, part) for part in parts]).to_pylist()


def dropped_rows(run, parts):
    return pa.concat_tables([read_dropped(run.work, part) for part in parts]).to_pylist()
