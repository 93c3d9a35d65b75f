"""Runs under the client's Python 3.8: imports its libraries once, and forks for each script that a line asks for."""

import importlib
import json
import os
import runpy
import signal
import sys

for library in ("click", "loguru", "requests_toolbelt", "ruamel.yaml", "tarfile"):
    importlib.import_module(library)

for line in sys.stdin:
    if (child := os.fork()) == 0:
        order = json.loads(line)
        signal.alarm(180)
        os.chdir(order["folder"])
        for number, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
        sys.path[0], sys.argv = order["packages"], order["command"]
        runpy.run_path(sys.argv[0], run_name="__main__")
        break
    print(os.waitpid(child, 0)[1], flush=True)
