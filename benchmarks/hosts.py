"""Measure what a chain of empty Probe tasks costs its coordinator as the job gets more hosts, each a paired site.

Processor time is that of the coordinator's site process, which has the scheduler and the links. Bytes are those of the
job's snapshots and reports, both ways, from the coordinator's ledger.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.idle import cpu_seconds
from tests.sites import paired, probe_job, wait_for

TARGET = 1.5  # a party of the largest job may cost this many times the least that one costs in a smaller job


def cost(guest, hosts, length):
    """Milliseconds, kilobytes and messages."""
    process = [guest.site_process()]
    used = cpu_seconds(process)
    job_id = guest.submit(*probe_job(hosts=[host.party for host in hosts], length=length))
    job = hosts[-1].wait(job_id, pause=0.1)  # asking the coordinator would add to its cost
    wait_for(lambda: all(host.job(job_id)["state"] == job["state"] for host in hosts), "every site to hear of the end")
    used = cpu_seconds(process) - used
    if not process[0].is_running():
        sys.exit("the coordinator's site process was restarted; is the machine busy?")
    if job["state"] != "success":
        sys.exit(f"a job ended {job['state']}: {job['cause']}")
    entries = [entry for ledger in guest.get("/ledger", job_id=job_id)["items"] for entry in ledger["entries"]]
    return used * 1000, sum(entry["bytes"] for entry in entries) / 1000, sum(entry["messages"] for entry in entries)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[2, 5, 10, 20])
    parser.add_argument("--length", type=int, default=10)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    sizes = sorted(set(options.hosts))
    if len(sizes) < 2:
        parser.error("--hosts needs at least two numbers to compare")
    with tempfile.TemporaryDirectory() as folder, paired(Path(folder), range(9999, 10000 + sizes[-1])) as sites:
        guest, *hosts = sites
        cost(guest, hosts, 1)  # each site imports the module
        runs = [[cost(guest, hosts[:size], options.length) for size in sizes] for _ in range(options.runs)]
    shares = []
    for size, costs in zip(sizes, zip(*runs, strict=True), strict=True):
        ms, kb, messages = map(statistics.median, zip(*costs, strict=True))
        shares.append((ms / (size + 1), kb / size))  # the coordinator runs tasks too, but sends itself nothing
        each = "{:.0f} ms a party and {:.0f} kB a host".format(*shares[-1])
        print(f"{size} hosts: {ms:.0f} ms, and {kb:.0f} kB in {messages:.0f} messages; {each} (medians of {len(runs)})")
    met = True
    for name, (*smaller, largest) in zip(("time a party", "bytes a host"), zip(*shares, strict=True), strict=True):
        ratio = largest / min(smaller)
        verdict = f"target {TARGET} {'met' if ratio <= TARGET else 'MISSED'}"
        print(f"{name} with {sizes[-1]} hosts: {ratio:.2f} times the least with fewer; {verdict}")
        met &= ratio <= TARGET
    sys.exit(not met)


if __name__ == "__main__":
    main()
