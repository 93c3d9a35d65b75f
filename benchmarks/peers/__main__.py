"""Install Flower and NVFlare under .peers/, and time the same FedAvg jobs on them and on fedflow."""

import argparse
import json
import os
import platform
import random
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fedflow
from benchmarks.peers import on_fedflow, on_flower, on_nvflare, report
from benchmarks.peers.environment import REQUIREMENTS, ROOT, install
from benchmarks.peers.work import METHOD, WORK, round_seconds, round_starts
from tests.networks.namespaces import inside, namespace


class Side(NamedTuple):
    title: str
    peer: str | None
    started: Callable
    includes: str
    most_rounds: int = 100


SIDES = {
    "fedflow": Side("fedflow", None, on_fedflow.started, on_fedflow.INCLUDES),
    "fedflow-secure": Side(
        "fedflow, secure aggregation", None, partial(on_fedflow.started, secure=True), on_fedflow.SECURE_INCLUDES
    ),
    "fedflow-three": Side(
        "fedflow, three sites", None, partial(on_fedflow.started, guest_trains=False), on_fedflow.THREE_INCLUDES
    ),
    "nvflare": Side(
        "NVFlare", "nvflare", partial(on_nvflare.started, api="recipe"), on_nvflare.INCLUDES, most_rounds=8
    ),
    "nvflare-collab": Side(
        "NVFlare, Collaboration API", "nvflare", partial(on_nvflare.started, api="collab"), on_nvflare.COLLAB_INCLUDES
    ),
    "flower": Side("Flower", "flower", on_flower.started, on_flower.INCLUDES, most_rounds=5),
}


def options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES), help="default: all")
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK), help="default: all")
    parser.add_argument("--runs", type=int, default=3, help="default: 3")
    parser.add_argument("--json", type=Path, default=ROOT / ".peers/results.json", help="default: .peers/results.json")
    chosen = parser.parse_args()
    if chosen.runs < 1:
        parser.error("--runs must be at least 1")
    return chosen


@contextmanager
def loopback_only():
    """Only root can make a network namespace."""
    if sys.platform == "linux" and os.geteuid() == 0:
        with namespace() as name, inside(name):
            yield "a network namespace with only loopback"
    else:
        yield "loopback"


def take_turn(side, names, pauses):
    """Starts the side, and gives its seconds for each work. Its folder is kept if it fails."""
    folder, seconds = Path(tempfile.mkdtemp(prefix="peers-")), {}
    try:
        with side.started(folder) as run:
            if names[0] == "job":  # otherwise the work before it is the first job
                run(WORK["job"], folder / "first.journal")
            for name in names:
                work = WORK[name]._replace(rounds=min(WORK[name].rounds, side.most_rounds))
                journal = folder / f"{name}.journal"
                if name == "job":  # lets the last job's processes end, and meets a side's polls at any point
                    time.sleep(pauses.uniform(2, 5))
                whole = run(work, journal)
                starts = round_starts(journal, work.rounds)
                seconds[name] = whole if name == "job" else round_seconds(starts)
    except RuntimeError as error:
        sys.exit(f"{side.title}: {error}\nIts logs are in {folder}")
    shutil.rmtree(folder)
    return seconds


def main():
    chosen, pauses = options(), random.Random(0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sides are stopped
    sides, names = {name: SIDES[name] for name in chosen.sides}, [name for name in WORK if name in chosen.work]
    for peer in sorted({side.peer for side in sides.values() if side.peer}):
        print(f"Installing {REQUIREMENTS[peer]}", file=sys.stderr)
        install(peer)
    chosen.json.parent.mkdir(parents=True, exist_ok=True)
    with loopback_only() as network:
        results = blank_results(sides, names, network)
        for run in range(1, chosen.runs + 1):
            for name, side in sides.items():
                seconds = take_turn(side, names, pauses)
                for work, taken in seconds.items():
                    results["work"][work]["seconds"][name].append(taken)
                figures = ", ".join(f"{work} {report.duration(taken)}" for work, taken in seconds.items())
                print(f"Run {run} of {chosen.runs}, {side.title}: {figures}", file=sys.stderr)
            chosen.json.write_text(json.dumps(results, indent=2) + "\n")
    print(report.text(results))
    sys.exit(any(report.missing(work, results["sides"]) for work in results["work"].values()))


def blank_results(sides, names, network):
    versions = {None: f"fedflow=={fedflow.__version__}", **REQUIREMENTS}
    return {
        "machine": f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}, {network}",
        "method": METHOD,
        "sides": {
            name: {
                "title": side.title,
                "peer": side.peer,
                "version": versions[side.peer],
                "includes": side.includes,
                "most_rounds": side.most_rounds,
            }
            for name, side in sides.items()
        },
        "work": {name: {**WORK[name]._asdict(), "seconds": {side: [] for side in sides}} for name in names},
    }


if __name__ == "__main__":
    main()
