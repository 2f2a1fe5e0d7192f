# /// script
# requires-python = "==3.11.*"
# dependencies = ["datatrove[io,processing]==0.10.1", "tokenizers<1", "spacy"]
# ///
"""Takes a folder of JSON Lines or WET to GPT-2 tokens with datatrove, and prints each stage's CPU time.

Usage: datatrove_text.py INPUT OUTPUT [LANGUAGE_MODEL]. With a model, FineWeb's filters run first.
"""

import json
import sys
import time
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import dedup, filters, readers, tokens, writers
from datatrove.pipeline.dedup.minhash import MinhashConfig, MinhashDedupBuckets
from datatrove.utils.text import split_into_words

folder, out, *model = sys.argv[1:]
seconds = {}


def stage(name, *steps, tasks=1):
    start = time.process_time()
    LocalPipelineExecutor(list(steps), tasks=tasks, workers=1, logging_dir=f"{out}/logs/{start}").run()
    seconds[name] = seconds.get(name, 0) + time.process_time() - start


split_into_words("Loading spaCy is no stage's cost.", "eng")
if model:
    language = filters.LanguageFilter(languages=["en"])
    language.model.MODEL_URL = model[0]
    stage(
        "filter",
        (readers.WarcReader if any(Path(folder).glob("*.wet.gz")) else readers.JsonlReader)(folder),
        language,
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
        writers.JsonlWriter(folder := f"{out}/filtered", compression=None),
    )
stage("dedup", readers.JsonlReader(folder), dedup.MinhashDedupSignature(f"{out}/signatures"))
stage("dedup", MinhashDedupBuckets(f"{out}/signatures", f"{out}/buckets"), tasks=MinhashConfig().num_buckets)
stage("dedup", dedup.MinhashDedupCluster(f"{out}/buckets", f"{out}/remove"))
encoder = tokens.DocumentTokenizer(f"{out}/tokens", "openai-community/gpt2", eos_token="<|endoftext|>", seed=0)
encoder.tokenizer.encode("Nor is loading the vocabulary.")
stage("tokenize", readers.JsonlReader(folder), dedup.MinhashDedupFilter(f"{out}/remove"), encoder)
sizes = {
    suffix: sum(path.stat().st_size for path in Path(out).glob(f"tokens/*.{suffix}")) for suffix in ("index", "ds")
}
print(json.dumps({"stages": seconds, "documents": sizes["index"] // 8, "tokens": sizes["ds"] // 2}))
