"""FATE's own client, unmodified, pointed at a site. `bin/fate-client` installs it."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.sites import need

ENVIRONMENT = Path(__file__).resolve().parents[2] / ".fate-client" / "venv"


class FateClient:
    """Works in `folder`, with its own copy of the client's packages, because `init` writes its settings inside them."""

    def __init__(self, folder, forker):
        self.folder, self._forker = folder, forker
        for package in ("flow_client", "flow_sdk", "pipeline"):
            shutil.copytree(ENVIRONMENT / "lib/python3.8/site-packages" / package, folder / "packages" / package)

    def init(self, url, app_key=None, secret_key=None):
        address = urlsplit(url)
        options = ["--ip", address.hostname, "--port", address.port]
        options += ["--app-key", app_key, "--secret-key", secret_key] if app_key else []
        self.flow("init", "--reset")
        self.flow("init", *options)
        self.run(ENVIRONMENT / "bin/pipeline", "init", *options)

    def run(self, script, *arguments):
        """What a Python script prints."""
        order = {
            "folder": str(self.folder),
            "packages": str(self.folder / "packages"),
            "command": [str(word) for word in (script, *arguments)],
        }
        print(json.dumps(order), file=self._forker.stdin, flush=True)
        status = int(self._forker.stdout.readline())
        printed = (self.folder / "stdout").read_text()
        assert status == 0, printed + (self.folder / "stderr").read_text()
        return printed

    def reply(self, command, *arguments):
        """What `flow` prints, whatever its retcode. A dict among the arguments is given as a JSON file."""
        words = [self._file(index, word) if isinstance(word, dict) else word for index, word in enumerate(arguments)]
        printed = self.run(ENVIRONMENT / "bin/flow", *command.split(), *words)
        assert "{" in printed, printed
        return json.JSONDecoder().raw_decode(printed, printed.index("{"))[0]

    def flow(self, command, *arguments):
        """The reply of a command that must succeed."""
        reply = self.reply(command, *arguments)
        assert reply["retcode"] == 0, reply
        return reply

    def _file(self, index, content):
        path = self.folder / f"argument-{index}.json"
        path.write_text(json.dumps(content))
        return path


@contextmanager
def fate_client(folder, url, app_key=None, secret_key=None):
    need((ENVIRONMENT / ".installed").exists(), "FATE's client, which bin/fate-client installs")
    command = [ENVIRONMENT / "bin/python", Path(__file__).with_name("forking.py")]
    variables = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables) as forker:
        client = FateClient(Path(folder), forker)
        client.init(url, app_key, secret_key)
        yield client
