# /// script
# requires-python = "==3.11.*"
# dependencies = ["datatrove[io,processing]==0.10.1", "spacy"]
# ///
"""Matches JSON Lines documents against a JSON list of texts with datatrove's 13-gram filter. Prints the CPU time."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from datatrove.data import Document
from datatrove.pipeline.decont import NGramsDecontConfig, NGramsDecontFilter, NGramsDecontIndexer

config = NGramsDecontConfig(n_grams=13)
examples = json.loads(Path(sys.argv[1]).read_text())
documents = [Document(json.loads(line)["text"], "id") for line in Path(sys.argv[2]).read_bytes().splitlines()]

with tempfile.TemporaryDirectory() as folder:
    matcher = NGramsDecontFilter(folder, config)
    matcher.tokenizer.word_tokenize("loads spaCy, which is not the matching's cost")
    start = time.process_time()
    # The indexer itself needs lighteval, to fetch benchmarks. Its hashing needs only what the filter has too.
    hashes = {value for text in examples for value in NGramsDecontIndexer.compute_hashes(matcher, text)}
    np.array(list(hashes), config.hash_config.np_descr).tofile(f"{folder}/all.index.hashes")
    matcher.load_index_hashes()
    indexed = time.process_time()
    flagged = sum(matcher.filter(document) is not True for document in documents)
    print(
        json.dumps({"index_cpu_s": indexed - start, "match_cpu_s": time.process_time() - indexed, "flagged": flagged})
    )
