import json
from collections import Counter
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from sklearn.ensemble import HistGradientBoostingRegressor

from fedflow.components import hetero_fast_secureboost
from fedflow.components.hetero_secureboost import MODULE, eini, guest, guest_tree, host_tree, routing, zeros
from fedflow.components.hetero_secureboost.fields import Fields
from fedflow.crypto.okamoto_uchiyama import PrivateKey
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

GUEST, HOST, SECOND = Member("guest", 9999), Member("host", 10000), Member("host", 9999)
PAIR, TRIO = {GUEST: [0, 1], HOST: [2, 3, 4, 5]}, {GUEST: [0], HOST: [1, 2, 3, 5], SECOND: [4]}
BASE = {"num_trees": 2, "bin_num": 100, "use_missing": True, "tree_param": {"min_leaf_node": 3, "deterministic": True}}
REGRESSION = {"task_type": "regression", "objective_param": {"objective": "lse"}}
KEY = cache(PrivateKey)


@pytest.fixture(autouse=True)
def one_key(monkeypatch):
    monkeypatch.setattr(guest, "PrivateKey", KEY)
    monkeypatch.setattr(eini, "PrivateKey", KEY)


def sample(classes=2, rows=60, seed=0):
    """Six columns of a few values each, some missing and the last constant; labels; and weights, which avoid ties."""
    random = np.random.default_rng(seed)
    x = random.integers(-2, 3, (rows, 6)).astype(float)
    x[:, 5] = 7
    y = x[:, :5] @ [1, -0.6, 1, 0.7, -1] + random.normal(size=rows)
    x[:, 1:3][random.random((rows, 2)) < 0.2] = np.nan
    labels = np.argsort(np.argsort(y)) * classes // rows if classes else y
    return x, labels, random.uniform(0.5, 2, rows)


def tables_of(data, owners=PAIR):
    x, labels, weights = data
    tables = {}
    for member, columns in owners.items():
        cells = {"id": [f"r{row}" for row in range(len(x))]}
        cells |= {f"x{column}": pa.array(x[:, column], from_pandas=True) for column in columns}
        extra = {"y": labels, "w": weights} if member == GUEST else {}
        tables[member] = Table(pa.table(cells | extra), *extra)
    return tables


def given(inputs, parameters, start=None):
    return {
        member: Given(
            BASE | parameters,
            {name: tables[member] for name, tables in inputs.items()},
            start and start.produced[member].model,
        )
        for member in next(iter(inputs.values()))
    }


def train(tables, start=None, module=MODULE, **parameters):
    return run_in_memory(module, given({"train_data": tables}, parameters, start))


def predict(trained, tables, **parameters):
    return run_in_memory(MODULE, given({"test_data": tables}, parameters, trained))


def scores_of(run):
    rows = run.produced[GUEST].tables[0].rows
    details = [list(json.loads(detail).values()) for detail in rows["predict_detail"].to_pylist()]
    return np.array(details) if len(details[0]) > 2 else rows["predict_score"].to_numpy()


@cache
def trained_trio():
    return train(tables_of(sample(), TRIO))


