"""Warm starts and kept models, against training written out in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from fedflow.components import hetero_lr, homo_lr
from fedflow.runtime.kept import MOST_KEPT, Kept
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from tests.components import test_hetero_lr as vertical
from tests.components import test_homo_lr as horizontal

MATRICES, LABELS = vertical.sample(vertical.PAIR)
TABLES = vertical.tables_of(MATRICES, LABELS)


def keeping(save_freq):
    return {"callback_param": {"callbacks": ["ModelCheckpoint"], "save_freq": save_freq}}


def taylor_descent(x, labels, weights, epochs):
    """RMSprop with a fresh memory, whose learning rate decays by the epoch's number."""
    square = 0
    for epoch in epochs:
        gradient = x.T @ (x @ weights / 4 - labels + 0.5) / len(x) + 0.01 * np.append(weights[:-1], 0)
        square = 0.99 * square + 0.01 * gradient**2
        weights = weights - 0.15 / np.sqrt(1 + epoch) * gradient / np.sqrt(square + 1e-6)
    return weights


def vertical_members(models, tables=TABLES, **parameters):
    return {m: Given(vertical.BASE | parameters, {"train_data": tables[m]}, models[m]) for m in tables}


@pytest.fixture(scope="module")
def first():
    return vertical.train(TABLES, max_iter=3, **keeping(2))


@pytest.fixture
def models(first):
    return {member: produced.model for member, produced in first.produced.items()}


def test_hetero_lr_keeps_each_members_share_at_every_second_epoch_from_the_first(first):
    x = np.c_[*MATRICES.values(), np.ones(len(LABELS))]
    guest, host = first.produced.values()
    assert list(guest.kept) == list(host.kept) == [0, 2]
    assert (guest.kept[2], host.kept[2]) == (guest.model, host.model)
    kept = [*guest.kept[0]["weights"].values(), *host.kept[0]["weights"].values(), guest.kept[0]["intercept"]]
    np.testing.assert_allclose(kept, taylor_descent(x, LABELS, np.zeros(8), [0]), atol=1e-5)


def test_hetero_lr_goes_on_counting_epochs_up_to_max_iter_also_when_it_resumes(models):
    x = np.c_[*MATRICES.values(), np.ones(len(LABELS))]
    expected = taylor_descent(x, LABELS, taylor_descent(x, LABELS, np.zeros(8), range(3)), range(3, 6))
    members = vertical_members(models, max_iter=6)
    for _ in ("from the model", "from the checkpoints that the first attempt left"):
        run = run_in_memory(hetero_lr.MODULE, members, checkpoint_always=True)
        np.testing.assert_allclose(vertical.weights_of(run), expected, atol=1e-5)
        guest = run.produced[vertical.GUEST]
        assert next(result for result in guest.results if result.type == "curve").x == [3, 4, 5]
        assert (guest.model["epochs"], guest.kept, list(members[vertical.GUEST].checkpoints)) == (6, {}, [4, 5])


def test_hetero_lr_leaves_a_model_that_has_reached_max_iter_as_it_is(models):
    run = run_in_memory(hetero_lr.MODULE, vertical_members(models, max_iter=3))
    assert {member: produced.model for member, produced in run.produced.items()} == models


def test_a_warm_start_names_the_columns_or_hosts_or_intercept_that_differ(models):
    host = TABLES[vertical.HOST]
    renamed = replace(host, rows=host.rows.rename_columns(["id", "x0", "x1", "x2", "age"]))
    other_hosts = {member: model | {"hosts": [7]} for member, model in models.items()}
    for members, message in (
        (vertical_members(models, TABLES | {vertical.HOST: renamed}), "model has 'x3', and only the table has 'age'"),
        (vertical_members(other_hosts), r"trained with the hosts \[7\]"),
        (vertical_members(models, init_param={"fit_intercept": False}), "has an intercept"),
    ):
        with pytest.raises(TaskError, match=message):
            run_in_memory(hetero_lr.MODULE, members)


def test_homo_lr_trains_max_iter_more_epochs_whatever_the_order_of_the_columns():
    ones = {"init_param": {"init_method": "ones"}, "max_iter": 3}
    earlier = run_in_memory(homo_lr.MODULE, horizontal.given(**ones))
    members = {
        m: Given(
            horizontal.PARAMETERS | ones, {"train_data": horizontal.table(*rows, "cba")}, earlier.produced[m].model
        )
        for m, rows in horizontal.DATA.items()
    }
    x, y = (np.concatenate(parts) for parts in zip(*horizontal.DATA.values(), strict=True))
    x, weights = np.c_[x, np.ones(len(x))], np.ones(4)
    for epoch in [0, 1, 2, 0, 1, 2]:  # averaging one full-batch step is a step on the pooled rows
        gradient = x.T @ (expit(x @ weights) - y) / len(y) + 0.05 * np.append(weights[:-1], 0)
        weights = weights - 0.3 / np.sqrt(1 + epoch) * gradient
    run = run_in_memory(homo_lr.MODULE, members)
    np.testing.assert_allclose(horizontal.weights(run), weights[[2, 1, 0, 3]], atol=1e-7)


@pytest.mark.parametrize(("aggregate_iters", "steps"), [(1, [2, 5]), (2, [3, 5])])
def test_homo_lr_keeps_the_average_that_follows_every_third_epoch(aggregate_iters, steps):
    run = run_in_memory(homo_lr.MODULE, horizontal.given(aggregate_iters=aggregate_iters, **keeping(3)))
    shorter = run_in_memory(homo_lr.MODULE, horizontal.given(aggregate_iters=aggregate_iters, max_iter=6))
    for member, produced in run.produced.items():
        assert list(produced.kept) == steps
        assert produced.kept[5] == shorter.produced[member].model


def test_only_the_newest_models_are_kept_and_none_of_an_abandoned_attempt(tmp_path):
    kept, rerun = Kept(tmp_path, 0), Kept(tmp_path, 1)
    for path in [*map(kept.path, range(MOST_KEPT + 9)), rerun.path(0)]:
        path.touch()
    kept.trim(MOST_KEPT + 4)
    assert (kept.steps(), rerun.steps()) == (list(range(5, MOST_KEPT + 5)), [0])
