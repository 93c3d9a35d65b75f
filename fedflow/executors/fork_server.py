"""A warm, single-threaded process that forks a keeper for each assignment that it reads on standard input.

It imports a module's code for the first attempt that needs it, so later ones start in milliseconds, and a site pays
nothing for modules that it never runs. It holds no key, random generator or connection, and it ends when the site
process does.
"""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from functools import cache, partial

import pyarrow as pa
import pyarrow.parquet as pq

from fedflow.executors import keeper
from fedflow.logs import start_logging
from fedflow.plugins.discovery import discover
from fedflow.runtime.arrow import spare_pandas
from fedflow.runtime.assignment import Assignment
from fedflow.runtime.context import load_function
from fedflow.spec import results


def main() -> None:
    start_logging()  # a keeper points standard error at its attempt's log
    folder = sys.argv[2] or None
    _warm_up(folder)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers report through their records
    try:
        os.write(sys.stdout.fileno(), b"ready\n")
    except BrokenPipeError:  # the server was stopped as it started
        return
    for line in sys.stdin.buffer:
        assignment = Assignment.model_validate_json(line)
        _load(assignment.module, folder)
        if os.fork() == 0:
            keeper.in_child(partial(keeper.keep, assignment, discover(folder).modules.get(assignment.module)))


def _warm_up(plugin_folder: str | None) -> None:
    """Do once what every task would otherwise do at its start."""
    spare_pandas()
    discover(plugin_folder)
    for result in (
        results.Curve,
        results.Scores,
        results.Weights,
        results.ConfusionMatrix,
        results.Grid,
        results.Point,
    ):
        result.model_rebuild()
    pq.write_table(pa.table({"id": ["a"], "x": [0.0]}), io.BytesIO())
    gc.freeze()  # or each child's collector would touch, and so copy, every page


@cache
def _load(name: str, plugin_folder: str | None) -> None:
    """Only fedflow's own code: a plug-in's libraries may start threads, or be slow enough to hold up every task."""
    with suppress(Exception, SystemExit):  # the task meets the same fault, and reports it in its own log
        module = discover(plugin_folder).modules[name]
        module.parameters.model_rebuild()
        for reference in module.roles.values():
            if isinstance(reference, str) and reference.startswith("fedflow."):
                load_function(reference)
    gc.freeze()


if __name__ == "__main__":
    main()