def pooled(data, classes=2, *, rounds=2, columns=lambda *_: range(6), depth=3, joint=False, l2=0.1, l1=0, hessian=0):
    """Boosting on the joined table, by trying every split of every node. `columns` takes a round and a level."""
    x, labels, weights = data
    target = np.eye(classes)[labels][:, classes == 2 :] if classes else labels[:, None]
    scores = np.zeros(target.shape) + (0 if classes else np.average(labels, weights=weights))

    def link(z):
        return z if not classes else np.exp(z) / (np.exp(z).sum(axis=1, keepdims=True) + (classes == 2))

    def shrunk(g):
        return np.sign(g.sum(axis=0)) * np.maximum(np.abs(g.sum(axis=0)) - l1, 0)

    def step(round_, level, rows, g, h):
        def quality(side):
            return (shrunk(g[side]) ** 2 / (h[side].sum(axis=0) + l2)).sum()

        lefts = [
            rows & ((x[:, column] <= value) | np.isnan(x[:, column]) & missing_left)
            for column in (columns(round_, level) if level < depth else ())
            for value in range(-2, 3)
            for missing_left in (False, True)
        ]
        pairs = [(left, rows & ~left) for left in lefts]
        pairs = [pair for pair in pairs if all(side.sum() >= 3 and h[side].sum() >= hessian for side in pair)]
        best = max(pairs, key=lambda pair: sum(map(quality, pair)), default=None)
        if best is None or sum(map(quality, best)) - quality(rows) < 1e-3:
            return -0.3 * rows[:, None] * shrunk(g[rows]) / (h[rows].sum(axis=0) + l2)
        return sum(step(round_, level + 1, side, g, h) for side in best)

    for round_ in range(rounds):
        p = link(scores)
        g, h = (p - target, p * (1 - p)) if classes else (2 * (p - target), 2 + 0 * p)
        g, h, rows = g * weights[:, None], h * weights[:, None], np.ones(len(x), bool)
        groups = [slice(None)] if joint else [[output] for output in range(g.shape[1])]
        scores = scores + np.hstack([step(round_, 0, rows, g[:, group], h[:, group]) for group in groups])
    return link(scores).squeeze()


def test_three_uneven_parties_get_the_model_of_the_joined_table():
    run = trained_trio()
    assert scores_of(run) == pytest.approx(pooled(sample()))
    assert all(produced.summary["feature_importance"] for produced in run.produced.values())


@pytest.mark.parametrize(
    ("classes", "parameters", "expected"),
    [
        (3, {"num_trees": 1}, {"rounds": 1}),
        (3, {"multi_mode": "multi_output"}, {"joint": True}),
        (0, REGRESSION, {}),
        (2, {"complete_secure": True}, {"columns": lambda round_, _: range(6 if round_ else 2)}),
        (2, {"boosting_strategy": "mix"}, {"columns": lambda round_, _: range(2, 6) if round_ else range(2)}),
        (
            2,
            {"work_mode": "layered", "host_depth": 2, "guest_depth": 2},
            {"depth": 4, "columns": lambda _, level: range(2, 6) if level < 2 else range(2)},
        ),
        (
            2,
            {"tree_param": {"min_leaf_node": 3, "criterion_params": {"l1": 0.4, "l2": 2}, "min_child_weight": 2}},
            {"l1": 0.4, "l2": 2, "hessian": 2},
        ),
    ],
)
def test_each_mode_matches_boosting_on_the_joined_table(classes, parameters, expected):
    data = sample(classes)
    module = hetero_fast_secureboost.MODULE if "work_mode" in parameters else MODULE
    run = train(tables_of(data), module=module, **parameters)
    assert scores_of(run) == pytest.approx(pooled(data, classes, **expected))


def test_more_classes_than_one_plaintext_holds():
    data = sample(20, rows=40)
    assert Fields(40, 20).parts == 2
    run = train(tables_of(data), multi_mode="multi_output", num_trees=1)
    assert scores_of(run) == pytest.approx(pooled(data, 20, rounds=1, joint=True))
    few = tables_of(sample(20, rows=3, seed=1))
    assert scores_of(predict(run, few, EINI_inference=True)) == pytest.approx(scores_of(predict(run, few)))


def test_new_rows_score_as_in_scikit_learn_also_in_small_batches(monkeypatch):
    for module, name in [(guest_tree, "ROWS_PER_MESSAGE"), (host_tree, "ROWS_PER_MESSAGE"), (routing, "_PATHS")]:
        monkeypatch.setattr(module, name, 50)
    monkeypatch.setattr(guest_tree, "_BATCH", 1)
    monkeypatch.setattr(host_tree, "_CIPHERTEXTS", 1)
    monkeypatch.setattr(host_tree, "_ADDITIONS", 100)
    (x, y, w), new = sample(0, rows=120), sample(0, seed=5)
    run = train(tables_of((x, y, w)), **REGRESSION, tree_param={"max_depth": 2, "min_leaf_node": 15})
    model = HistGradientBoostingRegressor(
        learning_rate=0.3, max_iter=2, max_depth=2, min_samples_leaf=15, l2_regularization=0.05
    ).fit(x, y, sample_weight=w)
    reordered = tables_of(new, {member: columns[::-1] for member, columns in PAIR.items()})
    assert scores_of(predict(run, reordered)) == pytest.approx(model.predict(new[0]), abs=1e-5)


