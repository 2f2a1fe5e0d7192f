"""Runs a command and prints its cost and its output as JSON. Linux only.

It is a process of its own because a child inherits the peak memory of its parent.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36  # orphans become our children, so that their CPU time counts too

ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
start = time.monotonic()
output = subprocess.check_output(sys.argv[1:], text=True)
wall = time.monotonic() - start
with suppress(ChildProcessError):
    while True:
        os.wait()
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss >> 10, output]))
