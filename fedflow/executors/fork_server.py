"""A warm, single-threaded process that forks a keeper for each assignment that it reads on standard input.

It has imported every module's code, so an attempt starts in milliseconds. It holds no key, random generator or
connection, and it ends when the site process does.
"""

import gc
import io
import os
import signal
import sys
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from fedflow.components import catalog
from fedflow.executors import keeper
from fedflow.logs import start_logging
from fedflow.runtime.arrow import spare_pandas
from fedflow.runtime.assignment import Assignment
from fedflow.runtime.context import load_function
from fedflow.spec import results


def main() -> None:
    start_logging()  # a keeper points standard error at its attempt's log
    _warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # keepers report through their records
    os.write(sys.stdout.fileno(), b"ready\n")
    for line in sys.stdin.buffer:
        assignment = Assignment.model_validate_json(line)
        if os.fork() == 0:
            keeper.in_child(partial(keeper.keep, assignment))


def _warm_up() -> None:
    """Do once what every task would otherwise do at its start."""
    spare_pandas()
    for module in catalog.installed().values():
        module.parameters.model_rebuild()
        for reference in module.roles.values():
            load_function(reference)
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
    gc.collect()
    gc.freeze()  # or each child's collector would touch, and so copy, every page


if __name__ == "__main__":
    main()
