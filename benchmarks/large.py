"""Pass large messages and intersect large tables on real paired sites, and print peak memory and times. Needs Linux.

A task's and a site process's peaks are the kernel's own record of their resident size. A whole server's is the
proportional set size of all its processes but the tasks, sampled five times a second.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import upload
from fedflow.rest import Rest
from tests.large.sites import bulky_job, peak_megabytes, three_sites
from tests.sites import ENDED, probe_job

SERVER_MB, TASK_MB = 300, 1000
ROUNDS = 1000


def run(sites, conf, dsl):
    """The job's id, the site processes' CPU seconds together, and each whole server's peak."""
    carriers = [site.site_process() for site in sites]
    # Taken while the sites are idle: a task's process is not known as one until it has written its record.
    servers = [site.own_processes() for site in sites]
    peaks, cpu = np.zeros(len(sites)), upload.cpu_seconds(carriers)
    job_id = sites[0].submit(conf, dsl)
    while (job := sites[0].job(job_id))["state"] not in ENDED:
        peaks = np.maximum(peaks, [upload.megabytes(processes)[0] for processes in servers])
        time.sleep(0.2)
    if job["state"] != "success":
        sys.exit(f"a job ended {job['state']}: {job['cause']}")
    cpu = upload.cpu_seconds(carriers) - cpu
    for site in sites:
        site.wait_until_idle()
    return job_id, cpu, peaks


def summary(site, job_id, component):
    return site.get(f"/jobs/{job_id}/tasks/{component}")["summary"]


def task_cost(site, job_id, component):
    """Peak megabytes, and CPU seconds."""
    attempt = site.attempts(job_id, component)[-1]
    return attempt["peak_memory_mb"] * 2**20 / 1e6, attempt["cpu_seconds"]


def listed(figures):
    return ", ".join(f"{figure:.0f}" for figure in figures)


def round_trips(sites):
    for rounds, size in ((ROUNDS, 100), (10, 40_000_000)):
        job_id, cpu, _ = run(sites[:2], *probe_job(rounds=rounds, bytes=size))
        median = summary(sites[0], job_id, "probe_0")["median_round_ms"]
        print(f"{size:,} bytes there and back: median {median:.1f} ms; site processes' CPU {cpu / rounds * 1e3:.1f} ms")


def message(sites, megabytes, relayed):
    sites = sites if relayed else sites[:2]
    job_id, cpu, servers = run(sites, *bulky_job(megabytes, relayed))
    carriers = [peak_megabytes(site.site_process()) for site in sites]
    tasks = [task_cost(site, job_id, "bulky")[0] for site in sites]
    met = max(*carriers, *servers) < SERVER_MB
    print(
        f"{megabytes} MB {'relayed between two hosts' if relayed else 'from host to guest'}: "
        f"{summary(sites[1], job_id, 'bulky')['seconds']:.1f} s, {cpu:.1f} s of the site processes' CPU; "
        f"peak MB of site processes {listed(carriers)}, whole servers {listed(servers)}, tasks {listed(tasks)}; "
        f"target {'met' if met else 'MISSED'}"
    )
    return met


def intersection_job():
    modules, components, earlier = ("Reader", "DataTransform", "FeatureScale", "Intersection"), {}, None
    for module in modules:
        source = {"input": {"data": {"data": [f"{earlier}.data"]}}} if earlier else {}
        components[earlier := module.lower()] = {"module": module, "output": {"data": ["data"]}, **source}
    conf, _ = probe_job()
    conf["component_parameters"] = {
        "common": {
            "reader": {"table": {"namespace": "benchmark", "name": "rows"}},
            "datatransform": {"with_label": True, "missing_fill": True, "missing_fill_method": "mean"},
            "featurescale": {"method": "standard_scale"},
        }
    }
    return conf, {"components": components}


def intersection(sites, path, rows, features):
    """Both sides have the same ids, which gives the largest output."""
    upload.write(path, rows, features)
    for site in sites:
        with Rest(site.home) as rest, path.open("rb") as file:
            rest.upload("tables", "benchmark", "rows", file=file)
        site.grant_to_peers("benchmark.rows")
    conf, dsl = intersection_job()
    started = time.perf_counter()
    job_id, met = sites[0].submit(conf, dsl), True
    if (job := sites[0].wait(job_id, timeout=24 * 3600))["state"] != "success":
        sys.exit(f"a job ended {job['state']}: {job['cause']}")
    assert summary(sites[0], job_id, "intersection")["intersect_num"] == rows
    print(f"{rows:,} rows of {features + 2} columns a side: {time.perf_counter() - started:.0f} s")
    for name, component in dsl["components"].items():
        peaks, seconds = zip(*(task_cost(site, job_id, name) for site in sites), strict=True)
        met &= (fits := max(peaks) < TASK_MB)
        costs = f"peak MB {listed(peaks)}; CPU seconds {seconds[0]:.1f}, {seconds[1]:.1f}"
        print(f"  {component['module']}: {costs}; target {'met' if fits else 'MISSED'}")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=400, help="Of the large message; 0 leaves messages out.")
    parser.add_argument("--rows", type=int, default=1_000_000, help="Of each table; 0 leaves tables out.")
    parser.add_argument("--features", type=int, default=20, help="Columns besides the id and the label.")
    arguments, met = parser.parse_args(), []
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder, three_sites(Path(folder)) as sites:
        print("Figures are listed by site, the guest's first.")
        if arguments.megabytes:
            met += [message(sites, arguments.megabytes, relayed) for relayed in (False, True)]
            round_trips(sites)
        if arguments.rows:
            met.append(intersection(sites[:2], Path(folder, "rows.csv"), arguments.rows, arguments.features))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
