from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from fedflow.module import fedavg_model
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage
from tests.fedavg.models.drifting import MODULE as DRIFTING
from tests.fedavg.models.drifting import Drifting

MEMBERS = GUEST, HOST, OTHER = Member("guest", 1), Member("host", 2), Member("host", 3)
XS = [[1.0], [2.0, 4.0], [-1.0, 0.5, 9.5, 3.0]]
MEAN = np.concatenate(XS).mean()


def table(**columns):
    rows = len(next(iter(columns.values())))
    return Table(pa.table({"id": [str(row) for row in range(rows)], **columns}))


def train(module=DRIFTING, tables=None, guest=None, members=MEMBERS, **parameters):
    tables = tables or [table(x=x) for x in XS]
    given = {
        member: Given(parameters, {"train_data": rows}, **((guest or {}) if member == GUEST else {}))
        for member, rows in zip(members, tables, strict=False)
    }
    return run_in_memory(module, given)


def weights(run, member=GUEST):
    return list(run.produced[member].model["arrays"].values())


def curves(run, member=GUEST):
    return {(c.split, c.name): dict(zip(c.x, c.series[c.name], strict=True)) for c in run.produced[member].results}


@pytest.mark.parametrize("secure", [True, False])
def test_every_member_gets_the_mean_by_examples_and_only_declared_messages_cross(secure):
    parameters = {"num_rounds": 3, "evaluate_every": 2, "secure_aggregation": secure, "proximal_mu": 0.5}
    run = train(config={"size": 70_000}, **parameters)
    for member in MEMBERS:
        moved, counter = weights(run, member)
        assert (moved.dtype, counter.dtype, counter) == (np.float32, np.int64, 3)
        np.testing.assert_allclose(moved, 3 * MEAN, rtol=1e-6)
        assert curves(run, member) == {
            ("train", "mu"): pytest.approx({1: 0.5, 2: 0.5, 3: 0.5}),
            ("validate", "loss"): pytest.approx({2: 2 * MEAN, 3: 3 * MEAN}),
            ("validate", "x"): pytest.approx({2: MEAN, 3: MEAN}),
        }
    usage = Usage({GUEST: DRIFTING.parameters(**parameters)}, frozenset({"train_data"}), False)
    declared = {m.kind: m.times(usage) if m.times else 1 for m in DRIFTING.messages if not m.when or m.when(usage)}
    assert Counter(sent.kind for sent in run.transcript if HOST in (sent.sender, sent.receiver)) == declared
    assert not any(b"mine" in sent.data for sent in run.transcript)


def test_a_masked_update_looks_like_noise_though_every_weight_changes_alike():
    run = train(num_rounds=2, config={"size": 1000})
    updates = [sent.value["values"] for sent in run.transcript if sent.kind == "masked_update"]
    values = np.concatenate([piece for update in updates for piece in update])
    assert len(set(values.tolist())) == len(values) > 4000
    assert 0.45 < (values >> 63).mean() < 0.55


def test_fedadam_takes_flowers_steps():
    run = train(num_rounds=3, strategy="fedadam", eta=0.2, beta_1=0.8, beta_2=0.9, tau=0.01)
    expected = m = v = 0
    for number in (1, 2, 3):
        m, v = 0.8 * m + 0.2 * MEAN, 0.9 * v + 0.1 * MEAN**2
        expected += 0.2 * np.sqrt(1 - 0.9 ** (number + 1)) / (1 - 0.8 ** (number + 1)) * m / (np.sqrt(v) + 0.01)
    np.testing.assert_allclose(weights(run)[0], expected, rtol=1e-5)
    assert weights(run)[1] == 3


def test_the_scikit_learn_example_matches_gradient_steps_by_hand_whatever_the_column_order(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/fedavg/models")
    rng = np.random.default_rng(0)
    xs = [np.column_stack([rng.normal(size=(rows, 2)), np.ones(rows)]) for rows in (40, 7, 90)]
    ys = [(x @ [2, -1, 0.3] + rng.normal(size=len(x)) > 0).astype(int) for x in xs]
    tables = [table(a=x[:, 0], b=x[:, 1], y=y) for x, y in zip(xs, ys, strict=True)]
    tables[1] = table(y=ys[1], b=xs[1][:, 1], a=xs[1][:, 0])
    module = fedavg_model("SgdLogistic", "sgd_logistic:SgdLogistic")
    run = train(module, tables, num_rounds=4, config={"learning_rate": 0.1})

    def epoch(w, x, y):
        for row, label in zip(x, y, strict=True):
            w = w - 0.1 * (1 / (1 + np.exp(-row @ w)) - label) * row
        return w

    w = np.zeros(3)
    for _ in range(4):
        w = np.average([epoch(w, x, y) for x, y in zip(xs, ys, strict=True)], axis=0, weights=list(map(len, ys)))
    np.testing.assert_allclose(np.append(*weights(run)), w, atol=1e-7)
    margins, labels = np.vstack(xs) @ w, np.concatenate(ys)
    assert curves(run)["validate", "loss"][4] == pytest.approx(np.mean(np.logaddexp(0, margins) - labels * margins))


def test_a_resumed_attempt_ends_as_an_unbroken_one_and_sums_no_round_again():
    parameters, checkpoints = {"num_rounds": 4, "strategy": "fedadam", "min_sites": 2}, {}
    with pytest.raises(RuntimeError, match="on purpose"):
        train(guest={"checkpoints": checkpoints}, config={"fail_in": 3}, **parameters)
    resumed, whole = train(guest={"checkpoints": checkpoints}, **parameters), train(**parameters)
    np.testing.assert_array_equal(weights(resumed, HOST)[0], weights(whole)[0])
    assert curves(resumed, HOST) == curves(whole)
    assert sum((sent.kind, sent.sender) == ("masked_update", HOST) for sent in resumed.transcript) == 3
    finished = train(guest={"checkpoints": checkpoints}, members=MEMBERS[:2], **parameters)
    assert "masked_update" not in {sent.kind for sent in finished.transcript}


def test_a_warm_start_goes_on_from_a_kept_model_that_fits():
    kept = train(num_rounds=5, keep_every=2).produced[HOST].kept
    assert list(kept) == [2, 4]
    np.testing.assert_allclose(weights(train(guest={"model": kept[2]}, num_rounds=1))[0], 3 * MEAN, rtol=1e-6)
    with pytest.raises(TaskError, match=r"array 0 has the shape \(3,\), not \(4,\)"):
        train(guest={"model": kept[2]}, config={"size": 4})


def test_sites_with_other_columns_are_told_which():
    with pytest.raises(TaskError, match="only the table has 'z'"):
        train(tables=[table(x=[1.0]), table(x=[1.0], z=[2.0])])


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        (lambda w: w, r"must return \(arrays, number"),
        (lambda w: ([[0.0]], 1, {}), "list of one or more NumPy arrays"),
        (lambda w: (w[:1], 1, {}), "1 arrays in place of 2"),
        (lambda w: ([w[0] + np.nan, w[1]], 1, {}), "not finite in round 1"),
        (lambda w: ([w[0] + 1e20, w[1]], 1, {}), "too large for a secure sum"),
        (lambda w: (w, 0, {}), "no site trained on any example"),
        (lambda w: (w, 1, {"auc": np.nan}), "'auc', which is not finite"),
    ],
)
def test_what_a_model_gets_wrong_is_named(returned, problem):
    class Faulty(Drifting):
        def fit(self, parameters, config):
            return returned(parameters)

    with pytest.raises(TaskError, match=problem):
        train(fedavg_model("Faulty", Faulty))
