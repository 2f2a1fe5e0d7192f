# /// script
# requires-python = "==3.11.*"
# dependencies = ["datatrove[io,processing]==0.10.1", "spacy"]
# ///
"""Applies datatrove's FineWeb heuristics to a JSON list of texts. Prints their CPU time and each text's fate."""

import json
import sys
import time
from pathlib import Path

from datatrove.data import Document
from datatrove.pipeline import filters

STEPS = [
    filters.GopherRepetitionFilter(),
    filters.GopherQualityFilter(),
    filters.C4QualityFilter(filter_no_terminal_punct=False),
    filters.FineWebQualityFilter(),
]


def reason(text):
    document = Document(text, "id")
    verdicts = (step.filter(document) for step in STEPS)
    return next((verdict[1] for verdict in verdicts if verdict is not True), None)


texts = json.loads(Path(sys.argv[1]).read_text())
reason(texts[0])  # loads spaCy, which is not the filters' cost
start = time.process_time()
reasons = [reason(text) for text in texts]
print(json.dumps({"cpu_s": time.process_time() - start, "reasons": reasons}))
