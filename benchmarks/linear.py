"""Measure HeteroLR as a real job on two paired sites.

    python -m benchmarks.linear cost    10 epochs on a large table; `training_cost.py` says what is reported
    python -m benchmarks.linear delay   the round trips of a step, over a link that delays all data each way

Every epoch is one step over all rows, which is also the worst case for round trips: an epoch's end adds messages.
"""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.training_cost import draw_rows, report, run_job, training_job, upload_rows
from tests.proxy import Proxy
from tests.sites import Server, running

EPOCHS, RATE, L2 = 10, 0.15, 0.01
SETTINGS = {"optimizer": "sgd", "learning_rate": RATE, "alpha": L2, "tol": 0, "init_param": {"init_method": "zeros"}}
MOST_GAP, MOST_ROUND_TRIPS = 1e-6, 2
FEW_STEPS = 5


def pooled(guest_x, host_x, y):
    """The weights from the same descent on the joined table, and last the intercept."""
    x = np.column_stack([guest_x, host_x, np.ones(len(y))])
    weights, penalty = np.zeros(x.shape[1]), np.append(np.full(x.shape[1] - 1, L2), 0)
    for epoch in range(EPOCHS):
        weights -= RATE / np.sqrt(1 + epoch) * (x.T @ (x @ weights / 4 - y + 0.5) / len(y) + penalty * weights)
    return weights


def cost(options):
    data = draw_rows(options.rows)
    met, (guest, host) = report("HeteroLR", SETTINGS | {"max_iter": EPOCHS}, data)
    found = [summary["coef"][f"x{at}"] for summary in (guest, host) for at in range(len(summary["coef"]))]
    gap = np.abs([*found, guest["intercept"]] - pooled(*data)).max()
    print(f"  the weights are within {gap:.0e} of those from the pooled rows{'' if gap < MOST_GAP else ': TOO FAR'}")
    return met and gap < MOST_GAP


def step_seconds(guest, steps):
    """The difference between two jobs leaves out what a job does only once."""
    seconds = []
    for epochs in (FEW_STEPS, FEW_STEPS + steps):
        job_id, taken = run_job(guest, *training_job("HeteroLR", SETTINGS | {"max_iter": epochs}), pause=0.05)
        assert guest.get(f"/jobs/{job_id}/tasks/train")["summary"]["iterations"] == epochs
        seconds.append(taken)
    return (seconds[1] - seconds[0]) / steps


def delay(options):
    with tempfile.TemporaryDirectory() as folder:
        guest, host = (Server(Path(folder, str(party)), party) for party in (9999, 10000))
        host.trust({**guest.card, "address": None})  # so the only link is the one through the proxy
        with closing(Proxy(guest, host)) as link, running(guest, host) as sites:
            guest.wait_for_links()
            upload_rows(sites, *draw_rows(200, 10, 20))
            run_job(guest, *training_job("HeteroLR", {"max_iter": 1}))  # the sites import the modules
            direct = step_seconds(guest, options.steps)
            link.delay = options.milliseconds / 1e3
            delayed = step_seconds(guest, options.steps)
    round_trip = 2 * link.delay
    # Work can hide a wait, so the target is for the whole step, and not for what the delay adds to it.
    added, met = (delayed - direct) / round_trip, delayed / round_trip <= MOST_ROUND_TRIPS
    assert added > 0.5, "the link was not delayed"
    print(f"a step of HeteroLR on 10 + 20 columns takes {direct * 1e3:.0f} ms with no delay")
    print(f"with {options.milliseconds} ms each way, {delayed * 1e3:.0f} ms: {delayed / round_trip:.2f} round trips")
    print(f"the delay adds {added:.2f} round trips a step; target for the whole step {'met' if met else 'MISSED'}")
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("cost")
    command.add_argument("--rows", type=int, default=100_000, help="At least 1,200: four for each of 300 columns.")
    command.set_defaults(run=cost)
    command = commands.add_parser("delay")
    command.add_argument("--milliseconds", type=int, default=50, help="Each way.")
    command.add_argument("--steps", type=int, default=150, help="How many more the longer job takes.")
    command.set_defaults(run=delay)
    chosen = parser.parse_args()
    sys.exit(not chosen.run(chosen))
