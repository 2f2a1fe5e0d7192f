"""Builders for the tests of benchmark and Wikipedia overlap."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from webtext.pipeline.engine.parts import coalesce
from webtext.pipeline.stages import decontaminate, filter, read

from support import dropped_rows, kept_rows, make_run, write_jsonl


def words(seed, count):
    """Return made-up words that share no n-gram with those of another seed."""
    chance = random.Random(str(seed))
    return " ".join("".join(chance.choices("abcdefghilmnoprstu", k=chance.randint(3, 7))) for _ in range(count))


def around(seed, *insertions):
    """Return a document with 100 words of its own before, between and after the insertions."""
    return words((seed, "head"), 100) + "".join(
        f" {insertion} {words((seed, number), 100)}" for number, insertion in enumerate(insertions)
    )


@dataclass
class Outcome:
    kept: list
    dropped: list
    reports: dict
    dirty: dict

    @property
    def texts(self):
        return [row["text"] for row in self.kept]


def filtered_parts(run):
    return coalesce(filter.filter_documents(run, read.read_texts(run)))


def clean(folder, documents, examples, kind="documents", fields=(), **settings):
    """Decontaminate documents against one benchmark, `quiz`, given as rows or as a path."""
    if not isinstance(examples, Path):
        examples = write_jsonl(folder / "quiz.jsonl", examples)
    if not isinstance(documents, Path):
        documents = write_jsonl(folder / "documents.jsonl", documents)
    run = make_run(
        folder,
        sources={"web": {"kind": kind, "paths": str(documents)}},
        benchmarks={"quiz": {"paths": str(examples), "fields": list(fields)}},
        decontamination=settings,
    )
    return outcome(run)


def outcome(run):
    decontaminate.check(run)
    parts = decontaminate.decontaminate(run, filtered_parts(run))
    kept, dropped = kept_rows(run, parts), dropped_rows(run, parts)
    assert sum(part.read for part in parts) == len(kept) + len(dropped)
    dirty = {
        Path(path).stem: [json.loads(line) for line in Path(run.work.location(name)).read_bytes().splitlines()]
        for path, name in run.findings.attachments.items()
    }
    return Outcome(kept, dropped, run.findings.benchmarks, dirty)
