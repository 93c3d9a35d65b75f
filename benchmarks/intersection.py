"""Intersect large tables on two paired sites, and compare the time with that of the curve operations alone.

The job is a Reader and an Intersection, timed from the submit request until both sites show success. Both sides have
the same ids, which gives the largest output, and each has half of this machine's cores.

The curve operations are one hash to the curve for each id of each side, and two X25519 multiplications. Their floor is
timed on a sample, with one process on each core, before the job and after it, and scaled to the job's size. The
multiplications are bare calls of libsodium.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from nacl.bindings import crypto_scalarmult

from benchmarks import upload
from benchmarks.large import TASK_MB, listed, summary, task_cost
from fedflow.crypto import curve
from fedflow.rest import Rest
from tests.sites import paired, probe_job

MOST_RATIO = 1.3
CORES = os.cpu_count()
WARM_UP_ROWS = 100  # a site imports a module at its first task


def time_operations(count):
    """The seconds of one hash and of one multiplication, in this process."""
    ids, secret = [f"c{row}" for row in range(count)], curve.new_secret()
    started = time.perf_counter()
    points = curve.hash_to_points(ids)
    hashing = time.perf_counter() - started
    points = [point.tobytes() for point in points]
    started = time.perf_counter()
    for point in points:
        crypto_scalarmult(secret, point)
    return hashing / count, (time.perf_counter() - started) / count


def time_on_all_cores(sample):
    with ProcessPoolExecutor(CORES) as pool:
        return list(pool.map(time_operations, [sample] * CORES))


def store(sites, path, rows):
    upload.write(path, rows, features=1)
    for site in sites:
        with Rest(site.home) as rest, path.open("rb") as file:
            rest.upload("tables", "benchmark", path.stem, file=file)
        site.grant_to_peers(f"benchmark.{path.stem}")
    return {"namespace": "benchmark", "name": path.stem}


def intersect(sites, table, rows, cores):
    """The job's id and seconds."""
    conf, _ = probe_job(job={"task_cores": cores})
    conf["component_parameters"] = {"common": {"reader": {"table": table}}}
    output = {"output": {"data": ["data"]}}
    components = {
        "reader": {"module": "Reader", **output},
        "intersection": {"module": "Intersection", "input": {"data": {"data": ["reader.data"]}}, **output},
    }
    started = time.perf_counter()
    job_id = sites[0].submit(conf, {"components": components})
    for site in sites:
        if (job := site.wait(job_id, timeout=24 * 3600, pause=0.2))["state"] != "success":
            sys.exit(f"a job ended {job['state']}: {job['cause']}")
    seconds = time.perf_counter() - started
    assert all(summary(site, job_id, "intersection")["intersect_num"] == rows for site in sites)
    return job_id, seconds


def measure(sites, table, rows, options):
    samples = time_on_all_cores(options.sample)
    job_id, seconds = intersect(sites, table, rows, options.task_cores)
    samples += time_on_all_cores(options.sample)
    one_hash, one_multiplication = map(statistics.fmean, zip(*samples, strict=True))
    hashing, multiplying = 2 * rows * one_hash / CORES, 4 * rows * one_multiplication / CORES
    ratio = seconds / (hashing + multiplying)
    peaks, cpu = zip(*(task_cost(site, job_id, "intersection") for site in sites), strict=True)
    met = ratio <= MOST_RATIO and max(peaks) < TASK_MB
    print(
        f"{rows:,} ids a side: {seconds:.1f} s; tasks' CPU {cpu[0]:.1f} and {cpu[1]:.1f} s; peak MB {listed(peaks)}\n"
        f"  floor on {CORES} cores: {multiplying:.1f} s for {4 * rows:,} multiplications of "
        f"{one_multiplication * 1e6:.1f} µs, and {hashing:.1f} s for {2 * rows:,} hashes of {one_hash * 1e6:.1f} µs\n"
        f"  {ratio:.2f} times the floor, and {seconds / multiplying:.2f} times the multiplications alone; "
        f"target of {MOST_RATIO} times the floor and {TASK_MB} MB {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000], help="Ids a side.")
    parser.add_argument("--sample", type=int, default=25_000, help="Operations of each kind that each core times.")
    parser.add_argument("--task-cores", type=int, default=-(-CORES // 2), help="Of each side.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, paired(Path(folder)) as sites:
        intersect(sites, store(sites, Path(folder, "few.csv"), WARM_UP_ROWS), WARM_UP_ROWS, options.task_cores)
        met = [
            measure(sites, store(sites, Path(folder, f"ids_{at}.csv"), rows), rows, options)
            for at, rows in enumerate(options.rows)
        ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
