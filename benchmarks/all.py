"""Runs every benchmark, or those that the arguments name, and prints their figures as one JSON object."""

import json
import subprocess
import sys
from pathlib import Path

from harness import report

scripts = sorted(path for path in Path(__file__).parent.glob("*.py") if path.stem not in ("all", "harness", "measure"))
chosen = [script for script in scripts if script.stem in sys.argv[1:] or len(sys.argv) == 1]
report({script.stem: json.loads(subprocess.check_output([sys.executable, script])) for script in chosen})
