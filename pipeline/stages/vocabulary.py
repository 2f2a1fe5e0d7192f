"""Finds or learns the vocabulary that a recipe asks for, and puts it where workers can read it."""

import hashlib
import os
from contextlib import suppress

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from webtext import storage
from webtext.documents import without_credentials
from webtext.errors import UsageError, suggest
from webtext.hashing import redraw
from webtext.pipeline.engine.parts import Part, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Bucketed, Job
from webtext.pipeline.stages.models import hub_file
from webtext.tokenize.encoders import END_OF_TEXT, GPT2_REPO, Vocabulary, write_ranks
from webtext.tokenize.training import as_tokenizer_json, learn_ranks

STAGE = Stage(
    "vocabulary",
    ("pipeline/stages/vocabulary.py", "tokenize/encoders.py", "tokenize/training.py"),
    ("rustbpe", "tokenizers"),
)

_GPT2_NAMES = ("gpt2", "r50k_base", GPT2_REPO)
_VOCAB_SHA256 = "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783"
_MERGES_SHA256 = "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5"
_GPT2_FILES = {
    "vocab.json": _VOCAB_SHA256,
    "encoder.json": _VOCAB_SHA256,
    "merges.txt": _MERGES_SHA256,
    "vocab.bpe": _MERGES_SHA256,
}
_USUAL_ENDS = (END_OF_TEXT, "<|end_of_text|>", "</s>", "<eos>", "<｜end▁of▁sentence｜>", "[SEP]")

SAMPLE_BYTES = 64 << 20
_SAMPLED_CHARACTERS = 500_000  # of one document
_SAMPLE = pa.schema([("text", pa.large_string())])


class _Trained(msgspec.Struct, frozen=True):
    vocabulary: Vocabulary
    tokenizer_json: str


def check(run: Run) -> None:
    if not run.recipe.tokenizer.train:
        _find(run)


def vocabulary_for(run: Run, parts: list[Part]) -> Vocabulary:
    size = run.recipe.tokenizer.train
    if not size:
        return _find(run)
    share = SAMPLE_BYTES / max(SAMPLE_BYTES, sum(part.size for part in parts))
    samples = run.each_part(STAGE, parts, _sample, share, run.recipe.seed)
    (trained,) = run.execute(STAGE, [task(_learn, size)], senders=samples)
    run.findings.attachments["models/tokenizer/tokenizer.json"] = trained.tokenizer_json
    if trained.vocabulary.size < size:
        run.findings.warnings.append(f"the text gave a vocabulary of {trained.vocabulary.size:,} ids, not {size:,}")
    return trained.vocabulary


def _find(run: Run) -> Vocabulary:
    name = run.recipe.tokenizer.name
    if name in _GPT2_NAMES:
        return _gpt2(run, _download_gpt2())
    location = storage.resolve(name, run.folder)
    if storage.exists(location):
        return _from_files(run, location)
    if name.count("/") == 1 and not name.endswith(".json"):
        return _huggingface(run, hub_file(name, "tokenizer.json", "tokenizer"))
    if "/" in name or name.endswith(".json"):
        raise UsageError(f"tokenizer: there is no file or folder at {without_credentials(location)}")
    return _tiktoken(run, name)


def _download_gpt2() -> bytes:
    """A copy of our own spares each run the import of the hub's client."""
    copy = storage.cache_path("gpt2-vocab.json")
    with suppress(OSError):
        if _sha256(content := storage.read_bytes(copy)) == _VOCAB_SHA256:
            return content
    try:
        content = _checked(hub_file(GPT2_REPO, "vocab.json", "tokenizer"), _VOCAB_SHA256)
    except UsageError as error:
        raise UsageError(f"{error}\nWithout a network, set `tokenizer:` to a folder with GPT-2's vocab.json.") from None
    with suppress(OSError):  # a read-only home only makes the next start slower
        storage.write_bytes(copy, content)
    return content


