"""Tokenizes the documents that are left."""

from functools import partial

import msgspec
import numpy as np
import pyarrow as pa

from webtext.documents import text_batches
from webtext.errors import WebtextError
from webtext.pipeline.engine.parts import Part, read_documents
from webtext.pipeline.engine.run import Run
from webtext.pipeline.engine.tasks import Stage, task
from webtext.pipeline.engine.work import Job, Work
from webtext.tokenize.encoders import Encoder, Vocabulary, load_encoder
from webtext.tokenize.formats import token_bytes

STAGE = Stage(
    "tokenize", ("pipeline/stages/tokens.py", "tokenize/encoders.py", "tokenize/formats.py"), ("tiktoken", "tokenizers")
)
_BATCH_BYTES = 8 << 20


class Tokenized(msgspec.Struct, frozen=True):
    """A part's documents as tokens, each followed by the end-of-text token."""

    source: str
    index: str  # a table of `id`, `draw` and `length`, in the order of `read_documents`
    content: str  # a table of `tokens`, as bytes
    documents: int
    tokens: int


def tokenize(run: Run, parts: list[Part], vocabulary: Vocabulary) -> list[Tokenized]:
    tasks = [task(_encode, part, vocabulary) for part in parts]
    return run.execute(STAGE, tasks, [part.rows for part in parts], warm_up=partial(encoder_of, run.work, vocabulary))


def encoder_of(work: Work, vocabulary: Vocabulary) -> Encoder:
    return load_encoder(vocabulary, work.local_path(vocabulary.file))


def _encode(job: Job, part: Part, vocabulary: Vocabulary) -> Tokenized:
    documents, encoder = read_documents(job, part, ["id", "draw", "text"]), encoder_of(job, vocabulary)
    width = token_bytes(vocabulary.size)
    encoded = [np.empty(0, f"<u{width}")]
    for batch in text_batches(documents["text"], _BATCH_BYTES):
        encoded.append(encoder.encode(batch).astype(encoded[0].dtype))
        job.progress(len(batch))
    tokens = np.concatenate(encoded)
    del encoded
    lengths = np.diff(np.flatnonzero(tokens == vocabulary.end_of_text), prepend=-1)
    if len(lengths) != len(documents):
        raise WebtextError(
            f"tokenizer: {vocabulary.name} turns ordinary text of source {part.source} into its end-of-text token, "
            "which would split documents. Choose another token with `tokenizer.end_of_text`."
        )
    offsets = np.append(0, lengths.cumsum() * width)
    content = pa.Array.from_buffers(pa.large_binary(), len(lengths), [None, *map(pa.py_buffer, (offsets, tokens))])
    return Tokenized(
        part.source,
        job.save_table("index", documents.select(["id", "draw"]).append_column("length", pa.array(lengths))),
        job.save_table("tokens", pa.table({"tokens": content})),
        len(documents),
        len(tokens),
    )
