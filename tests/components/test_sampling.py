"""SampleWeight, FederatedSample and the two splits."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components import federated_sample, hetero_data_split, homo_data_split, sample_weight
from fedflow.runtime.context import Context
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

MEMBERS = GUEST, HOST, OTHER = Member("guest", 1), Member("host", 2), Member("host", 3)
ROWS = 200
LABELS = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [140, 40, 20]))


def table(seed=0, labels=None, weights=None, rows=ROWS):
    """Every party has its rows in another order. The column `row` says which one each is."""
    columns = {"id": [f"person-{row:03}" for row in range(rows)], "row": np.arange(rows), "gap": pa.nulls(rows, "f8")}
    columns |= {name: values for name, values in (("y", labels), ("w", weights)) if values is not None}
    shuffled = pa.table(columns).take(np.random.default_rng(seed).permutation(rows))
    return Table(shuffled, "y" if "y" in columns else None, "w" if "w" in columns else None)


def run(module, tables, seed=0, **parameters):
    members = {member: Given(parameters, {"data": data}) for member, data in zip(MEMBERS, tables, strict=False)}
    done = run_in_memory(module.MODULE, members, seed=seed)
    parsed = module.MODULE.parameters.model_validate(parameters)
    usage = Usage(dict.fromkeys(members, parsed), frozenset({"data"}), has_model=False)
    declared = {(m.kind, m.sender, m.receiver): m for m in module.MODULE.messages if not m.when or m.when(usage)}
    for (kind, sender, receiver), count in Counter((s.kind, s.sender, s.receiver) for s in done.transcript).items():
        times = declared[kind, sender.role, receiver.role].times
        assert not times or times(usage) == count
    assert not any(b"person" in sent.data for sent in done.transcript)
    return done


def vertical(module, labels=LABELS, weights=None, **parameters):
    done = run(module, [table(0, labels, weights), table(1), table(2)], **parameters)
    ours, *theirs = ([t.rows.select(["id", "row"]) for t in done.produced[m].tables.values()] for m in MEMBERS)
    assert theirs == [ours, ours]
    return done, [rows["row"].to_numpy() for rows in ours]


@pytest.mark.parametrize(
    ("class_weight", "expected"),
    [("Balanced", ROWS / 3 / np.array([140, 40, 20])), ({"1": 2, "2.0": 5, "7": 9}, np.array([1, 2, 5]))],
)
def test_class_weights_follow_the_labels_and_leave_a_host_alone(class_weight, expected):
    done = run(sample_weight, [table(0, LABELS), table(1)], class_weight=class_weight)
    weighted = done.produced[GUEST].tables[0]
    assert weighted.features == ["row", "gap"]
    np.testing.assert_allclose(weighted.rows[weighted.weight], expected[weighted.rows["y"]])
    assert done.produced[HOST].tables[0] == table(1)


def test_a_model_repeats_the_balanced_weights_and_passes_rows_with_no_label():
    model = run(sample_weight, [table(0, [0, 0, 1], rows=3)], class_weight="balanced").produced[GUEST].model
    tables = {GUEST: table(0, [1, 1], rows=2), HOST: table()}
    done = run_in_memory(sample_weight.MODULE, {m: Given({}, {"data": data}, model) for m, data in tables.items()})
    assert done.produced[GUEST].tables[0].rows["weight"].to_pylist() == [1.5, 1.5]
    assert done.produced[HOST].tables[0] == table()


def test_a_feature_becomes_the_weight():
    weighted = run(sample_weight, [table()], sample_weight_name="row", normalize=True).produced[GUEST].tables[0]
    assert weighted.features == ["gap"]
    np.testing.assert_allclose(weighted.rows[weighted.weight], table().rows["row"].to_numpy() / 99.5)


def test_a_host_without_the_column_of_weights_passes_its_table_on():
    bare = table(1).with_rows(table(1).rows.drop_columns("row"))
    done = run(sample_weight, [table(0, LABELS), bare], sample_weight_name="row")
    assert done.produced[GUEST].tables[0].weight == "weight"
    assert done.produced[HOST].tables[0].rows == bare.rows


@pytest.mark.parametrize(("stratified", "shuffle"), [(True, False), (True, True), (False, False)])
def test_a_stratified_split_in_order_is_noted_as_showing_labels(stratified, shuffle):
    module = hetero_data_split.MODULE
    given = module.parameters(stratified=stratified, shuffle=shuffle)
    notes = module.review(Usage(dict.fromkeys((GUEST, HOST), given), frozenset({"data"}), has_model=False)).notes
    assert [note.path for note in notes] == ["shuffle"] * (stratified and not shuffle)


def test_a_downsample_has_its_size_and_keeps_ids():
    done, (rows,) = vertical(federated_sample, fractions=0.25)
    assert len(rows) == len(set(rows)) == 50
    assert done.produced[HOST].tables[0].ids.to_pylist() == [f"person-{row:03}" for row in rows]


def test_a_stratified_upsample_has_each_size_and_sends_only_counts():
    fractions = [[0, 0.5], [1, 2], [2, 3.5]]
    done, (rows,) = vertical(federated_sample, mode="stratified", method="upsample", fractions=fractions)
    assert np.bincount(LABELS[rows]).tolist() == [70, 80, 70]
    assert len(set(done.produced[GUEST].tables[0].ids.to_pylist())) == 220
    for sent in done.transcript:
        if sent.kind == "row_choice":
            assert sent.value.tolist() == np.bincount(rows, minlength=ROWS).tolist()


def test_rows_are_repeated_by_their_weight():
    _, (rows,) = vertical(federated_sample, weights=np.resize([0, 0.2, 2, 2.1, -1], ROWS), mode="exact_by_weight")
    assert np.bincount(rows, minlength=ROWS).tolist() == [0, 1, 2, 3, 0] * 40


def test_horizontal_parties_draw_alone():
    tables = [table(), table(rows=30)]
    sample, split = run(federated_sample, tables, fractions=0.5, task_type="homo"), run(homo_data_split, tables)
    assert [len(sample.produced[member].tables[0]) for member in (GUEST, HOST)] == [100, 15]
    assert [len(part) for part in split.produced[HOST].tables.values()] == [24, 6, 0]
    assert not sample.transcript


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        ({}, [160, 40, 0]),
        ({"test_size": 0.3}, [140, 0, 60]),
        ({"train_size": 0.7}, [140, 0, 60]),
        ({"train_size": 0.7, "test_size": 0.1}, [140, 40, 20]),
        ({"validate_size": 50, "test_size": 10}, [140, 50, 10]),
        ({"train_size": 1.0, "test_size": 0}, [200, 0, 0]),
    ],
)
def test_a_stratified_split_has_its_sizes_and_shares(given, sizes):
    _, parts = vertical(hetero_data_split, stratified=True, **given)
    assert sorted(np.concatenate(parts)) == list(range(ROWS))
    for part, size in zip(parts, sizes, strict=True):
        assert np.bincount(LABELS[part], minlength=3).tolist() == [size * 7 // 10, size // 5, size // 10]


def test_split_points_include_their_upper_end():
    _, (train, _, _) = vertical(hetero_data_split, LABELS / 2, stratified=True, split_points=[0.5, 0], train_size=0.5)
    assert np.bincount(LABELS[train]).tolist() == [70, 20, 10]


def test_without_shuffling_the_first_ids_train():
    assert vertical(hetero_data_split, shuffle=False)[1][0].tolist() == list(range(160))


def test_a_seed_repeats_a_split_but_does_not_let_a_host_replay_a_stratified_one():
    def train(labels=LABELS, **given):
        return set(vertical(hetero_data_split, labels, stratified=True, train_size=0.5, **given)[1][0])

    assert train(seed=1, random_state=5) == train(seed=2, random_state=5) != train(seed=1)
    nearly = np.concatenate([[(LABELS[0] + 1) % 3], LABELS[1:]])
    assert len(train() & train(nearly)) < 70


@pytest.mark.parametrize(
    ("module", "tables", "given", "problem"),
    [
        (hetero_data_split, [table(), table(rows=199)], {}, "different ids"),
        (hetero_data_split, [table()], {"stratified": True}, "needs a label"),
        (homo_data_split, [table()], {"train_size": 300}, "number of rows"),
        (federated_sample, [table(0, LABELS)], {"mode": "stratified", "fractions": [[0, 1], [1, 1]]}, "label 2"),
        (federated_sample, [table()], {"mode": "exact_by_weight"}, "SampleWeight"),
        (federated_sample, [table(weights=[1e12] * ROWS)], {"mode": "exact_by_weight"}, "normalize"),
        (sample_weight, [table()], {"sample_weight_name": "gap"}, "missing in 200 rows"),
        (sample_weight, [table()], {"sample_weight_name": "z"}, "not a feature"),
    ],
)
def test_unsuitable_tables_fail_with_the_cause(module, tables, given, problem):
    with pytest.raises(TaskError, match=problem):
        run(module, tables, **given)


def test_a_host_refuses_a_part_that_does_not_exist(monkeypatch):
    send = Context.send
    monkeypatch.setattr(
        Context,
        "send",
        lambda self, to, kind, value: send(self, to, kind, value + 3 if kind == "row_choice" else value),
    )
    with pytest.raises(TaskError, match="from 0 to 2"):
        vertical(hetero_data_split)


def test_impossible_sizes_are_refused_at_submit():
    with pytest.raises(ValidationError, match=r"add up to 1\.2"):
        homo_data_split.MODULE.parameters.model_validate({"train_size": 0.9, "test_size": 0.3})
    with pytest.raises(ValidationError, match="upsample"):
        federated_sample.MODULE.parameters.model_validate({"fractions": 2})
    usage = Usage({GUEST: federated_sample.SampleParameters()}, frozenset({"data"}), has_model=False)
    assert [fault.path for fault in federated_sample.MODULE.review(usage).faults] == ["fractions"]
