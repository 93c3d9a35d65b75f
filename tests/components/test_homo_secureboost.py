from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from fedflow.components.homo_secureboost import MODULE, HomoSecureBoostParameters
from fedflow.crypto.masks import open_sum
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

GUEST, HOST, OTHER_HOST = Member("guest", 1), Member("host", 2), Member("host", 3)
PARTS = {GUEST: slice(0, 90), HOST: slice(90, 103), OTHER_HOST: slice(103, 240)}
BASE = {"num_trees": 3, "bin_num": 240, "use_missing": True, "tree_param": {"max_depth": 2, "min_leaf_node": 4}}
REGRESSION = {"task_type": "regression", "objective_param": {"objective": "lse"}}


def sample(classes=2, seed=0):
    """Columns of a few values each, one partly missing and one constant; labels; and weights, which avoid ties."""
    random = np.random.default_rng(seed)
    x = random.integers(-2, 3, (240, 4)).astype(float)
    x[:, 3] = 7
    y = x[:, :3] @ [1, -0.9, 0.7] + random.normal(size=240)
    x[random.random(240) < 0.2, 1] = np.nan
    labels = np.argsort(np.argsort(y)) * classes // 240 if classes else y
    labels[PARTS[HOST]] = labels[0]  # one member sees a single class
    return x, labels, random.uniform(0.5, 2, 240)


def table(data, rows=slice(None), order=range(4), prefix="r"):
    x, labels, weights = (part[rows] for part in data)
    columns = {f"x{column}": pa.array(x[:, column], from_pandas=True) for column in order}
    ids = [f"{prefix}{row:03}" for row in range(len(x))]
    return Table(pa.table({"id": ids, "y": labels, "w": weights, **columns}), "y", "w")


def given(data, start=None, validate=None, **parameters):
    members = {}
    for member, rows in PARTS.items():
        inputs = {"train_data": table(data, rows, range(4) if member == GUEST else (3, 1, 0, 2))}
        if validate:
            inputs["validate_data"] = table(validate, rows, prefix="v")
        members[member] = Given(BASE | parameters, inputs, start)
    return members


def train(data, **options):
    return run_in_memory(MODULE, given(data, **options))


@cache
def trained(classes):
    return train(sample(classes), **({} if classes else REGRESSION))


def clear_tree(x, g, h, rows, depth):
    """What a tree adds to each row, by trying every split of the pooled rows."""

    def quality(side):
        return g[side].sum() ** 2 / (h[side].sum() + 0.1)

    sides = [
        rows & ((column <= value) | (np.isnan(column) & missing))
        for column in x.T
        for value in range(-2, 3)
        for missing in (False, True)
    ]
    sides = [left for left in sides if min(left.sum(), (rows & ~left).sum()) >= 4]
    gains = [quality(left) + quality(rows & ~left) - quality(rows) for left in sides]
    if not depth or max(gains, default=0) < 1e-3:
        return rows * -0.3 * g[rows].sum() / (h[rows].sum() + 0.1)
    left = sides[np.argmax(gains)]
    return clear_tree(x, g, h, left, depth - 1) + clear_tree(x, g, h, rows & ~left, depth - 1)


def clear_scores(classes):
    x, labels, weights = sample(classes)
    scores = np.full((240, classes if classes > 2 else 1), 0 if classes else np.average(labels, weights=weights), float)
    for _ in range(3):
        if classes:
            chances = softmax(scores, axis=1) if classes > 2 else expit(scores)
            g = chances - (labels[:, None] == (np.arange(classes) if classes > 2 else 1))
            h = chances * (1 - chances)
        else:
            g, h = 2 * (scores - labels[:, None]), np.full_like(scores, 2)
        for k in range(scores.shape[1]):
            scores[:, k] += clear_tree(x, g[:, k] * weights, h[:, k] * weights, np.ones(240, bool), 2)
    return scores


def predicted(run, members=PARTS):
    return np.concatenate([run.produced[member].tables[0].rows["predict_score"].to_numpy() for member in members])


@pytest.mark.parametrize("classes", [2, 3, 0])
def test_every_member_gets_the_trees_of_the_pooled_rows(classes):
    run, scores = trained(classes), clear_scores(classes)
    wanted = {2: expit(scores[:, 0]), 3: softmax(scores, axis=1).max(axis=1), 0: scores[:, 0]}[classes]
    assert predicted(run) == pytest.approx(wanted, abs=1e-9)
    assert run.produced[GUEST].model == run.produced[HOST].model == run.produced[OTHER_HOST].model


def test_the_loss_is_that_of_the_pooled_rows_and_importance_counts_splits():
    (_, labels, weights), made = sample(), trained(2).produced[HOST]
    assert made.summary["loss_history"][-1] == pytest.approx(
        log_loss(labels, predicted(trained(2)), sample_weight=weights)
    )
    used = [node["test"]["column"] for (tree,) in made.model["rounds"] for node in tree if "test" in node]
    assert made.model["importance"] == {name: used.count(name) for name in ("x0", "x1", "x2", "x3")}