def test_zero_as_missing_is_remembered_by_the_model():
    x, labels, weights = sample()
    tables = tables_of((x, labels, weights))
    expected = pooled((np.where(x == 0, np.nan, x), labels, weights))
    assert scores_of(predict(train(tables, zero_as_missing=True), tables)) == pytest.approx(expected)


def test_a_guest_with_only_the_label_can_train():
    run = train(tables_of(sample(), {GUEST: [], HOST: [2, 3], SECOND: []}), num_trees=1)
    assert scores_of(run) == pytest.approx(pooled(sample(), rounds=1, columns=lambda *_: (2, 3)))


def test_a_warm_start_adds_trees():
    tables = tables_of(sample(), TRIO)
    assert scores_of(train(tables, trained_trio(), num_trees=1)) == pytest.approx(pooled(sample(), rounds=3))


def test_a_resumed_attempt_ends_with_the_same_model():
    members = given({"train_data": tables_of(sample())}, {"num_trees": 3, "run_goss": True, "top_rate": 0.4})
    whole = run_in_memory(MODULE, members, checkpoint_always=True)
    del members[HOST].checkpoints[3]
    resumed = run_in_memory(MODULE, members, attempt=1)
    assert [sent.kind for sent in resumed.transcript].count("gradients") == 1
    assert all(resumed.produced[member].model == whole.produced[member].model for member in members)
    assert {len(sent.value) for sent in whole.transcript if sent.kind == "gradients"} == {30 * 256}


def test_early_stopping_cuts_every_share_back_to_the_best_round():
    x, y, w = sample(0)
    inputs = {"train_data": tables_of((x, y, w)), "validate_data": tables_of((x, -y, w))}
    parameters = REGRESSION | {"num_trees": 5, "validation_freqs": 1, "early_stopping_rounds": 1}
    run = run_in_memory(MODULE, given(inputs, parameters))
    assert [sent.kind for sent in run.transcript].count("verdict") == 2
    assert run.produced[HOST].model["round_count"] == 1
    assert scores_of(run) == pytest.approx(np.tile(pooled((x, y, w), 0, rounds=1), 2))


def test_training_stops_when_the_loss_settles_and_a_tree_uses_its_share_of_columns():
    run = train(tables_of(sample()), num_trees=9, tol=1, subsample_feature_rate=0.3)
    model = run.produced[GUEST].model
    assert run.produced[GUEST].summary["is_converged"]
    assert len(model["rounds"]) == 2
    assert all(len({node.get("test", {}).get("column") for node in tree} - {None}) <= 1 for [tree] in model["rounds"])
    assert len(run.produced[HOST].summary["feature_importance"]) <= 2


def test_eini_gives_the_same_scores_and_no_paths():
    tables = tables_of(sample(rows=6, seed=3), TRIO)
    plain, hidden = scores_of(predict(trained_trio(), tables)), predict(trained_trio(), tables, EINI_inference=True)
    assert scores_of(hidden) == pytest.approx(plain)
    assert_declared(hidden, {"test_data"}, {"EINI_inference": True})
    assert "directions" not in {sent.kind for sent in hidden.transcript}
    masked = scores_of(predict(trained_trio(), tables, EINI_inference=True, EINI_random_mask=True))
    factors = np.log(1 / masked - 1) / np.log(1 / plain - 1)
    assert factors == pytest.approx(factors[0])
    assert 1 + 1e-6 < factors[0] < 2
    with pytest.raises(TaskError, match="too simple"):
        predict(trained_trio(), tables, EINI_inference=True, EINI_complexity_check=True)


def usage_of(members, inputs, parameters):
    read = MODULE.parameters.model_validate(BASE | parameters)
    return Usage(dict.fromkeys(members, read), frozenset(inputs), "train_data" not in inputs)


