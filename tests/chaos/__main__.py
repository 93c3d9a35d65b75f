"""Run jobs on three real sites while faults hit them, and check that none is lost, stuck or wrong."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.run import run
from tests.databases import server_program


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--jobs", type=int, default=200, help="at least this many; more while faults remain")
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="chooses the jobs and the faults, but not their timing")
    options = parser.parse_args()
    if options.jobs < 1 or options.faults < 0:
        parser.error("--jobs must be at least 1, and --faults at least 0")
    if not server_program():
        parser.error("it needs a MariaDB or MySQL server program")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sites are stopped too
    folder, started = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    print(f"Faults are logged in {folder / 'faults.log'}", flush=True)
    report = run(folder, options.jobs, options.faults, options.seed)
    for title, counts in (("jobs", report.jobs), ("faults", report.faults)):
        print(f"{counts.total():5} {title}", *(f"{n:9} {name}" for name, n in sorted(counts.items())), sep="\n")
    for name, figure in {**report.figures, "seconds": round(time.monotonic() - started)}.items():
        print(f"{figure:5} {name}")
    if report.problems:
        sys.exit("\n".join([*report.problems, f"Failed. The sites' homes and logs are in {folder}"]))
    shutil.rmtree(folder)
    print("Passed.")


if __name__ == "__main__":
    main()
