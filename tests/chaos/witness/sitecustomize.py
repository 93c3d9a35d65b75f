"""Loaded by every process of a chaos site. Each task locks a file for life, so no overlap is too brief to be seen."""

import fcntl
import os
import sys

if "fedflow.executors.fork_server" in sys.orig_argv:
    from fedflow.executors import task

    def run(assignment, *rest, run=task.run):
        job_id, component, (role, party), attempt = assignment.key
        path = f"{os.environ['FEDFLOW_MODULE_WITNESS']}/{job_id}.{component}.{role}.{party}"
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.write(file, f"{attempt}\n".encode())
        except BlockingIOError:
            os.write(file, b"overlap\n")
        return run(assignment, *rest)

    task.run = run
