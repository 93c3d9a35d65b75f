"""Time whole jobs on two paired sites, from the submit request until the initiator's API shows success."""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.sites import SHARED, paired, probe_job

SUITE = SHARED / "fate-suite"
# Case, FATE 1.11's seconds as the suite records them, and how many times faster fedflow must be.
CASES = [
    ("hetero_logistic_regression/hetero_lr_normal", 421, 100),
    ("intersect/ecdh_intersect", 33, 50),
    ("homo_logistic_regression/train", 88, 50),
    ("hetero_secureboost/train_binary", 116, 30),
]
CHAIN_TARGET = 1.0


def timed(site, conf, dsl):
    started = time.perf_counter()
    job = site.wait(site.submit(conf, dsl), pause=0.05)
    if job["state"] != "success":
        sys.exit(f"a job ended {job['state']}: {job['cause']}")
    return time.perf_counter() - started


def load_case(name, guest, host):
    case = json.loads((SUITE / "cases" / f"{name}.json").read_text())
    for table in case["tables"]:
        owner = guest if "guest" in table["file"] else host
        text = (SUITE / "data" / table["file"]).read_text()
        owner.upload(f"{table['namespace']}.{table['table_name']}", text, drop="true")
    case["conf"]["role"]["host"] = [host.party]  # the examples do not all number theirs alike
    return case["conf"], case["dsl"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, missed = parser.parse_args().runs, False
    with tempfile.TemporaryDirectory() as folder, paired(Path(folder)) as (guest, host):
        work = [("a chain of 10 empty Probe tasks", probe_job(length=10), None, CHAIN_TARGET)]
        if SUITE.exists():
            work += [(name, load_case(name, guest, host), fate, times and fate / times) for name, fate, times in CASES]
        else:
            print(f"FATE's cases are left out: they need {SUITE}")
        for name, job, fate, target in work:
            seconds = [timed(guest, *job) for _ in range(runs)]
            median = statistics.median(seconds)
            line = f"{name}: median {median:.2f} s ({min(seconds):.2f} to {max(seconds):.2f}, {runs} runs)"
            line += f", {fate / median:.0f} times faster than FATE's {fate} s" if fate else ""
            line += f"; target {target:.2f} s {'met' if median < target else 'MISSED'}" if target else ""
            missed |= bool(target) and median >= target
            print(line, flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
