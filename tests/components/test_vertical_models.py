"""The vertical linear models and their options, against descent on the pooled rows."""

import json
from collections import Counter
from dataclasses import replace
from itertools import cycle
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from fedflow.components import hetero_linr, hetero_lr, hetero_poisson, hetero_sshe_linr, hetero_sshe_lr
from fedflow.components.vertical import peers
from fedflow.components.vertical.batches import draw_batches
from fedflow.components.vertical.calibration import calibrate
from fedflow.crypto.paillier import PrivateKey
from fedflow.runtime.context import Context
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from fedflow.spec.module import Usage
from tests.components.test_hetero_lr import GUEST, HOST, TRIO, leaves, losses_of, output, sample, tables_of

LR, LINR, POISSON = hetero_lr.MODULE, hetero_linr.MODULE, hetero_poisson.MODULE
SSHE_LR, SSHE_LINR = hetero_sshe_lr.MODULE, hetero_sshe_linr.MODULE
BASE = {"max_iter": 3, "learning_rate": 0.2, "alpha": 0.1, "tol": 0, "optimizer": "sgd"}
BASE |= {"init_param": {"init_method": "const", "init_const": 0.1}}
HIDDEN = {"reveal_strategy": "encrypted_reveal_in_host"}

MATRICES, BINARY = sample({GUEST: 2, HOST: 3}, rows=41)
MATRICES[HOST][:, 0] = 1.5
X = np.c_[*MATRICES.values(), np.ones(41)]
_random = np.random.default_rng(5)
VALUES, COUNTS = X @ _random.normal(size=6) + _random.normal(size=41), _random.poisson(np.exp(X[:, 1] / 2 + X[:, 3]))
WEIGHTS, EXPOSURES, CLASSES = _random.uniform(-0.5, 5, 41), _random.uniform(0.5, 2, 41), _random.integers(3, size=41)

# Each row's loss and its derivative, given the score and the label.
LOSSES = {
    "logistic": lambda z, y: (np.log(2) - (y - 0.5) * z + z**2 / 8, z / 4 - y + 0.5),
    "squared": lambda z, y: ((z - y) ** 2 / 2, z - y),
    "poisson": lambda z, y: (np.exp(z) - y * z, np.exp(z) - y),
}


@pytest.fixture(scope="module", autouse=True)
def _few_keys():
    """Making keys would be most of the cost. Members that run together still get different ones."""
    with patch.object(peers, "PrivateKey", cycle([PrivateKey() for _ in range(3)]).__next__):
        yield


def pooled(loss, y, *, x=X, weights=None, offsets=0, batch_size=-1, momentum=0, epochs=3):
    """The weights after each epoch, and each epoch's loss."""
    s = np.ones(len(y)) if weights is None else weights / weights.mean()
    alpha = np.append(np.full(x.shape[1] - 1, 0.1), 0)
    w, velocity, history, losses = np.full(x.shape[1], 0.1), 0, [], []
    for epoch in range(epochs):
        seen = []
        for rows in draw_batches(len(y), batch_size, 3, seed=0):
            values, slopes = LOSSES[loss](x @ w + offsets, y)
            seen.append(np.mean((s * values)[rows]) + alpha @ w**2 / 2)
            step = 0.2 / np.sqrt(1 + epoch) * (x[rows].T @ (s * slopes)[rows] / len(rows) + alpha * w)
            velocity = momentum * velocity + step
            w = w - step - momentum * velocity
        history.append(w)
        losses.append(np.mean(seen))
    return history, losses


def tables(labels, matrices=MATRICES, **extra):
    made = tables_of(matrices, labels)
    for name, column in extra.items():
        made[GUEST] = made[GUEST].with_rows(made[GUEST].rows.append_column(name, [column]))
    return made | {GUEST: replace(made[GUEST], weight="weight" if "weight" in extra else None)}


def run(module, parameters, *, after=None, guest=None, **inputs):
    """Runs the module, and holds its transcript to its declaration."""
    given = {
        member: Given(
            BASE | parameters | ((guest or {}) if member == GUEST else {}),
            {name: by_member[member] for name, by_member in inputs.items()},
            after.produced[member].model if after else None,
        )
        for member in next(iter(inputs.values()))
    }
    done = run_in_memory(module, given)
    usage = usage_of(module, {m: g.parameters for m, g in given.items()}, inputs, has_model=bool(after))
    assert not module.review(usage).faults
    declared = {(m.kind, m.sender, m.receiver): m for m in module.messages if not m.when or m.when(usage)}
    classes = len(done.produced[GUEST].model.get("one_vs_rest", "1")) if done.produced[GUEST].model else 1
    for (kind, sender, receiver), count in Counter((s.kind, s.sender, s.receiver) for s in done.transcript).items():
        times = declared[kind, sender.role, receiver.role].times
        assert not times or count == times(usage) * classes
    for sent in done.transcript:
        if sent.kind != "scores":
            assert not any(isinstance(part, float | str | np.ndarray | pa.Table) for part in leaves(sent.value))
    return done


