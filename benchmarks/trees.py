"""Measure HeteroSecureBoost, with its real cryptography and both members in this process.

    python -m benchmarks.trees quality GUEST.csv HOST.csv   held-out AUC, against LightGBM on the joined table
    python -m benchmarks.trees overhead                     the CPU time of one large tree outside cryptography

The files have a column `id`, and the guest's has a label `y` of 0 or 1. LightGBM comes with the `bench` extra.
"""

import argparse
import sys
import time
from functools import wraps

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import roc_auc_score

from fedflow.components.hetero_secureboost import MODULE
from fedflow.crypto.okamoto_uchiyama import PrivateKey, PublicKey
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.members import Member

GUEST, HOST = Member("guest", 1), Member("host", 2)
MOST_AUC_GAP, MOST_OUTSIDE = 0.01, 0.25
DEPTH, BINS, RATE, L2 = 3, 32, 0.3, 0.1


def federated(trees, tables, **rows):
    """The guest's output. Each keyword is an input, and gives the positions of its rows."""
    tree = {"max_depth": DEPTH, "criterion_params": [L2, 0]}
    settings = {"num_trees": trees, "bin_num": BINS, "learning_rate": RATE, "tree_param": tree}
    members = {
        member: Given(settings, {name: table.with_rows(table.rows.take(some)) for name, some in rows.items()})
        for member, table in tables.items()
    }
    return run_in_memory(MODULE, members).produced[GUEST].tables[0].rows


def quality(options):
    import lightgbm

    def read(path, label):
        as_text = pyarrow.csv.ConvertOptions(column_types={"id": pa.string()})
        return Table(pyarrow.csv.read_csv(path, convert_options=as_text).sort_by("id"), label)

    tables = {GUEST: read(options.guest, "y"), HOST: read(options.host, None)}
    x = np.column_stack([table.rows[name] for table in tables.values() for name in table.features])
    y = tables[GUEST].rows["y"].to_numpy()
    held, train = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    settings = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "max_bin": BINS, "lambda_l2": L2}
    settings |= {"learning_rate": RATE, "min_data_in_leaf": 1, "min_sum_hessian_in_leaf": 0, "min_gain_to_split": 1e-3}
    settings |= {"boost_from_average": False, "num_threads": 1, "verbose": -1}
    pooled = lightgbm.train(settings, lightgbm.Dataset(x[train], y[train]), options.trees)
    started = time.process_time()
    scores = federated(options.trees, tables, train_data=train, test_data=held)["predict_score"][len(train) :]
    print(f"{len(train)} rows to train on, {len(held)} held out, {time.process_time() - started:.0f} s of CPU")
    ours, theirs = roc_auc_score(y[held], scores.to_numpy()), roc_auc_score(y[held], pooled.predict(x[held]))
    print(f"AUC of {options.trees} trees: HeteroSecureBoost {ours:.4f}, LightGBM {theirs:.4f}")
    return theirs - ours <= MOST_AUC_GAP


def overhead(options):
    random, inside = np.random.default_rng(0), []

    def timed(function):
        @wraps(function)
        def call(*arguments, **named):
            started = time.thread_time()
            result = function(*arguments, **named)
            inside.append(time.thread_time() - started)
            return result

        return call

    for owner, names in [
        (PrivateKey, ["__init__", "encrypt", "decrypt"]),
        (PublicKey, ["add_by_group", "subtract", "concatenate", "refresh"]),
    ]:
        for name in names:
            setattr(owner, name, timed(getattr(owner, name)))
    x = random.normal(size=(330, options.rows))
    ids = {"id": [str(row) for row in range(options.rows)]}
    label = {"y": (x[::10].sum(axis=0) > 0).astype(np.int64)}
    tables = {
        GUEST: Table(pa.table(ids | label | {f"x{at}": x[at] for at in range(30)}), "y"),
        HOST: Table(pa.table(ids | {f"x{at}": x[at] for at in range(30, 330)})),
    }
    started = time.process_time()
    federated(1, tables, train_data=np.arange(options.rows))
    total = time.process_time() - started
    outside = 1 - sum(inside) / total
    print(
        f"one tree on {options.rows} rows of 30 + 300 columns: {total:.0f} s of CPU, {outside:.0%} outside cryptography"
    )
    return outside < MOST_OUTSIDE


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("quality")
    command.add_argument("guest")
    command.add_argument("host")
    command.add_argument("--trees", type=int, default=5)
    command.set_defaults(run=quality)
    command = commands.add_parser("overhead")
    command.add_argument("--rows", type=int, default=100_000)
    command.set_defaults(run=overhead)
    chosen = parser.parse_args()
    sys.exit(not chosen.run(chosen))
