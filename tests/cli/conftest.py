import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Shell:
    """Runs the real command, as a user whose home folder is temporary."""

    folder: object
    variables: dict

    @classmethod
    def at(cls, folder):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("FEDFLOW_")}
        return cls(folder, inherited).having(HOME=folder)

    def having(self, **variables):
        return Shell(self.folder, {**self.variables, **{name: str(value) for name, value in variables.items()}})

    def start(self, *words, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "fedflow", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=self.variables, text=True, **{**pipes, **options})

    def run(self, *words, code=0, stdin=""):
        with self.start(*words) as process:
            out, err = process.communicate(stdin)
        assert process.returncode == code, out + err
        assert "Traceback" not in err
        return subprocess.CompletedProcess(words, code, out, err)

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def error(self, *words, code=2):
        return self.json(*words, code=code)["error"]


@pytest.fixture
def shell(tmp_path):
    return Shell.at(tmp_path)