def assert_declared(run, inputs, parameters):
    usage = usage_of(run.produced, inputs, parameters)
    declared = {(m.kind, m.sender, m.receiver): m for m in MODULE.messages if not m.when or m.when(usage)}
    for (kind, sender, receiver), count in Counter((s.kind, s.sender, s.receiver) for s in run.transcript).items():
        message = declared[kind, sender.role, receiver.role]
        assert not message.times or message.times(usage) == count


def test_only_declared_messages_cross_and_none_holds_a_real_number_or_a_column():
    run = trained_trio()
    assert_declared(run, {"train_data"}, {})

    def leaves(value):
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return [value] if inner is None else [leaf for item in inner for leaf in leaves(item)]

    for leaf in leaves([sent.value for sent in run.transcript]):
        assert leaf is None or isinstance(leaf, int | bytes) or leaf.dtype.kind in "iu"
    model = run.produced[HOST].model
    assert model.keys() == {"hosts", "missing", "round_count", "splits", "importance"}
    assert {tuple(split) for split in model["splits"]} == {("column", "threshold", "missing_left")}
    assert sum(model["importance"].values()) == len(model["splits"])
    assert not any(f'"x{column}"' in json.dumps(run.produced[GUEST].model) for column in range(1, 6))


def test_sums_return_shuffled_and_with_new_randomness(monkeypatch):
    def root_sums(**tree):
        run = train(tables_of(sample()), num_trees=1, tree_param={"max_depth": 1, **tree})
        sent = next(sent.value for sent in run.transcript if sent.kind == "split_sums")
        ciphertexts = KEY().public.ciphertexts(sent["sums"], len(sent["sums"]) // 256)
        sums = Fields(60, 1).unpack(list(map(KEY().decrypt, ciphertexts)), sent["count"])
        return sums.reshape(-1, 2).tolist(), set(ciphertexts)

    first, second = root_sums()[0], root_sums()[0]
    assert first != second
    assert sorted(first) == sorted(second)
    monkeypatch.setattr(KEY(), "encrypt", cache(KEY().encrypt))  # so that only the host can make them differ
    (first, sent), (second, again) = root_sums(deterministic=True), root_sums(deterministic=True)
    assert first == second
    assert not sent & again


def test_columns_that_are_added_up_in_pairs_give_each_bins_sum():
    key, random = KEY(), np.random.default_rng(0)
    values, bins = random.integers(-99, 99, 20), random.integers(0, 4, (5, 20), np.uint16)
    sums = host_tree._add_by_bin(key.public, list(map(key.encrypt, values.tolist())), 4, bins)
    assert list(map(key.decrypt, sums)) == [total for column in bins for total in np.bincount(column, values, 4)]


def test_no_zero_is_used_twice():
    made = zeros.Zeros(SimpleNamespace(map=map), KEY().public)
    made.stock(3)
    taken = [*made.take(2), *made.take(4)]
    assert len(set(taken)) == 6
    assert set(map(KEY().decrypt, taken)) == {0}


def test_bad_input_names_its_cause():
    tables = tables_of(sample())
    with pytest.raises(TaskError, match="has missing values; set use_missing"):
        train(tables, use_missing=False)
    with pytest.raises(TaskError, match="use the same hosts"):
        predict(trained_trio(), tables)
    with pytest.raises(TaskError, match="different ids"):
        train(tables | {HOST: replace(tables[HOST], rows=tables[HOST].rows.slice(1))})
    with pytest.raises(TaskError, match="model's columns"):
        train(tables_of(sample(), TRIO | {SECOND: [3]}), trained_trio())
    with pytest.raises(TaskError, match="loss is not finite"):
        train(tables_of(sample(0)), **REGRESSION, learning_rate=1e300)


def test_parameters_that_cannot_work_are_refused_by_name():
    with pytest.raises(ValidationError, match="huber objective needs params"):
        MODULE.parameters.model_validate({"objective_param": {"objective": "huber"}})
    [fault] = MODULE.review(usage_of(PAIR, {"train_data"}, {"task_type": "regression"})).faults
    assert fault.path == "objective_param.objective"
