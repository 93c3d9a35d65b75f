"""What a vertical training costs as a real job on two paired sites: time, memory, bytes, CPU outside cryptography.

The job is a Reader, a DataTransform and the module, on uploaded tables.

Cryptography is the time in `fedflow/crypto/`: keys, encryption, arithmetic on ciphertexts, re-randomising and
decryption, with the interpreter's loops round them. Packing plaintexts and turning ciphertexts to and from bytes do not
count. It is sampled inside the tasks and their workers, by `sampled/sitecustomize.py`. All other CPU time of both
sites from submit to success is outside it: reading tables, encoding, forking, mailboxes, TLS, servers and keepers.
"""

import io
import os
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks.large import task_cost
from benchmarks.upload import cpu_seconds
from fedflow.rest import Rest
from tests.sites import Server, probe_job, running

GUEST_COLUMNS, HOST_COLUMNS = 30, 300
MOST_OUTSIDE = 0.25
_CRYPTOGRAPHY = re.compile(r"fedflow\.crypto\.(?!packing:)(?!.*(to_bytes|from_bytes))")


def draw_rows(rows, guest_columns=GUEST_COLUMNS, host_columns=HOST_COLUMNS):
    """The guest's columns, the host's, and the labels. Values use every bit, so that no product is cheap."""
    random = np.random.default_rng(0)
    x = random.normal(size=(guest_columns + host_columns, rows)).T
    y = (x[:, ::10].sum(axis=1) + random.normal(size=rows) > 0).astype(np.int64)
    return x[:, :guest_columns], x[:, guest_columns:], y


def upload_rows(sites, guest_x, host_x, y):
    ids = {"id": [f"c{row}" for row in range(len(y))]}
    for site, x, label in zip(sites, (guest_x, host_x), ({"y": y}, {}), strict=True):
        file = io.BytesIO()
        table = pa.table(ids | label | {f"x{at}": column for at, column in enumerate(x.T)})
        pyarrow.parquet.write_table(table, file, use_dictionary=False)
        file.seek(0)
        with Rest(site.home) as rest:
            rest.upload("tables", "benchmark", "rows", file=file)
        site.grant_to_peers("benchmark.rows")


def training_job(module, parameters, cores=1):
    """The conf and DSL. The module's component is called `train`."""
    conf, _ = probe_job(job={"task_cores": cores, "timeout": 24 * 3600})
    conf["component_parameters"] = {
        "common": {"reader": {"table": {"namespace": "benchmark", "name": "rows"}}, "train": parameters},
        "role": {"guest": {"0": {"transform": {"with_label": True}}}},
    }
    data = {"output": {"data": ["data"]}}
    return conf, {
        "components": {
            "reader": {"module": "Reader", **data},
            "transform": {"module": "DataTransform", "input": {"data": {"data": ["reader.data"]}}, **data},
            "train": {
                "module": module,
                "input": {"data": {"train_data": ["transform.data"]}},
                "output": {"data": ["data"], "model": ["model"]},
            },
        }
    }


def run_job(site, conf, dsl, pause=None):
    """The job's id, and the seconds from submit to success."""
    started = time.perf_counter()
    job_id = site.submit(conf, dsl)
    if (job := site.wait(job_id, timeout=24 * 3600, pause=pause))["state"] != "success":
        sys.exit(f"a job ended {job['state']}: {job['cause']}")
    return job_id, time.perf_counter() - started


@contextmanager
def _sampled_sites(folder, samples):
    guest, host = sites = [Server(folder / str(party), party) for party in (9999, 10000)]
    guest.trust(host.card)
    host.trust(guest.card)
    for site in sites:
        site.variables |= {"PYTHONPATH": str(Path(__file__).parent / "sampled"), "FEDFLOW_MODULE_SAMPLES": str(samples)}
    with running(*sites):
        for site in sites:
            site.wait_for_links()
        yield sites


def report(module, parameters, data):
    """Train on what `draw_rows` gave, and print the costs. Returns whether the target is met, and both summaries."""
    with tempfile.TemporaryDirectory() as name, _sampled_sites(Path(name), samples := Path(name, "samples")) as sites:
        upload_rows(sites, *data)
        conf, dsl = training_job(module, parameters, cores=os.cpu_count())
        servers = [process for site in sites for process in site.own_processes()]
        before = cpu_seconds(servers)
        job_id, seconds = run_job(sites[0], conf, dsl)
        sites[1].wait(job_id)
        serving = cpu_seconds(servers) - before
        costs = {component: [task_cost(site, job_id, component) for site in sites] for component in dsl["components"]}
        sent = [site.attempts(job_id, "train")[-1]["sent_bytes"] / 1e6 for site in sites]
        summaries = [site.get(f"/jobs/{job_id}/tasks/train")["summary"] for site in sites]
        places = Counter()
        for spent, place in map(str.split, samples.read_text().splitlines()):
            places[place] += float(spent)
    serving += places["keeper"]
    total = serving + sum(cpu for both in costs.values() for _, cpu in both)
    outside = 1 - sum(spent for place, spent in places.items() if _CRYPTOGRAPHY.match(place)) / total
    size = f"{len(data[2]):,} rows of {data[0].shape[1]} + {data[1].shape[1]} columns"
    print(f"{module} on {size}: {seconds:.1f} s, {total:.1f} s of CPU, of which servers and keepers {serving:.1f} s")
    for component, ((guest_mb, guest_cpu), (host_mb, host_cpu)) in costs.items():
        guest, host = f"{guest_cpu:.1f} s of CPU, {guest_mb:.0f} MB", f"{host_cpu:.1f} s, {host_mb:.0f} MB"
        print(f"  {dsl['components'][component]['module']}: guest {guest} in its largest process; host {host}")
    print(f"  messages: {sent[0]:.1f} MB from the guest, {sent[1]:.1f} MB from the host")
    for place, spent in places.most_common(8):
        print(f"  {spent / total:6.1%} {place}")
    met = outside < MOST_OUTSIDE
    print(f"  {outside:.1%} of the CPU outside cryptography; target {'met' if met else 'MISSED'}", flush=True)
    return met, summaries
