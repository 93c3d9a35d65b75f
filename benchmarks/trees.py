"""Measure HeteroSecureBoost, with its real cryptography.

    python -m benchmarks.trees quality GUEST.csv HOST.csv   held-out AUC, against LightGBM on the joined table
    python -m benchmarks.trees overhead                     the costs of one large tree, as training_cost.py counts them

The files have a column `id`, and the guest's has a label `y` of 0 or 1. LightGBM comes with the `bench` extra.
"""

import argparse
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import roc_auc_score

from benchmarks.training_cost import draw_rows, report
from fedflow.components.hetero_secureboost import MODULE
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.members import Member

GUEST, HOST = Member("guest", 1), Member("host", 2)
MOST_AUC_GAP = 0.01
DEPTH, BINS, RATE, L2 = 3, 32, 0.3, 0.1


def boosting(trees):
    tree = {"max_depth": DEPTH, "criterion_params": [L2, 0]}
    return {"num_trees": trees, "bin_num": BINS, "learning_rate": RATE, "tree_param": tree}


def federated(trees, tables, **rows):
    """The guest's output, computed in this process. Each keyword is an input, and gives the positions of its rows."""
    members = {
        member: Given(boosting(trees), {name: table.with_rows(table.rows.take(some)) for name, some in rows.items()})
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
    met, _ = report("HeteroSecureBoost", boosting(trees=1), draw_rows(options.rows))
    return met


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
