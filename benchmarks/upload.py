"""Upload 1 million and 10 million rows of CSV to a real site, and print the time and the server's peak memory.

Memory is summed over all of the server's processes, 20 times a second. On Linux it is the proportional set size,
which counts a shared page once; the resident sizes, which count it in every process, are printed beside it.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedflow.rest import Rest
from tests.sites import standalone

MOST_MB = 500
MOST_SLOWDOWN = 1.5  # in CPU time for each row, from the first file to any later one
STEP = 100_000


def write(path, rows, features):
    random = np.random.default_rng(0)
    numbers = {"y": random.integers(0, 2, STEP)} | {
        f"x{at}": random.normal(size=STEP).round(6) for at in range(features)
    }
    with path.open("wb") as file:
        file.write(f"id,{','.join(numbers)}\n".encode())
        for start in range(0, rows, STEP):
            ids = pc.binary_join_element_wise("c", pa.array(np.arange(start, start + STEP)).cast(pa.string()), "")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(pa.table({"id": ids, **numbers}).slice(0, rows - start), file, options)


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def megabytes(processes):
    sizes = [process.memory_full_info() if sys.platform == "linux" else process.memory_info() for process in processes]
    return np.array([sum(getattr(size, "pss", size.rss) for size in sizes), sum(size.rss for size in sizes)]) / 1e6


def measure(site, path):
    processes = site.own_processes()
    idle = peak = megabytes(processes)
    cpu, started = cpu_seconds(processes), time.perf_counter()
    with Rest(site.home) as rest, path.open("rb") as file, ThreadPoolExecutor(1) as pool:
        reply = pool.submit(rest.upload, "tables", "benchmark", "rows", file=file, drop=True)
        while wait([reply], 0.05).not_done:
            peak = np.maximum(peak, megabytes(processes))
    return reply.result()["rows"], time.perf_counter() - started, cpu_seconds(processes) - cpu, idle, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--features", type=int, default=5, help="Columns besides the id and the label.")
    arguments, first, missed = parser.parse_args(), None, False
    for rows in arguments.rows:
        with tempfile.TemporaryDirectory() as folder, standalone(Path(folder)) as site:
            write(path := Path(folder, "rows.csv"), rows, arguments.features)
            site.site_process()  # waits for the last process to start
            stored, seconds, cpu, idle, peak = measure(site, path)
            assert stored == rows
            first = first or cpu / rows
            met = peak[0] < MOST_MB and cpu / rows < first * MOST_SLOWDOWN
            missed |= not met
            print(
                f"{rows:,} rows of {arguments.features + 2} columns ({path.stat().st_size / 1e6:.0f} MB): "
                f"{seconds:.1f} s, {cpu:.1f} s of the server's CPU; memory from {idle[0]:.0f} to {peak[0]:.0f} MB "
                f"(resident sizes: {idle[1]:.0f} to {peak[1]:.0f} MB); targets {'met' if met else 'MISSED'}",
                flush=True,
            )
    sys.exit(missed)


if __name__ == "__main__":
    main()
