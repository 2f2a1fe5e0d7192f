# /// script
# requires-python = "==3.11.*"
# dependencies = ["dolma==1.2.1"]
# ///
"""Applies Dolma's Gopher and C4 taggers to a JSON list of texts, and prints their CPU time."""

import json
import sys
import time
from pathlib import Path
from unittest import mock

with mock.patch("nltk.download"):  # importing Dolma fetches a sentence model that these taggers do not use
    from dolma.core.data_types import Document
    from dolma.taggers.c4 import FasterC4Tagger
    from dolma.taggers.gopher import GopherTagger

taggers = [GopherTagger(), FasterC4Tagger()]
texts = json.loads(Path(sys.argv[1]).read_text())
start = time.process_time()
for text in texts:
    for tagger in taggers:
        tagger.predict(Document(source="pages", version="0", id="id", text=text))
print(json.dumps({"cpu_s": time.process_time() - start}))
