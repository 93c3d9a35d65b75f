from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from fedflow.components.homo_lr import MODULE, HomoLRParameters
from fedflow.crypto.masks import FRACTION_BITS
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

GUEST, HOST, OTHER_HOST = Member("guest", 1), Member("host", 2), Member("host", 3)
COLUMNS = ["a", "b", "c"]
PARAMETERS = {
    "optimizer": "sgd",
    "penalty": "L2",
    "alpha": 0.05,
    "learning_rate": 0.3,
    "max_iter": 7,
    "tol": 0,
    "init_param": {"init_method": "zeros"},
}


def sample(rows):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, 3))
    return x, (random.random(rows) < expit(x @ [2, -1, 0] + 0.5)).astype(int)


DATA = {GUEST: sample(40), HOST: sample(70), OTHER_HOST: sample(25)}


def table(x, y, order=COLUMNS):
    features = {name: x[:, COLUMNS.index(name)] for name in order}
    return Table(pa.table({"id": [f"row{n}" for n in range(len(y))], "y": y, **features}), label="y")


def given(data=DATA, **changes):
    return {member: Given(PARAMETERS | changes, {"train_data": table(*rows)}) for member, rows in data.items()}


def weights(run, member=GUEST):
    model = run.produced[member].model
    return np.array([*model["weights"], model["intercept"]])


def failure(members):
    with pytest.raises(TaskError) as raised:
        run_in_memory(MODULE, members)
    return raised.value


class ClearMember:
    """One member's training, with no cryptography and none of the module's code."""

    def __init__(self, x, y, settings):
        self.x, self.y, self.settings = np.c_[x, np.ones(len(x))], y, settings
        self.w, self.m, self.v, self.t = np.array([0, 0, 0, logit(y.mean())]), 0, 0, 0

    def epoch(self):
        size = self.settings.get("batch_size", len(self.y))
        for start in range(0, len(self.y), size):
            self.step(self.x[start : start + size], self.y[start : start + size])

    def step(self, x, y):
        penalty, alpha = self.settings["penalty"], self.settings["alpha"]
        rate = self.settings["learning_rate"] / (1 + self.t) ** (0.5 if self.settings.get("decay_sqrt", True) else 1)
        self.t += 1
        g = x.T @ (expit(x @ self.w) - y) / len(y)
        if penalty == "L2":
            g[:3] += alpha * self.w[:3]
        match self.settings["optimizer"]:
            case "nesterov_momentum_sgd":
                earlier, self.m = self.m, 0.9 * self.m - rate * g
                g = (0.9 * earlier - 1.9 * self.m) / rate
            case "adagrad":
                self.v += g * g
                g /= self.v**0.5 + 1e-7
            case "rmsprop":
                self.v += 0.01 * (g * g - self.v)
                g /= (self.v + 1e-6) ** 0.5
            case "adam":
                self.m, self.v = self.m + 0.1 * (g - self.m), self.v + 0.001 * (g * g - self.v)
                g = self.m / (1 - 0.9**self.t) / ((self.v / (1 - 0.999**self.t)) ** 0.5 + 1e-8)
        self.w = self.w - rate * g
        if penalty == "L1":
            self.w[:3] -= np.clip(self.w[:3], -rate * alpha, rate * alpha)


def train_in_the_clear(data, settings):
    members = [ClearMember(x, y, settings) for x, y in data.values()]
    for epoch in range(1, settings["max_iter"] + 1):
        for member in members:
            member.epoch()
        if epoch % settings.get("aggregate_iters", 1) == 0 or epoch == settings["max_iter"]:
            mean = np.average([m.w for m in members], axis=0, weights=[len(m.y) for m in members])
            for member in members:
                member.w = mean
    return mean


