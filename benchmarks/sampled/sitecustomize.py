"""With this folder on PYTHONPATH, every process that the fork server starts records where its CPU time goes.

After each 10 ms of CPU it appends a line to the file FEDFLOW_MODULE_SAMPLES: the seconds since its last line, and the
innermost function of fedflow that is running, or `keeper` in an attempt's keeper. Lines are written at once, because a
task kills its workers.
"""

import os
import signal
import sys
import time
from pathlib import Path

PERIOD = 0.01


def start():
    last = time.process_time()

    def sample(_, frame):
        nonlocal last
        while frame and not frame.f_globals.get("__name__", "").startswith("fedflow."):
            frame = frame.f_back
        place = f"{frame.f_globals['__name__']}:{frame.f_code.co_qualname}" if frame else "other"
        place = "keeper" if os.getsid(0) == os.getpid() else place
        spent, last = (now := time.process_time()) - last, now
        with Path(os.environ["FEDFLOW_MODULE_SAMPLES"]).open("ab", buffering=0) as file:
            file.write(f"{spent:.6f} {place}\n".encode())

    signal.signal(signal.SIGPROF, sample)
    signal.setitimer(signal.ITIMER_PROF, PERIOD, PERIOD)


if "fedflow.executors.fork_server" in sys.orig_argv:
    os.register_at_fork(after_in_child=start)