def usage_of(module, parameters, inputs=("train_data",), *, has_model=False):
    checked = {member: module.parameters.model_validate(given) for member, given in parameters.items()}
    return Usage(checked, frozenset(inputs), has_model)


def weights_of(done, position=None):
    models = [p.model if position is None else p.model["one_vs_rest"][position] for p in done.produced.values()]
    return [*(weight for model in models for weight in model["weights"].values()), models[0]["intercept"]]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("module", "loss", "labels", "link", "parameters"),
    [
        (LR, "logistic", BINARY, expit, {}),
        (LINR, "squared", VALUES, np.asarray, {}),
        (POISSON, "poisson", COUNTS, np.exp, {}),
        (SSHE_LR, "logistic", BINARY, expit, {"optimizer": "nesterov_momentum_sgd"}),
        (SSHE_LINR, "squared", VALUES, np.asarray, {"reveal_every_iter": True}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_weights_losses_and_scores_equal_those_of_pooled_rows(module, loss, labels, link, parameters, weighted):
    weights, size = (WEIGHTS, 22) if weighted else (None, -1)
    train = tables(labels, weight=weights) if weighted else tables(labels)
    done = run(module, parameters | {"batch_size": size}, train_data=train)
    history, losses = pooled(loss, labels, weights=weights, batch_size=size, momentum=0.9 * ("optimizer" in parameters))
    assert weights_of(done) == pytest.approx(history[-1], abs=1e-5)
    assert losses_of(done) == pytest.approx(losses, abs=1e-5)
    assert output(done, "predict_score") == pytest.approx(link(X @ history[-1]), abs=1e-4)


def test_sample_weights_with_several_hosts_are_refused():
    matrices, labels = sample(TRIO, rows=41)
    with pytest.raises(TaskError, match="sample weights need a single host"):
        run(LR, {}, train_data=tables(labels, matrices, weight=WEIGHTS))


@pytest.mark.parametrize(("module", "first_pass"), [(LR, {"encrypted_rows": 1}), (SSHE_LR, {"introduction": 2})])
def test_one_vs_rest_trains_each_class_on_one_set_of_cross_products(module, first_pass):
    done = run(module, {"max_iter": 2}, train_data=tables(CLASSES * 10))
    expected = [pooled("logistic", 1.0 * np.equal(CLASSES, each), epochs=2)[0][-1] for each in range(3)]
    np.testing.assert_allclose([weights_of(done, each) for each in range(3)], expected, atol=1e-5)
    assert output(done, "predict_result") == ((X @ np.transpose(expected)).argmax(axis=1) * 10).tolist()
    assert Counter(sent.kind for sent in done.transcript).items() >= first_pass.items()


def test_each_class_hides_the_hosts_progress_with_new_masks():
    matrices, _ = sample(dict.fromkeys(TRIO, 1), rows=41)
    done = run(LR, {"max_iter": 1}, train_data=tables(CLASSES, matrices))
    unmoved = [sent.value[1] for sent in done.transcript if sent.kind == "progress"]  # each is a masked 0
    assert len(set(unmoved)) == 2 * 3


def test_cross_validation_scores_each_fold_with_a_model_of_the_others():
    done = run(LINR, {"cv_param": {"need_cv": True, "n_splits": 2, "shuffle": False}}, train_data=tables(VALUES))
    scores = dict(zip(output(done, "id"), output(done, "predict_score"), strict=True))
    for fold, held in enumerate(np.array_split(sorted(range(41), key=str), 2)):
        history, _ = pooled("squared", np.delete(VALUES, held), x=np.delete(X, held, axis=0))
        found = [scores[f"customer-{row}#fold{fold}#validate"] for row in held]
        assert found == pytest.approx(X[held] @ history[-1], abs=1e-5)


def test_folds_too_small_to_hide_their_rows_fail_before_any_gradient():
    with pytest.raises(TaskError, match="4 folds would reveal rows: each fold needs 12 rows"):
        run(LR, {"cv_param": {"need_cv": True, "n_splits": 4}}, train_data=tables(BINARY))


def test_all_folds_together_give_no_more_sums_than_one_training_may():
    parameters = {"cv_param": {"need_cv": True, "n_splits": 3}, "batch_size": 12, "max_iter": 1}
    done = run(LINR, parameters, train_data=tables(VALUES))
    batches = sum(sent.kind == "masked_products" for sent in done.transcript)
    assert 0 < batches * MATRICES[HOST].shape[1] <= len(VALUES) / 4


def test_early_stopping_gives_every_member_its_weights_of_the_best_epoch():
    history, _ = pooled("squared", VALUES, epochs=4)
    stopping = {"max_iter": 4, "validation_freqs": 1, "early_stopping_rounds": 2}
    done = run(LINR, stopping, train_data=tables(VALUES), validate_data=tables(X @ history[1]))
    assert weights_of(done) == pytest.approx(history[1], abs=1e-5)
    assert {produced.summary["best_iteration"] for produced in done.produced.values()} == {1}


def test_calibration_brings_the_held_out_mean_to_the_observed_rate_and_keeps_the_ranking():
    random = np.random.default_rng(0)

    def rows(count):
        matrices = {GUEST: random.normal(size=(count, 1)), HOST: random.normal(size=(count, 1))}
        chances = expit(matrices[GUEST][:, 0] + matrices[HOST][:, 0] - 4.8)
        # Systematic sampling along the chances: the rate of 2% then carries little noise of its own.
        order, labels = np.argsort(chances), np.zeros(count, np.int64)
        labels[order] = np.diff(np.floor(np.cumsum(chances[order]) + 0.5), prepend=0)
        return tables(labels, matrices), labels

    (train, _), (held_out, labels) = rows(1500), rows(20_000)
    parameters = {"max_iter": 12, "learning_rate": 3, "decay": 0, "alpha": 0}
    trained = run(LR, parameters, guest={"calibrate": True}, train_data=train)
    scores = output(run(LR, {}, after=trained, test_data=held_out), "predict_score")
    assert 0.015 < labels.mean() < 0.025
    assert np.mean(scores) == pytest.approx(labels.mean(), rel=0.1)
    assert "calibration" not in trained.produced[HOST].model
    del trained.produced[GUEST].model["calibration"]
    plain = output(run(LR, {}, after=trained, test_data=held_out), "predict_score")
    assert np.mean(plain) > 5 * labels.mean()
    assert roc_auc_score(labels, scores) == pytest.approx(roc_auc_score(labels, plain))


@pytest.mark.parametrize("margins", [np.zeros(100), np.arange(100.0) * 1e6], ids=["constant", "separating"])
def test_calibration_is_finite_whatever_the_margins(margins):
    line = calibrate(margins, 1.0 * (np.arange(100) >= 70))
    assert expit(line["slope"] * margins + line["intercept"]).mean() == pytest.approx(0.3, abs=0.01)


def test_a_model_without_classes_or_epochs_still_predicts():
    shares = {GUEST: {"weights": {"x1": 2.0}, "intercept": 1.0}, HOST: {"weights": {"x2": -1.0}, "intercept": 0.0}}
    rest = {"threshold": 0.7, "hosts": [HOST.party]}
    given = {m: Given({}, {"test_data": table}, shares[m] | rest) for m, table in tables(BINARY).items()}
    done, expected = run_in_memory(LR, given), expit(2 * X[:, 1] - X[:, 4] + 1)
    assert output(done, "predict_score") == pytest.approx(expected)
    assert output(done, "predict_result") == (expected > 0.7).tolist()


def test_poisson_takes_the_exposure_as_an_offset_and_remembers_its_column():
    data = tables(COUNTS, years=EXPOSURES)
    trained = run(POISSON, {"exposure_colname": "years"}, train_data=data)
    history, losses = pooled("poisson", COUNTS, offsets=np.log(EXPOSURES))
    assert weights_of(trained) == pytest.approx(history[-1], abs=1e-5)
    assert losses_of(trained) == pytest.approx(losses, abs=1e-5)
    scores = output(run(POISSON, {}, after=trained, test_data=data), "predict_score")
    assert scores == pytest.approx(EXPOSURES * np.exp(X @ history[-1]), rel=1e-4)
    opened = {(sent.receiver, len(sent.value)) for sent in trained.transcript if sent.kind == "opened_share"}
    assert opened == {(GUEST, 2 + 2), (HOST, 3)}  # sums by column, never values by row
    with pytest.raises(TaskError, match="'years'"):
        run(POISSON, {}, after=trained, test_data=tables(COUNTS))


@pytest.mark.parametrize(
    ("data", "parameters", "detail"),
    [
        (tables(-COUNTS), {}, "cannot be counts"),
        (tables(COUNTS, years=-EXPOSURES), {"exposure_colname": "years"}, "'years' has negative values"),
        (tables(COUNTS), {"learning_rate": 1e3}, "diverged"),
    ],
)
def test_poisson_names_what_it_cannot_train_on(data, parameters, detail):
    with pytest.raises(TaskError, match=detail):
        run(POISSON, parameters, train_data=data)


def test_shared_weights_are_opened_only_at_the_end_also_when_resumed_or_kept():
    history, _ = pooled("squared", VALUES)
    move = np.linalg.norm(history[2] - history[1])
    parameters = BASE | {"early_stop": "weight_diff", "tol": 1.001 * move, "max_iter": 9}
    parameters |= {"callback_param": {"callbacks": ["ModelCheckpoint"]}}
    given = {member: Given(parameters, {"train_data": table}) for member, table in tables(VALUES).items()}
    for epochs in (3, 1):
        done = run_in_memory(SSHE_LINR, given, checkpoint_always=True)
        assert weights_of(done) == pytest.approx(history[2], abs=1e-5)
        assert [list(produced.kept) for produced in done.produced.values()] == [[2], [2]]
        for member, each_epoch in ((GUEST, [1, 1]), (HOST, [0, 0])):
            opened = [len(s.value) for s in done.transcript if (s.kind, s.receiver) == ("opened_share", member)]
            assert opened == [*each_epoch * epochs, 3]


def test_the_hosts_weights_can_stay_unknown_to_both_through_warm_start_and_predict():
    data, (history, _) = tables(VALUES), pooled("squared", VALUES)
    first = run(SSHE_LINR, HIDDEN | {"max_iter": 1}, train_data=data)
    trained = run(SSHE_LINR, HIDDEN, after=first, train_data=data)
    scores = output(run(SSHE_LINR, {}, after=trained, test_data=data), "predict_score")
    assert scores == pytest.approx(X @ history[-1], abs=1e-5)
    guest, host = trained.produced.values()
    assert (host.model["weights"], host.summary["coef"], "x2" in json.dumps(guest.model)) == ({}, {}, False)
    assert all(abs(int(share)) > 2**80 for each in (guest, host) for share in each.model["split"]["shares"])
    with pytest.raises(TaskError, match="hides the host's weights"):
        run(SSHE_LINR, {"max_iter": 5}, after=trained, train_data=data)


def test_shared_weights_that_diverge_fail_the_task():
    with pytest.raises(TaskError, match="diverged"):
        run(SSHE_LINR, {"learning_rate": 1e4, "max_iter": 9}, train_data=tables(VALUES))


@pytest.mark.parametrize(
    ("module", "members", "parameters", "path"),
    [
        (SSHE_LR, MATRICES, {"optimizer": "adam"}, "optimizer"),
        (SSHE_LR, MATRICES, {"penalty": "L1"}, "penalty"),
        (SSHE_LR, MATRICES, {"validation_freqs": 1}, "validation_freqs"),
        (SSHE_LR, MATRICES, HIDDEN | {"reveal_every_iter": True}, "reveal_strategy"),
        (SSHE_LINR, TRIO, {}, "reveal_every_iter"),
        (POISSON, TRIO, {}, ""),
    ],
)
def test_what_a_protocol_cannot_do_is_refused_at_submit(module, members, parameters, path):
    review = module.review(usage_of(module, dict.fromkeys(members, parameters)))
    assert [fault.path for fault in review.faults] == [path]


def longest_chain(module, made, **parameters):
    """The most messages of a training in which each is sent only after the one before it has arrived."""
    depth, send, receive = Counter(), Context.send, Context.receive

    def stamped(self, receiver, kind, value):
        send(self, receiver, kind, [depth[self.member] + 1, value])

    def unstamped(self, sender, kind):
        stamp, value = receive(self, sender, kind)
        depth[self.member] = max(depth[self.member], stamp)
        return value

    with patch.object(Context, "send", stamped), patch.object(Context, "receive", unstamped):
        run_in_memory(module, {m: Given(BASE | parameters, {"train_data": table}) for m, table in made.items()})
    return max(depth.values())


@pytest.mark.parametrize(
    ("made", "round_trips"),
    [(tables(BINARY), 1), (tables_of(*sample(TRIO, rows=24)), 1.5), (tables(BINARY, weight=WEIGHTS), 2)],
    ids=["one host", "two hosts", "sample weights"],
)
def test_a_step_that_ends_an_epoch_takes_at_most_two_round_trips(made, round_trips):
    short, long = (longest_chain(LR, made, max_iter=steps) for steps in (2, 3))
    assert (long - short) / 2 == round_trips