def _from_files(run: Run, location: str) -> Vocabulary:
    if location.endswith(".json") and os.path.basename(location) not in _GPT2_FILES:
        return _huggingface(run, location)
    files = {os.path.basename(file.path): file.path for file in run.files([location], "tokenizer")}
    if "tokenizer.json" in files and not _has_gpt2(files):
        return _huggingface(run, files["tokenizer.json"])
    contents = {sha: _checked(files[name], sha) for name, sha in _GPT2_FILES.items() if name in files}
    if _VOCAB_SHA256 not in contents:
        raise UsageError(
            f"tokenizer: {without_credentials(location)} holds neither a tokenizer.json nor GPT-2's vocab.json"
        )
    return _gpt2(run, contents[_VOCAB_SHA256])


def _has_gpt2(files: dict[str, str]) -> bool:
    return "vocab.json" in files and _sha256(storage.read_bytes(files["vocab.json"])) == _VOCAB_SHA256


def _checked(location: str, expected: str) -> bytes:
    content = storage.read_bytes(location)
    if _sha256(content) != expected:
        raise UsageError(
            f"tokenizer: {without_credentials(location)} does not have GPT-2's SHA-256 hash, {expected}. Get it again."
        )
    return content


def _gpt2(run: Run, content: bytes) -> Vocabulary:
    return Vocabulary("gpt2", "gpt2", run.share_content(content, ".json"), 50257, 50256, _VOCAB_SHA256)


def _tiktoken(run: Run, name: str) -> Vocabulary:
    import tiktoken

    if name not in tiktoken.list_encoding_names():
        raise UsageError(f"tokenizer: {name!r} is no file or encoding. {suggest(name, tiktoken.list_encoding_names())}")
    try:
        encoding = tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise UsageError(f"tokenizer: tiktoken cannot download {name}, and has no cached copy: {error}") from error
    content = write_ranks(encoding._mergeable_ranks)
    file = run.share_content(content, ".tiktoken")
    return Vocabulary(name, "tiktoken", file, encoding.n_vocab, encoding.eot_token, _sha256(content), encoding._pat_str)


def _huggingface(run: Run, location: str) -> Vocabulary:
    from tokenizers import Tokenizer

    name, content = without_credentials(run.recipe.tokenizer.name), storage.read_bytes(location)
    try:
        tokenizer = Tokenizer.from_buffer(content)
    except ValueError as error:
        raise UsageError(f"tokenizer: {without_credentials(location)} is not a tokenizer.json: {error}") from error
    ids = tokenizer.get_vocab()
    special = [token.content for token in tokenizer.get_added_tokens_decoder().values() if token.special]
    end = run.recipe.tokenizer.end_of_text or next((token for token in _USUAL_ENDS if token in special), None)
    if end not in special:
        raise UsageError(
            f"tokenizer: say which special token ends a text, as in {{name: {name}, end_of_text: TOKEN}}. "
            f"It has: {', '.join(special[:20]) or 'none'}."
        )
    file = run.share_content(content, ".json")
    return Vocabulary(name, "huggingface", file, max(ids.values()) + 1, ids[end], _sha256(content))


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _sample(job: Job, part: Part, share: float, seed: int) -> Bucketed:
    documents = read_documents(job, part, ["text", "draw"])
    picked = redraw(documents["draw"].to_numpy(), seed, "vocabulary") / np.float64(2**64) <= share
    texts = pc.utf8_slice_codeunits(documents["text"].filter(picked), 0, _SAMPLED_CHARACTERS)
    return job.save_buckets("sample", 1, [(0, pa.table([texts], schema=_SAMPLE))])


def _learn(job: Job, size: int) -> _Trained:
    ranks = learn_ranks((text for table in job.inbox() for text in table["text"].to_pylist()), size)
    content = write_ranks(ranks)
    for suffix, saved in (("tiktoken", content), ("json", as_tokenizer_json(ranks))):
        with job.create(suffix) as file:
            file.write(saved)
    vocabulary = Vocabulary(
        "trained", "tiktoken", job.name_of("tiktoken"), len(ranks) + 1, len(ranks), _sha256(content)
    )
    return _Trained(vocabulary, job.name_of("json"))
