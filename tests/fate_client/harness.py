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
_POST = """
import json, sys
from pipeline.utils.invoker.job_submitter import JobInvoker
reply = JobInvoker().client.post(sys.argv[1], json=json.loads(sys.argv[2]))
print(json.dumps({"reply": reply.json(), "headers": dict(reply.request.headers)}))
"""


class FateClient:
    def __init__(self, folder, forker):
        self.folder, self._forker = folder, forker

    def run(self, script, *arguments):
        """What a Python script prints."""
        print(json.dumps([str(word) for word in (script, *arguments)]), file=self._forker.stdin, flush=True)
        status = int(self._forker.stdout.readline())
        printed = (self.folder / "stdout").read_text()
        assert status == 0, printed + (self.folder / "stderr").read_text()
        return printed

    def printed(self, command, *arguments):
        """What `flow` prints. A dict among the arguments is given as a JSON file."""
        words = [self._file(index, word) if isinstance(word, dict) else word for index, word in enumerate(arguments)]
        return self.run(ENVIRONMENT / "bin/flow", *command.split(), *words)

    def reply(self, command, *arguments):
        """The reply that `flow` prints, whatever its retcode."""
        printed = self.printed(command, *arguments)
        assert "{" in printed, printed
        return json.JSONDecoder().raw_decode(printed, printed.index("{"))[0]

    def flow(self, command, *arguments):
        """The reply of a command that must succeed."""
        reply = self.reply(command, *arguments)
        assert reply["retcode"] == 0, reply
        return reply

    def post(self, route, body):
        """Ask through the SDK. Gives the `reply`, and the `headers` that were sent."""
        (self.folder / "post.py").write_text(_POST)
        return json.loads(self.run("post.py", route, json.dumps(body)).splitlines()[-1])

    def _file(self, index, content):
        path = self.folder / f"argument-{index}.json"
        path.write_text(json.dumps(content))
        return path


@contextmanager
def fate_client(folder, url, app_key=None, secret_key=None):
    """It works in `folder`, with its own copy of the client's packages, because `init` writes inside them."""
    need((ENVIRONMENT / ".installed").exists(), "FATE's client, which bin/fate-client installs")
    for package in ("flow_client", "flow_sdk", "pipeline"):
        shutil.copytree(ENVIRONMENT / "lib/python3.8/site-packages" / package, folder / "packages" / package)
    options = ["--ip", urlsplit(url).hostname, "--port", str(urlsplit(url).port)]
    options += ["--app-key", app_key, "--secret-key", secret_key] if app_key else []
    variables = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "PYTHONPATH": str(folder / "packages")}
    python, process = ENVIRONMENT / "bin/python", {"cwd": folder, "env": variables, "text": True}
    # Before the import, at which `pipeline` reads its settings. `flow` reads its own at each command.
    subprocess.check_output([python, ENVIRONMENT / "bin/pipeline", "init", *options], **process)
    command = [python, Path(__file__).with_name("forking.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **process) as forker:
        client = FateClient(folder, forker)
        client.flow("init", *options)
        yield client
