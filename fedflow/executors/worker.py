"""What an engine runs for an attempt: `python -m fedflow.executors.worker HOME FOLDER`.

It starts the same keeper as a local attempt has, passes the site's and the engine's stops on to it, and leaves no
process behind, whichever of the two dies first.
"""

import os
import signal
import socket
import sys
import time
from pathlib import Path

from fedflow.executors.environment import ONE_THREAD

os.environ.update(ONE_THREAD)  # before the libraries that read them are imported

from fedflow.executors import keeper, record, ticket
from fedflow.logs import start_logging
from fedflow.plugins.discovery import discover
from fedflow.runtime.arrow import spare_pandas
from fedflow.runtime.assignment import Assignment

_LOOK_SECONDS = 0.2
_STOPS = (signal.SIGTERM, record.FORCE)


def main(folder: Path) -> None:
    if (folder / record.NAME).exists():
        return  # it was called off, or this is a second copy
    try:
        assignment = Assignment.model_validate_json((folder / ticket.ASSIGNMENT).read_bytes())
        given = ticket.read(folder)
    except OSError as error:
        sys.exit(f"{socket.gethostname()} cannot read {error.filename}: {error.strerror}")
    os.environ.update(given.variables)
    start_logging()
    spare_pandas()
    module = discover(given.plugin_folder).modules.get(assignment.module)
    keeper.adopt_orphans()
    worker = os.getpid()

    def keep() -> None:
        keeper.signal_at_parents_death(record.FORCE)
        if os.getppid() == worker:
            keeper.keep(assignment, module, given.site)

    if (pid := os.fork()) == 0:
        keeper.in_child(keep)
    status = _watch(pid, folder)
    keeper.kill_descendants()
    sys.exit(0 if status == 0 else f"the attempt's keeper ended with status {status}")


def _watch(pid: int, folder: Path) -> int:
    parent = os.getppid()
    for number in _STOPS:
        signal.signal(number, lambda caught, _: os.kill(pid, caught))
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if (folder / ticket.KILL).exists() or os.getppid() != parent:
            os.kill(pid, record.FORCE)
        elif (folder / ticket.STOP).exists():
            os.kill(pid, signal.SIGTERM)
        time.sleep(_LOOK_SECONDS)
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)
    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
