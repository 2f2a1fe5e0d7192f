"""The last stage: splits, mixes and publishes the corpus, and writes its manifest."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec

import webtext
from webtext import storage
from webtext.documents import without_credentials
from webtext.manifests.schema import FORMAT_VERSION, Manifest, Shard, SourceAccount, TokenizerInfo
from webtext.pipeline.engine.inputs import as_recorded
from webtext.pipeline.engine.parts import Part
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, Task, task
from webtext.pipeline.engine.work import Job
from webtext.pipeline.output_folder import OutputFolder
from webtext.pipeline.stages import listings
from webtext.pipeline.stages.accounts import gather_findings, open_accounts
from webtext.pipeline.stages.report import render_pages
from webtext.pipeline.stages.shards import group_shards, plan_shards, write_shards
from webtext.pipeline.stages.shuffle import Stream, shuffle
from webtext.pipeline.stages.split import Holdout, hold_out
from webtext.pipeline.stages.tokens import tokenize
from webtext.pipeline.stages.vocabulary import vocabulary_for
from webtext.tokenize.formats import LAYOUTS, token_bytes

PUBLISH = Stage(
    "publish",
    (
        *(f"pipeline/stages/{name}.py" for name in ("listings", "mix", "shards", "split")),
        "filters/personal_data.py",
        "manifests/tables.py",
        "tokenize/formats.py",
    ),
    unit="tokens",
)
_VOCABULARY_FILES = {"gpt2": "vocab.json", "tiktoken": "ranks.tiktoken", "huggingface": "tokenizer.json"}


def mix(run: Run, parts: list[Part]) -> Manifest:
    settings = run.recipe.shards
    vocabulary = vocabulary_for(run, parts)
    tokenized = tokenize(run, parts, vocabulary)
    width = token_bytes(vocabulary.size)
    drops, excerpted = listings.count_drops(run, parts)
    holdouts = hold_out(run, tokenized)
    findings = gather_findings(run, parts)
    accounts = open_accounts(run, zip(parts, tokenized, drops, strict=True), holdouts, findings)
    streams = [stream for name in accounts for stream in _streams(name, accounts[name], holdouts[name]) if stream.quota]
    plans = plan_shards(run, shuffle(run, tokenized, streams, width, LAYOUTS[settings.format].end_of_text_first))

    vocabulary_path = f"models/tokenizer/{_VOCABULARY_FILES[vocabulary.kind]}"
    findings.attachments[vocabulary_path] = vocabulary.file  # so that the corpus can be decoded anywhere, offline
    files: dict[str, Task[Any]] = {path: task(_attach, path, name) for path, name in findings.attachments.items()}
    for number, (part, tokens, reasons) in enumerate(zip(parts, tokenized, drops, strict=True)):
        name = f"{part.source}-{number:05}.parquet"
        if tokens.documents:
            path = f"documents/{name}"
            files[path] = task(listings.write_documents, path, part, tokens, holdouts[part.source])
        if reasons or not number:  # `dropped/` is there, with its columns, even if nothing was dropped
            path = f"dropped/{name}"
            files[path] = task(listings.write_dropped, path, part, excerpted[number])
    groups = group_shards(plans)
    writing = [task(write_shards, group, settings.format, width, vocabulary.hub_name) for group in groups]
    sizes = [sum(plan.tokens for plan in group) for group in groups] + [0] * len(files)
    folder = OutputFolder(run.work.corpus)
    claim = partial(folder.claim, [*files, *(path for plan in plans for path in plan.paths(settings.format))])
    written: list[Any] = run.execute(PUBLISH, [*writing, *files.values()], sizes, before=claim)
    shards: list[Shard] = [shard for group in written[: len(groups)] for shard in group]

    manifest = Manifest(
        format_version=FORMAT_VERSION,
        webtext_version=webtext.__version__,
        recipe=_publishable(msgspec.to_builtins(run.recipe)),
        inputs=[file for _, file in sorted(as_recorded(run.inputs.values()).items())],
        tokenizer=TokenizerInfo(
            vocabulary.name,
            vocabulary.size,
            vocabulary.end_of_text,
            vocabulary.sha256,
            vocabulary_path,
            vocabulary.kind,
        ),
        shard_format=settings.format,
        token_bytes=width,
        sources=accounts,
        shards=shards,
        damaged=findings.damaged,
        benchmarks=findings.benchmarks,
        warnings=list(dict.fromkeys(findings.warnings)),
        files=dict(zip(files, written[len(groups) :], strict=True)),
    )
    pages = render_pages(run, manifest)
    if run.executor.writes:
        folder.finish(manifest, pages)
    return manifest


def _streams(name: str, account: SourceAccount, holdout: Holdout) -> Iterator[Stream]:
    yield Stream(name, "val", holdout, holdout.documents, holdout.tokens, holdout.tokens)
    documents, tokens = account.documents - holdout.documents, account.tokens - holdout.tokens
    yield Stream(name, "train", holdout, documents, tokens, account.train_tokens)


def _attach(job: Job, path: str, name: str) -> str:
    with storage.open_read(job.location(name)) as file:
        return job.publish(path, iter(partial(file.read, 8 << 20), b""))


def _publishable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _publishable(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_publishable(entry) for entry in value]
    return without_credentials(value) if isinstance(value, str) else value
