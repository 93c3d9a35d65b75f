"""Run FATE's example jobs by the suite's own driver, and count those that pass, are refused and fail.

Each driver has a standalone site of its own, because a driver replaces the tables that it uploads.
"""

import argparse
import fnmatch
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from tests.sites import SHARED, standalone

OUTCOMES = ("ok", "REFUSED", "FAILED")


def batches(suite, patterns):
    """The chosen cases by group, the largest first. A predict case goes after the one that trains its model."""
    groups = {}
    for path in sorted(suite.glob("cases/*/*.json"), key=lambda path: ("after" in json.loads(path.read_text()), path)):
        name = f"{path.parent.name}/{path.stem}"
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            groups.setdefault(path.parent.name, []).append(name)
    return sorted(groups.values(), key=len, reverse=True)


def drive(folder, waiting, options):
    """Run batches until none is left. Gives the driver's line for each case."""
    lines = []
    with standalone(folder) as site, suppress(Empty):
        command = [sys.executable, options.suite / "run.py", "--url", site.url, "--timeout", str(options.timeout)]
        while names := waiting.get_nowait():
            with subprocess.Popen([*command, *names], stdout=subprocess.PIPE, text=True) as driver:
                for line in driver.stdout:
                    if line.startswith(OUTCOMES):
                        print(line, end="", flush=True)
                        lines.append(line.rstrip())
    return lines


def report(names, lines):
    """Print the counts, and say whether no case failed. A case that its driver never reported has failed."""
    reported = {line.split()[1].rstrip(":") for line in lines}
    lines = [*lines, *(f"FAILED  {name}: the driver ended without a result" for name in names if name not in reported)]
    ok, refused, failed = (sorted(line for line in lines if line.startswith(outcome)) for outcome in OUTCOMES)
    print("", *refused, *failed, sep="\n")
    print(f"{len(names)} cases: {len(ok)} ok, {len(refused)} refused, {len(failed)} failed")
    return not failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="cases to run, such as 'intersect/*'")
    parser.add_argument("--suite", type=Path, default=SHARED / "fate-suite", help="the folder with run.py")
    parser.add_argument("--drivers", type=int, default=2, help="how many run side by side")
    parser.add_argument("--timeout", type=float, default=300, help="seconds allowed for one job")
    parser.add_argument("--keep", type=Path, help="a new folder for the sites' homes, to read their logs afterwards")
    options = parser.parse_args()
    if not (chosen := batches(options.suite, options.patterns)):
        parser.error(f"no case in {options.suite} matches")
    waiting = SimpleQueue()
    for batch in chosen:
        waiting.put(batch)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.drivers) as pool:
        folders = [(options.keep or Path(scratch)) / str(at) for at in range(min(options.drivers, len(chosen)))]
        lines = [line for part in pool.map(lambda folder: drive(folder, waiting, options), folders) for line in part]
    return 0 if report([name for batch in chosen for name in batch], lines) else 1


if __name__ == "__main__":
    sys.exit(main())
