"""The frame that learners run in: horizontally through HomoLR, and vertically through a learner of its own."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from fedflow.components.homo_lr import MODULE as HOMO_LR
from fedflow.components.homo_lr import HomoLRParameters
from fedflow.components.training.frame import run_learner
from fedflow.components.training.learner import Description, Fitted, Learner
from fedflow.components.training.messages import VERTICAL_MESSAGES, scorings
from fedflow.components.training.parameters import TrainingParameters
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Message, Module, Usage

GUEST, HOST = Member("guest", 1), Member("host", 2)
QUICK = {"optimizer": "sgd", "alpha": 0.1, "learning_rate": 1, "decay": 0, "max_iter": 6, "tol": 0}
CONVERGING = QUICK | {"max_iter": 400, "early_stop": "weight_diff", "tol": 1e-7}


def sample(rows, classes=(0, 1)):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, 2))
    cuts = np.linspace(-1.5, 1.5, len(classes) + 1)[1:-1]
    return x, np.array(classes)[np.digitize(x @ [1, -1] + random.normal(size=rows), cuts)]


def table(x, y, w=None):
    columns = {"id": [f"{n:03}" for n in range(len(y))], "y": y, "a": x[:, 0], "b": x[:, 1]}
    return Table(pa.table(columns if w is None else columns | {"w": w}), "y", None if w is None else "w")


def horizontal(parameters, guest, host, validate=None, model=None):
    members = {GUEST: {"train_data": table(*guest)}, HOST: {"train_data": table(*host)}}
    for inputs, rows in zip(members.values(), validate or (), strict=False):
        inputs["validate_data"] = table(*rows)
    return {member: Given(parameters, inputs, model) for member, inputs in members.items()}


def homo_lr(*arguments, **more):
    return run_in_memory(HOMO_LR, horizontal(*arguments, **more)).produced


def pooled(x, y, w=None):
    fit = LogisticRegression(C=1 / (0.1 * len(y)), tol=1e-10).fit(x, y, None if w is None else w / w.mean())
    return np.append(fit.coef_, fit.intercept_)


def weights(model):
    return np.array([*model["weights"], model["intercept"]])


def test_sample_weights_count_across_members_as_in_the_pooled_rows():
    guest, host = (*sample(30), np.linspace(0, 9, 30)), (*sample(50), np.linspace(2, 1, 50))
    expected = pooled(*map(np.concatenate, zip(guest, host, strict=True)))
    np.testing.assert_allclose(weights(homo_lr(CONVERGING, guest, host)[HOST].model), expected, atol=1e-4)


def test_one_vs_rest_covers_classes_that_only_one_member_has():
    guest, host = sample(30, ["ant", "cat"]), sample(50, ["ant", "bee", "cat"])
    run = run_in_memory(HOMO_LR, horizontal(CONVERGING, guest, host))
    x, y = map(np.concatenate, zip(guest, host, strict=True))
    expected = np.array([pooled(x, y == name) for name in ("ant", "bee", "cat")])
    chances = expit(np.c_[guest[0], np.ones(30)] @ expected.T)
    produced = run.produced[GUEST]
    rows = produced.tables[0].rows.to_pydict()
    np.testing.assert_allclose([list(json.loads(text).values()) for text in rows["predict_detail"]], chances, atol=1e-4)
    assert rows["predict_score"] == pytest.approx(chances.max(axis=1), abs=1e-4)
    assert rows["predict_result"] == [("ant", "bee", "cat")[n] for n in chances.argmax(axis=1)]
    assert [sent.value for sent in run.transcript if sent.kind == "more_classes"] == [["bee"]]
    assert HOMO_LR.weights(produced.model).columns == ["feature", "class ant", "class bee", "class cat"]
    replayed = run_in_memory(HOMO_LR, {GUEST: Given({}, {"test_data": table(*guest)}, produced.model)})
    assert replayed.produced[GUEST].tables[0].rows["predict_detail"].to_pylist() == rows["predict_detail"]


@pytest.mark.parametrize("classes", [(-1, 1), (1.0, 2.0), ("no", "yes")])
def test_any_two_labels_train_as_0_and_1_do(classes):
    plain = homo_lr(QUICK, sample(30), sample(50))[HOST].tables[0].rows.to_pydict()
    named = homo_lr(QUICK, sample(30, classes), sample(50, classes))[HOST].tables[0].rows.to_pydict()
    assert named["predict_score"] == plain["predict_score"]
    assert named["predict_result"] == [classes[n] for n in plain["predict_result"]]


def test_a_kept_one_vs_rest_model_holds_every_class_and_can_start_a_training():
    data = sample(30, [0, 1, 2]), sample(50, [0, 1, 2])
    whole = homo_lr(QUICK | {"callback_param": {"callbacks": ["ModelCheckpoint"], "save_freq": 2}}, *data)[HOST]
    assert list(whole.kept) == [1, 3, 5]
    assert homo_lr(QUICK | {"max_iter": 2}, *data, model=whole.kept[3])[HOST].model == whole.model
    with pytest.raises(TaskError, match=r"does not have the classes \[7\]"):
        homo_lr(QUICK, data[0], sample(50, [0, 7]), model=whole.model)


def test_the_proximal_term_pulls_local_epochs_back_to_the_average():
    data, settings = (sample(30), sample(50)), QUICK | {"max_iter": 2, "aggregate_iters": 2}
    settings["init_param"] = {"init_method": "ones"}
    first = weights(homo_lr(settings | {"max_iter": 1}, *data)[HOST].model)
    free = weights(homo_lr(settings, *data)[HOST].model)
    pulled = weights(homo_lr(settings | {"use_proximal": True, "mu": 0.3}, *data)[HOST].model)
    np.testing.assert_allclose(pulled, free - 0.3 * (first - 1), atol=1e-8)


@pytest.mark.parametrize("shuffle", [True, False])
def test_cross_validation_scores_scikit_learns_folds_and_gives_no_model(shuffle):
    guest, host = sample(31), sample(50)
    folds = {"need_cv": True, "n_splits": 3, "shuffle": shuffle, "random_seed": 9}
    produced = homo_lr(CONVERGING | {"cv_param": folds}, guest, host)[GUEST]
    cut, aucs, ids = KFold(3, shuffle=shuffle, random_state=9 if shuffle else None), [], []
    for fold, ((own, held), (other, _)) in enumerate(zip(cut.split(guest[0]), cut.split(host[0]), strict=True)):
        fit = pooled(np.r_[guest[0][own], host[0][other]], np.r_[guest[1][own], host[1][other]])
        aucs.append(roc_auc_score(guest[1][held], guest[0][held] @ fit[:2]))
        ids += [f"{n:03}#fold{fold}#train" for n in own] + [f"{n:03}#fold{fold}#validate" for n in held]
    assert [produced.summary[f"fold_{n}"]["scores"]["validate"]["auc"] for n in range(3)] == pytest.approx(aucs)
    assert produced.summary["mean"]["validate"]["auc"] == pytest.approx(np.mean(aucs))
    assert produced.tables[0].ids.to_pylist() == ids
    assert produced.model is None


def test_horizontal_members_stop_together_at_the_best_mean_score():
    data, validate = (sample(30), sample(50)), (sample(21), sample(44))
    settings = QUICK | {"max_iter": 30, "learning_rate": 0.2, "validation_freqs": 1, "metrics": ["auc"]}
    free = homo_lr(settings, *data, validate)
    curves = [free[member].summary["validation_metrics"]["validate"]["auc"] for member in (GUEST, HOST)]
    mean = np.average(curves, axis=0, weights=[21, 44]).round(8)
    last = next(epoch for epoch in range(30) if epoch - mean[: epoch + 1].argmax() == 2)
    expected = homo_lr(settings | {"max_iter": last - 1}, *data)[HOST].model
    for produced in homo_lr(settings | {"early_stopping_rounds": 2}, *data, validate).values():
        assert (produced.summary["best_iteration"], len(produced.summary["loss_history"])) == (last - 2, last + 1)
        assert produced.model == expected


def test_a_training_row_is_not_written_again_as_a_validation_row():
    guest, host = sample(30), sample(50)
    produced = homo_lr(QUICK, guest, host, (guest, sample(21)))
    assert Counter(produced[GUEST].tables[0].rows["type"].to_pylist()) == {"train": 30}
    assert Counter(produced[HOST].tables[0].rows["type"].to_pylist()) == {"train": 50, "validate": 21}


def test_an_attempt_resumes_within_any_fold_and_class():
    settings = QUICK | {"max_iter": 3, "validation_freqs": 1, "early_stopping_rounds": 2}
    settings["cv_param"] = {"need_cv": True, "n_splits": 2}
    members = horizontal(settings, sample(60, [0, 1, 2]), sample(70, [0, 1, 2]))
    whole = run_in_memory(HOMO_LR, members, checkpoint_always=True)
    for step in sorted(members[HOST].checkpoints)[:0:-3]:
        for later in [saved for saved in members[HOST].checkpoints if saved > step]:
            del members[HOST].checkpoints[later]
        resumed = run_in_memory(HOMO_LR, members, attempt=1)
        assert resumed.produced == whole.produced
        assert len(resumed.transcript) < len(whole.transcript)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ((np.ones((3, 2)), [0, 1, None]), "missing values"),
        ((np.ones((3, 2)), [0.5, 1, 2]), "whole numbers"),
        ((np.ones((3, 2)), ["a", "b", "a"]), "same label_type"),
        ((np.ones((101, 2)), range(101)), "at most 100"),
        ((np.ones((3, 2)), [0, 1, 1], [1, -1, 1]), "0 or more"),
        ((np.ones((3, 2)), [0, 1, 1], [0, 0, 0]), "add up to 0"),
        ((np.ones((0, 2)), []), "no rows"),
    ],
)
def test_rows_that_cannot_train_a_classifier_are_refused_with_the_cause(rows, words):
    with pytest.raises(TaskError, match=words):
        homo_lr(QUICK, sample(30), rows)


def test_early_stopping_without_its_inputs_is_refused_at_submit():
    parameters = HomoLRParameters(callback_param={"callbacks": ["earlystopping"], "early_stopping_rounds": 2})
    faults = HOMO_LR.review(Usage(dict.fromkeys([GUEST, HOST], parameters), frozenset(["train_data"]), False)).faults
    assert [fault.message.split()[-1] for fault in faults] == ["validation_freqs", "validate_data"]


def test_settings_that_no_callback_asks_for_are_noted():
    parameters = HomoLRParameters(callback_param={"validation_freqs": 2})
    (note,) = parameters.notes()
    assert parameters.validation.validation_freqs is None
    assert "PerformanceEvaluate" in note.message


class Counting(Learner):
    """A vertical regression that predicts the number of epochs done, which only the host knows."""

    regression = True

    def prepare(self, tables, model):
        pass

    def fit(self, training):
        model = {}
        for epoch in range(10):
            model["epochs"] = epoch + 1
            if training.end_epoch(epoch, lambda: model):
                break
        return Fitted(model, {"last": epoch, "ids": training.table.ids.to_pylist()})

    def score(self, model, tables):
        if self.holds_labels:
            return {split: self.context.receive(HOST, "scores") for split in tables}
        for rows in tables.values():
            self.context.send(GUEST, "scores", np.full(len(rows), float(model["epochs"])))
        return None

    def describe(self, model):
        return Description()


def count(context, parameters):
    run_learner(Counting(context, parameters))


def vertical(parameters, splits=("train_data", "validate_data")):
    messages = (*VERTICAL_MESSAGES, Message("scores", "host", "guest", "scores"))
    roles = dict.fromkeys(["guest", "host"], f"{__name__}:count")
    module = Module("Counting", "", TrainingParameters, roles, messages=messages)
    labelled = table(np.ones((5, 2)), [2.0, 2.0, 2.0, 2.0, 17.0])  # the median is 2, and the mean is 5
    rows = {GUEST: labelled, HOST: Table(labelled.rows.drop_columns("y"))}
    return run_in_memory(module, {member: Given(parameters, dict.fromkeys(splits, rows[member])) for member in rows})


@pytest.mark.parametrize(("first_only", "best"), [(False, 1), (True, 4)])
def test_a_vertical_host_keeps_its_share_of_the_best_epoch_and_learns_only_flags(first_only, best):
    callbacks = {"callbacks": ["EarlyStopping"], "validation_freqs": 1, "early_stopping_rounds": 2}
    run = vertical({"callback_param": callbacks | {"use_first_metric_only": first_only}})
    for produced in run.produced.values():
        assert produced.model == {"epochs": best + 1}
        assert (produced.summary["best_iteration"], produced.summary["last"]) == (best, best + 2)
    told = [sent.value for sent in run.transcript if sent.receiver == HOST and sent.kind != "resume_step"]
    assert {type(flag) for flags in told for flag in flags} == {bool}
    row = run.produced[GUEST].tables[0].rows.to_pylist()[0]
    assert (row["predict_result"], json.loads(row["predict_detail"])) == (best + 1, {"label": best + 1})


@pytest.mark.parametrize("every", [None, 3, [0, 4, 10]])
@pytest.mark.parametrize("need_cv", [False, True])
def test_the_declared_count_of_scorings_is_what_is_sent(every, need_cv):
    parameters = {"validation_freqs": every, "cv_param": {"need_cv": need_cv, "n_splits": 2}}
    splits = ("train_data", "validate_data", "test_data")
    usage = Usage({GUEST: TrainingParameters(**parameters)}, frozenset(splits), False)
    assert Counter(sent.kind for sent in vertical(parameters, splits).transcript)["scores"] == scorings(usage, 10)


@pytest.mark.parametrize(
    ("settings", "columns", "rows"),
    [
        ({}, ["id", "fold_num"], 10),
        ({"history_value_type": "instance"}, ["id", "a", "b"], 10),
        ({"output_fold_history": False}, ["id", "a", "b"], 5),
    ],
)
def test_vertical_members_reach_the_same_folds_without_sending_ids(settings, columns, rows):
    run = vertical({"cv_param": {"need_cv": True, "n_splits": 2, **settings}})
    guest, host = run.produced.values()
    assert guest.summary["fold_1"]["ids"] == host.summary["fold_1"]["ids"] != host.summary["fold_0"]["ids"]
    assert {sent.kind for sent in run.transcript} == {"checkpoints_held", "resume_step", "scores"}
    assert (host.tables[0].rows.column_names, len(host.tables[0])) == (columns, rows)
