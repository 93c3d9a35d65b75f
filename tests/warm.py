"""Run the `fedflow` command in a fork of a process that has already imported the server.

Importing is over half of the cost of starting a site, and the tests start more than a hundred. What `ps` shows of such
a process, its command line and environment, is that of the process it was forked from.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["fedflow.cli", "fedflow.server.supervisor"])


class WarmProcess:
    """As much of Popen as the tests use. Both its outputs go to the end of `log`."""

    def __init__(self, words, variables, log):
        self._process = _CONTEXT.Process(target=_run, args=(words, variables, log), daemon=True)
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("fedflow", timeout)
        return self.returncode


def _run(words, variables, log):
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = ["fedflow", *words]
    runpy.run_module("fedflow", run_name="__main__")
