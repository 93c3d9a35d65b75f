"""Measure the memory and processor time of sites that now do nothing, and time `fedflow --help`.

Each has run the HeteroLR example, so it keeps those modules imported. The paired site shares its libraries' pages with
its peer on the same machine, which lowers its figure.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.jobs import timed
from fedflow import bundled
from tests.sites import paired, standalone

MEGABYTES, PERCENT, HELP_MS = 250, 1.0, 150
SETTLING_SECONDS = 5  # for the job's ledger to be closed


def cpu_seconds(processes):
    """Of their live threads. psutil counts in steps of 10 ms, which is a second of an idle site."""
    files = (file for process in processes for file in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def run_example(guest, *hosts):
    example = guest.call("POST", "/examples/hetero_lr/tables")
    for host in hosts:
        host.upload("example.shop", (bundled.folder("conf") / "examples/example.shop.csv").read_text())
    timed(guest, example["conf"], example["dsl"])


def at_rest(name, site, seconds):
    time.sleep(SETTLING_SECONDS)
    processes = site.own_processes()
    used, started = cpu_seconds(processes), time.monotonic()
    time.sleep(seconds)
    percent = 100 * (cpu_seconds(processes) - used) / (time.monotonic() - started)
    megabytes = sum(process.memory_full_info().pss for process in processes) / 1e6
    met = megabytes < MEGABYTES and percent < PERCENT
    figures = f"{megabytes:.0f} MB and {percent:.2f}% of a core in {len(processes)} processes"
    print(f"{name}: {figures}; target {MEGABYTES} MB and {PERCENT:g}% {'met' if met else 'MISSED'}", flush=True)
    return met


def start_times(command, runs, folder):
    """In milliseconds, with the bytecode cached as after an install."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    times = []
    for _ in range(runs + 1):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=variables)
        times.append((time.perf_counter() - started) * 1000)
    return times[1:]


def help_time(runs, folder):
    times = start_times([Path(sys.executable).with_name("fedflow"), "--help"], runs, folder)
    bare = statistics.median(start_times([sys.executable, "-c", ""], runs, folder))
    met = (median := statistics.median(times)) < HELP_MS
    figures = f"median {median:.0f} ms ({min(times):.0f} to {max(times):.0f}, {runs} runs; Python {bare:.0f} ms)"
    print(f"fedflow --help: {figures}; target {HELP_MS} ms {'met' if met else 'MISSED'}", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="for which each site is watched")
    parser.add_argument("--runs", type=int, default=15, help="of `fedflow --help`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        met = help_time(options.runs, folder)
        with standalone(Path(folder)) as site:
            run_example(site)
            met &= at_rest("a standalone site", site, options.seconds)
        with paired(Path(folder)) as (guest, host):
            run_example(guest, host)
            met &= at_rest("a paired site", guest, options.seconds)
    sys.exit(not met)


if __name__ == "__main__":
    main()
