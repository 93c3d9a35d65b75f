"""Run the `fedflow` command on a home."""

import json
import os
import subprocess
import sys


def fedflow(home, *words, code=0, stdin="", before=()):
    """What it prints on standard output. `before` is a command to run it under."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("FEDFLOW_")}
    command = [*before, sys.executable, "-m", "fedflow", *map(str, words), "--home", str(home.root)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=variables, timeout=120, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def fedflow_json(home, *words, **options):
    return json.loads(fedflow(home, *words, "--json", **options))
