# /// script
# requires-python = "==3.11.*"
# dependencies = ["mwparserfromhell==0.7.2"]
# ///
"""Strips the markup from a JSON list of wikitexts. Prints the CPU time and the texts."""

import json
import sys
import time
from pathlib import Path

import mwparserfromhell

pages = json.loads(Path(sys.argv[1]).read_bytes())
start = time.process_time()
texts = [mwparserfromhell.parse(page).strip_code() for page in pages]
print(json.dumps({"cpu_s": time.process_time() - start, "texts": texts}))
