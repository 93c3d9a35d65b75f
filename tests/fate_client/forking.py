"""Runs under the client's Python 3.8: imports the client once, and forks for each command that a line asks for."""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
from contextlib import redirect_stdout

with redirect_stdout(None):  # it remarks that torch is missing
    importlib.import_module("flow_client.flow")
gc.freeze()

for line in sys.stdin:
    if (child := os.fork()) == 0:
        signal.alarm(300)
        for number, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
        sys.argv = json.loads(line)
        runpy.run_path(sys.argv[0], run_name="__main__")
        break
    print(os.waitpid(child, 0)[1], flush=True)
