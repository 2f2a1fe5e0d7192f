# /// script
# requires-python = "==3.11.*"
# dependencies = ["dolma==1.2.1"]
# ///
"""Runs Dolma's 13-gram deduplication and its tokenizer on a JSON Lines file, and prints the CPU time of each.

Usage: dolma_text.py INPUT OUTPUT TOKENIZER_JSON
"""

import gzip
import json
import sys
import time
from pathlib import Path
from unittest import mock

with mock.patch("nltk.download"):  # importing Dolma fetches a sentence model that is not used here
    from dolma import deduper
    from dolma.tokenizer import Tokenizer

source, out, vocabulary = map(Path, sys.argv[1:])
texts = [json.loads(line)["text"] for line in source.open()]
documents = out / "documents/texts.jsonl.gz"
documents.parent.mkdir(parents=True)
with gzip.open(documents, "wt") as file:
    file.writelines(json.dumps({"id": str(n), "source": "a", "text": text}) + "\n" for n, text in enumerate(texts))

start = time.process_time()
by_ngram = {"ngram_length": 13, "stride": 0, "overlap_threshold": 0.8}
deduper(
    {
        "documents": [str(documents)],
        "work_dir": {"input": str(out / "in"), "output": str(out / "out")},
        "dedupe": {"name": "copies", "paragraphs": {"attribute_name": "copies", "by_ngram": by_ngram}},
        "bloom_filter": {
            "file": str(out / "bloom"),
            "read_only": False,
            "size_in_bytes": 0,
            "estimated_doc_count": sum(map(len, texts)) // 5,  # it holds n-grams
            "desired_false_positive_rate": 0.0001,
        },
        "processes": 1,
    }
)
seconds = {"dedup": time.process_time() - start}

tokenizer = Tokenizer.from_file(str(vocabulary), eos_token_id=50256, pad_token_id=50256)
start = time.process_time()
for text in texts:
    tokenizer.encode(text, add_special_tokens=True)
print(json.dumps({"stages": seconds | {"tokenize": time.process_time() - start}}))