@pytest.mark.parametrize("classes", [3, 0])
def test_one_member_predicts_alone_by_column_name(classes):
    inputs = {"test_data": table(sample(classes), order=(2, 0, 3, 1))}
    run = run_in_memory(MODULE, {GUEST: Given({}, inputs, trained(classes).produced[GUEST].model)})
    assert predicted(run, [GUEST]) == pytest.approx(predicted(trained(classes)))
    assert run.transcript == []


def test_the_table_of_weights_is_enough_to_score_with():
    grid = MODULE.weights(trained(3).produced[GUEST].model)
    start, *nodes = (dict(zip(grid.columns, row, strict=True)) for row in grid.rows)
    found = {(node["round"], node["tree"], node["node"]): node for node in nodes}
    for cells, wanted in zip(sample(3)[0], clear_scores(3), strict=True):
        ends = [start]
        for node in (node for node in nodes if node["node"] == 0):
            while node["column"]:
                value, limit = cells[int(node["column"][1])], node["threshold"]
                side = node["missing"] if np.isnan(value) else "left" if limit is None or value <= limit else "right"
                node = found[node["round"], node["tree"], node[side]]
            ends.append(node)
        assert [sum(end[f"class {k}"] or 0 for end in ends) for k in range(3)] == pytest.approx(wanted)


def test_labels_far_beyond_the_range_of_a_secure_sum_give_the_same_trees():
    x, labels, weights = sample(0)
    assert predicted(train((x, labels * 1e12, weights), **REGRESSION)) == pytest.approx(predicted(trained(0)) * 1e12)
    with pytest.raises(TaskError, match="too large to add up"):
        train((x, labels * 1e40, weights), **REGRESSION)


def test_a_warm_start_and_a_resumed_attempt_both_end_where_one_run_does():
    members = given(sample(), subsample_feature_rate=0.5)
    whole = run_in_memory(MODULE, members, checkpoint_always=True)
    del members[HOST].checkpoints[3]
    resumed = run_in_memory(MODULE, members, attempt=1)
    assert resumed.produced == whole.produced
    assert len(resumed.transcript) < len(whole.transcript)
    first = train(sample(), num_trees=1, subsample_feature_rate=0.5).produced[GUEST].model
    warm = train(sample(), start=first, num_trees=2, subsample_feature_rate=0.5)
    assert warm.produced[HOST].model == whole.produced[HOST].model != trained(2).produced[HOST].model


def test_early_stopping_keeps_the_best_round():
    x, labels, weights = sample(0)
    stopping = {"num_trees": 9, "validation_freqs": 1, "early_stopping_rounds": 1, "metrics": ["rmse"]}
    run = train((x, labels, weights), validate=(x, -labels, weights), **REGRESSION, **stopping)
    for made in run.produced.values():
        assert (made.summary["best_iteration"], len(made.model["rounds"])) == (0, 1)
    once = train((x, labels, weights), **REGRESSION, num_trees=1)
    assert predicted(run, [GUEST])[:90] == pytest.approx(predicted(once, [GUEST]))


def test_cross_validation_scores_every_row_in_every_fold():
    run = train(sample(), cv_param={"need_cv": True, "n_splits": 2}, num_trees=1)
    assert [(len(made.tables[0]), made.model) for made in run.produced.values()] == [
        (180, None),
        (26, None),
        (274, None),
    ]


def test_hosts_send_only_masked_vectors_and_one_histogram_for_two_siblings():
    transcript = trained(2).transcript
    declared = {(message.kind, message.sender, message.receiver) for message in MODULE.messages}
    assert {(sent.kind, sent.sender.role, sent.receiver.role) for sent in transcript} == declared
    own = [sent.value for sent in transcript if (sent.sender, sent.kind) == (HOST, "masked_values")]
    histogram = 4 * 6 * 3  # columns, bins and sums
    assert [len(vector) for vector in own[-7:-3]] == [3, 3, histogram, histogram]
    assert np.median(np.abs(open_sum([own[-4]]))) > 1e8  # most of its bins are empty


def test_missing_values_and_other_columns_are_refused_by_name():
    with pytest.raises(TaskError, match="'x1' has missing values"):
        train(sample(), use_missing=False)
    members = given(sample())
    members[HOST] = replace(members[HOST], inputs={"train_data": table(sample(), order=range(3))})
    with pytest.raises(TaskError, match="x3"):
        run_in_memory(MODULE, members)


def test_an_objective_that_does_not_fit_the_task_is_refused_at_submit():
    parameters = dict.fromkeys(PARTS, HomoSecureBoostParameters(task_type="regression"))
    usage = Usage(parameters, frozenset({"train_data"}), has_model=False)
    assert [fault.path for fault in MODULE.review(usage).faults] == ["objective_param.objective"]