@pytest.mark.parametrize(
    "changes",
    [
        *({"optimizer": name} for name in ("sgd", "rmsprop", "adam", "adagrad", "nesterov_momentum_sgd")),
        {"penalty": "L1", "decay_sqrt": False},
        {"penalty": None, "aggregate_iters": 3},
        {"optimizer": "adam", "batch_size": 16, "shuffle": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("members", [2, 3])
def test_every_member_gets_the_weights_of_the_same_training_in_the_clear(changes, members):
    data = dict(list(DATA.items())[:members])
    run = run_in_memory(MODULE, given(data, **changes))
    np.testing.assert_allclose(weights(run), train_in_the_clear(data, PARAMETERS | changes), rtol=0, atol=1e-7)
    assert all(produced.model == run.produced[GUEST].model for produced in run.produced.values())


@pytest.mark.parametrize("intercept", [True, False])
def test_training_converges_to_the_model_of_the_pooled_rows(intercept):
    settings = {"max_iter": 500, "learning_rate": 2, "decay": 0, "early_stop": "weight_diff", "tol": 1e-7}
    run = run_in_memory(MODULE, given(**settings, init_param={"fit_intercept": intercept}))
    x, y = (np.concatenate(parts) for parts in zip(*DATA.values(), strict=True))
    pooled = LogisticRegression(C=1 / (0.05 * len(y)), fit_intercept=intercept, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(weights(run), np.append(pooled.coef_, pooled.intercept_), atol=1e-5)
    produced = run.produced[HOST]
    loss, reported_weights = produced.results
    assert produced.summary["is_converged"]
    assert loss.series["loss"] == produced.summary["loss_history"]
    assert loss.series["loss"][-1] == pytest.approx(log_loss(y, pooled.predict_proba(x)), abs=1e-5)
    assert list(reported_weights.values.values()) == weights(run).tolist()


@pytest.mark.parametrize(("early_stop", "tol"), [("diff", 0.01), ("abs", 0.6)])
def test_training_stops_at_the_first_epoch_whose_loss_meets_the_tolerance(early_stop, tol):
    full = run_in_memory(MODULE, given(max_iter=30)).produced[GUEST].summary["loss_history"]
    measure = np.abs(np.diff(full, prepend=np.inf)) if early_stop == "diff" else np.array(full)
    stopped = run_in_memory(MODULE, given(max_iter=30, early_stop=early_stop, tol=tol)).produced[HOST].summary
    assert stopped["is_converged"]
    assert stopped["loss_history"] == full[: np.flatnonzero(measure < tol)[0] + 1]


def test_hosts_send_only_fresh_keys_and_masked_values_in_one_round_trip_per_average():
    runs = [run_in_memory(MODULE, given(aggregate_iters=2)) for _ in range(2)]
    sums = 2 + 4  # the rows and sample weights, then epochs 2, 4, 6 and 7
    sent = Counter(message.kind for message in runs[0].transcript if message.sender == HOST)
    received = Counter(message.kind for message in runs[0].transcript if message.receiver == HOST)
    assert sent == {"mask_key": 1, "checkpoints_held": 1, "more_classes": 1, "masked_values": sums}
    assert received == {"columns": 1, "classes": 2, "mask_keys": 1, "resume_step": 1, "sum": sums}

    def masked(run, host):
        return np.concatenate([m.value for m in run.transcript if (m.sender, m.kind) == (host, "masked_values")])

    # Every true value is under 200. Neither one host's values nor all that the guest received come near that.
    for seen in (masked(runs[0], HOST), masked(runs[0], HOST) + masked(runs[0], OTHER_HOST)):
        assert np.median(np.abs(seen.view(np.int64) / 2**FRACTION_BITS)) > 1e6
    assert not set(masked(runs[0], HOST)) & set(masked(runs[1], HOST))
    assert weights(runs[0]).tolist() == weights(runs[1]).tolist()


def test_shuffled_batches_follow_the_jobs_seed():
    first, again, other = (weights(run_in_memory(MODULE, given(batch_size=16), seed=s)).tolist() for s in (1, 1, 2))
    assert first == again != other


def test_a_new_attempt_resumes_from_the_last_checkpoint_that_all_hold():
    members = given(optimizer="adam", batch_size=16)
    whole = run_in_memory(MODULE, members, checkpoint_always=True)
    del members[HOST].checkpoints[6], members[OTHER_HOST].checkpoints[5]
    resumed = run_in_memory(MODULE, members, attempt=1)
    assert sum(m.kind == "sum" and m.receiver == HOST for m in resumed.transcript) == 2 + 3
    for member in members:
        assert resumed.produced[member] == whole.produced[member]


def test_a_member_with_no_checkpoint_makes_all_start_afresh():
    members = given()
    whole = run_in_memory(MODULE, members, checkpoint_always=True)
    members[HOST].checkpoints.clear()
    assert run_in_memory(MODULE, members, attempt=1).produced == whole.produced


def test_a_hosts_columns_are_matched_by_name():
    members = given()
    members[HOST] = replace(members[HOST], inputs={"train_data": table(*DATA[HOST], order="cab")})
    assert run_in_memory(MODULE, members).produced == run_in_memory(MODULE, given()).produced


def test_validation_and_test_rows_are_scored_with_the_final_weights():
    members, (x, y) = given(predict_param={"threshold": 0.8}), sample(10)
    members[GUEST].inputs.update(validate_data=table(x, y), test_data=table(x, y))
    run = run_in_memory(MODULE, members)
    rows = run.produced[GUEST].tables[0].rows.to_pydict()
    expected = expit(x @ weights(run)[:3] + weights(run)[3])
    assert Counter(rows["type"]) == {"train": 40, "validate": 10, "predict": 10}
    assert rows["predict_score"][40:50] == pytest.approx(expected)
    assert rows["predict_result"][40:50] == (expected > 0.8).tolist()


def test_predict_is_local_and_needs_neither_the_label_nor_the_column_order():
    trained = run_in_memory(MODULE, given()).produced[HOST]
    bare = Table(table(*DATA[HOST], order="cba").rows.drop_columns("y"))
    run = run_in_memory(MODULE, {HOST: Given(PARAMETERS, {"test_data": bare}, trained.model)})
    rows = run.produced[HOST].tables[0].rows.to_pydict()
    assert run.transcript == []
    assert rows["predict_score"] == trained.tables[0].rows["predict_score"].to_pylist()
    assert (set(rows["label"]), set(rows["type"])) == ({None}, {"predict"})


def test_predict_names_a_column_that_the_table_lacks():
    model = run_in_memory(MODULE, given()).produced[HOST].model
    error = failure({HOST: Given(PARAMETERS, {"test_data": table(*DATA[HOST], order="ab")}, model)})
    assert error.code == "bad_input"
    assert "'c'" in error.detail


def test_different_columns_are_named():
    members = given()
    members[HOST] = replace(members[HOST], inputs={"train_data": table(*DATA[HOST], order="ab")})
    error = failure(members)
    assert error.code == "different_columns"
    assert "only guest 1 has ['c']" in error.detail


def test_constant_columns_train_as_in_the_clear_and_a_missing_value_is_named():
    data = {member: (np.c_[x[:, 0], np.zeros(len(y)), np.full(len(y), 2.5)], y) for member, (x, y) in DATA.items()}
    assert weights(run_in_memory(MODULE, given(data))) == pytest.approx(train_in_the_clear(data, PARAMETERS), abs=1e-6)
    data[HOST][0][3, 0] = np.nan
    error = failure(given(data))
    assert error.code == "bad_input"
    assert "'a'" in str(error)


def test_a_member_with_one_class_still_takes_part():
    run = run_in_memory(MODULE, given(DATA | {HOST: (DATA[HOST][0], np.zeros(70, int))}))
    assert weights(run)[-1] < 0 < weights(run_in_memory(MODULE, given()))[-1]


@pytest.mark.parametrize("aggregate_iters", [1, 300])
def test_divergence_fails_the_task(aggregate_iters):
    members = given(learning_rate=100, alpha=1, decay=0, max_iter=300, aggregate_iters=aggregate_iters)
    assert failure(members).code == "diverged"


def test_a_vector_of_the_wrong_size_is_a_bad_message():
    members = given()
    members[HOST].parameters["aggregate_iters"] = 2
    assert failure(members).code == "bad_message"


def review(members, inputs=("train_data",), has_model=False):
    return MODULE.review(Usage(dict.fromkeys(members, HomoLRParameters()), frozenset(inputs), has_model))


def test_two_parties_are_told_that_the_sum_hides_nothing_between_them():
    for members in ([GUEST, HOST], [GUEST, HOST, Member("host", GUEST.party)]):
        (note,) = review(members).notes
        assert "work out the other's update" in note.message
    assert not review([GUEST, HOST, OTHER_HOST]).notes
    assert not review([GUEST, HOST], ["test_data"], has_model=True).notes


def test_a_component_that_can_neither_train_nor_predict_is_refused():
    assert "at least one host" in review([GUEST]).faults[0].message
    assert not review([GUEST, HOST], has_model=True).faults
    assert "train_data" in review([GUEST, HOST], ["test_data"]).faults[0].message


def test_fates_cryptography_settings_are_noted_only_when_set():
    assert not list(HomoLRParameters().notes())
    parameters = HomoLRParameters.model_validate({"encrypt_param": {"method": "Paillier"}})
    assert [note.path for note in parameters.notes()] == ["encrypt_param"]
