from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError

from fedflow.components.hetero_lr import MODULE
from fedflow.components.vertical import encrypted_rows, fixed_point, peers
from fedflow.components.vertical.batches import draw_batches
from fedflow.components.vertical.fixed_point import packing_for
from fedflow.crypto.paillier import PrivateKey
from fedflow.runtime.context import Context
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage

GUEST, HOST, SECOND = Member("guest", 9999), Member("host", 10000), Member("host", 9999)
PAIR, TRIO = {GUEST: 3, HOST: 4}, {GUEST: 3, HOST: 6, SECOND: 2}
BASE = {"max_iter": 4, "learning_rate": 0.15, "alpha": 0.01, "tol": 0, "init_param": {"init_method": "zeros"}}


def sample(widths, rows=60, seed=1):
    """Each member's matrix, and the labels."""
    generator = np.random.default_rng(seed)
    matrices = {member: generator.normal(size=(rows, width)) for member, width in widths.items()}
    margins = np.hstack(list(matrices.values())).sum(axis=1)
    return matrices, (margins + generator.normal(size=rows) > -0.5).astype(np.int64)


def tables_of(matrices, labels):
    tables = {}
    for member, matrix in matrices.items():
        columns = {"id": [f"customer-{row}" for row in range(len(matrix))]}
        columns |= {"y": labels} if member == GUEST else {}
        columns |= {f"x{index}": column for index, column in enumerate(matrix.T)}
        tables[member] = Table(pa.table(columns), "y" if member == GUEST else None)
    return tables


def train(tables, **parameters):
    return run_in_memory(MODULE, {m: Given(BASE | parameters, {"train_data": table}) for m, table in tables.items()})


def predict(trained, tables, **parameters):
    given = {m: Given(parameters, {"test_data": table}, trained.produced[m].model) for m, table in tables.items()}
    return run_in_memory(MODULE, given)


def weights_of(run):
    weights = [weight for produced in run.produced.values() for weight in produced.summary["coef"].values()]
    return np.array([*weights, run.produced[GUEST].summary["intercept"]])


def losses_of(run):
    return next(result for result in run.produced[GUEST].results if result.type == "curve").series["loss"]


def output(run, column):
    return run.produced[GUEST].tables[0].rows[column].to_pylist()


def in_the_clear(matrices, labels, **parameters):
    """The same training on the joined table, row by row: the weights after each epoch, and each epoch's loss."""
    p = {"optimizer": "rmsprop", "penalty": "L2", "batch_size": -1} | BASE | parameters
    x = np.hstack([*matrices.values(), np.full((len(labels), 1), p["init_param"].get("fit_intercept", True))])
    y = 2 * labels - 1
    alpha = np.append(np.full(x.shape[1] - 1, p["alpha"]), 0)
    l1, l2 = alpha * (p["penalty"] == "L1"), alpha * (p["penalty"] == "L2")
    batches = draw_batches(len(y), p["batch_size"], max(matrix.shape[1] for matrix in matrices.values()), seed=0)
    w, first, second = np.zeros((3, x.shape[1]))
    w += p["init_param"]["init_method"] == "ones"
    history, losses, steps = [], [], 0
    for epoch in range(p["max_iter"]):
        rate, batch_losses = p["learning_rate"] / np.sqrt(1 + epoch), []
        for rows in batches:
            z, steps = x[rows] @ w, steps + 1
            batch_losses.append(np.mean(np.log(2) - y[rows] * z / 2 + z**2 / 8) + l1 @ abs(w) + l2 @ w**2 / 2)
            g = x[rows].T @ (z / 4 - y[rows] / 2) / len(rows) + l2 * w
            if p["optimizer"] == "rmsprop":
                second = 0.99 * second + 0.01 * g**2
                w = w - rate * g / np.sqrt(second + 1e-6)
            elif p["optimizer"] == "adam":
                first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
                w = w - rate * first / (1 - 0.9**steps) / (np.sqrt(second / (1 - 0.999**steps)) + 1e-8)
            elif p["optimizer"] == "nesterov_momentum_sgd":
                previous, first = first, 0.9 * first - rate * g
                w = w - 0.9 * previous + 1.9 * first
            else:
                w = w - rate * g
            w = np.sign(w) * np.maximum(abs(w) - rate * l1, 0)
        history.append(w)
        losses.append(np.mean(batch_losses))
    return np.array(history), np.array(losses)


@cache
def recorded(hosts):
    """A shared run, with its data and every member's private key. One host column is all zeros."""
    matrices, labels = sample(PAIR if hosts == 1 else TRIO)
    matrices[HOST][:, 0] = 0
    made = []
    with patch.object(peers, "PrivateKey", lambda: made.append(key := PrivateKey()) or key):
        run = train(tables_of(matrices, labels))
    by_public = {key.public.to_bytes(): key for key in made}
    keys = {sent.sender: by_public[sent.value["key"]] for sent in run.transcript if sent.kind == "introduction"}
    return run, matrices, labels, keys


@pytest.mark.parametrize(
    ("widths", "parameters"),
    [
        (PAIR, {"optimizer": "rmsprop", "batch_size": 25}),
        (PAIR, {"optimizer": "sgd", "penalty": "L1", "alpha": 0.1, "init_param": {"init_method": "ones"}}),
        ({GUEST: 5, HOST: 1}, {"penalty": None, "init_param": {"init_method": "zeros", "fit_intercept": False}}),
        ({GUEST: 0, HOST: 2}, {"optimizer": "adam"}),
        (TRIO, {"optimizer": "nesterov_momentum_sgd", "batch_size": 30}),
    ],
)
def test_weights_losses_and_scores_equal_those_of_training_in_the_clear(widths, parameters):
    matrices, labels = sample(widths)
    run = train(tables_of(matrices, labels), **parameters)
    history, losses = in_the_clear(matrices, labels, **parameters)
    margins = np.hstack(list(matrices.values())) @ history[-1][:-1] + history[-1][-1]
    assert weights_of(run) == pytest.approx(history[-1], abs=1e-5)
    assert losses_of(run) == pytest.approx(losses, abs=1e-5)
    assert output(run, "predict_score") == pytest.approx(1 / (1 + np.exp(-margins)), abs=1e-5)


def test_rows_in_several_chunks_and_columns_in_several_ciphertexts_give_the_same_weights(monkeypatch):
    monkeypatch.setattr(encrypted_rows, "_CHUNK_ROWS", 32)
    monkeypatch.setattr(fixed_point, "_COPIED_ROWS", 32)
    matrices, labels = sample({GUEST: 18, HOST: 21}, rows=84)
    run = train(tables_of(matrices, labels), optimizer="sgd", max_iter=2)
    history, _ = in_the_clear(matrices, labels, optimizer="sgd", max_iter=2)
    assert sum(sent.kind == "encrypted_rows" for sent in run.transcript) == 3 * 2
    assert weights_of(run) == pytest.approx(history[-1], abs=1e-6)


def test_unscaled_columns_keep_their_precision():
    matrices, labels = sample(PAIR)
    matrices[GUEST] *= [1e5, 1, 1e-4]
    matrices[HOST] *= [1, 3e5, 1e-6, 40]
    parameters = {"optimizer": "sgd", "learning_rate": 2e-11}
    history, _ = in_the_clear(matrices, labels, **parameters)
    run = train(tables_of(matrices, labels), **parameters)
    assert weights_of(run) == pytest.approx(history[-1], rel=1e-4, abs=0)


@pytest.mark.parametrize(("rule", "widths"), [("diff", PAIR), ("abs", PAIR), ("weight_diff", TRIO)])
def test_training_stops_at_the_first_epoch_under_the_tolerance(rule, widths):
    matrices, labels = sample(widths)
    history, losses = in_the_clear(matrices, labels, optimizer="sgd")
    measured = {"diff": -np.diff(losses), "weight_diff": np.linalg.norm(np.diff(history, axis=0), axis=1)}
    third = (measured | {"abs": losses[1:]})[rule][1]
    for tol, epochs in [(third * 1.001, 3), (third * 0.999, 4)][: 2 if rule == "weight_diff" else 1]:
        run = train(tables_of(matrices, labels), optimizer="sgd", early_stop=rule, tol=tol, max_iter=9)
        assert {(p.summary["is_converged"], p.summary["iterations"]) for p in run.produced.values()} == {(True, epochs)}
        assert weights_of(run) == pytest.approx(history[epochs - 1], abs=1e-6)


def test_each_member_reports_only_its_own_weights_and_only_the_guest_gets_predictions():
    run, _, labels, _ = recorded(1)
    guest, host = run.produced[GUEST], run.produced[HOST]
    shown = {"intercept": guest.summary["intercept"], **guest.summary["coef"]}
    assert [result.values for result in guest.results if result.type == "weights"] == [shown]
    assert [result.values for result in host.results] == [host.summary["coef"]]
    assert (len(guest.model["weights"]), len(host.model["weights"]), host.tables) == (3, 4, {})
    assert (output(run, "label"), guest.summary["is_converged"]) == (labels.tolist(), False)


def test_validate_data_is_scored_and_not_trained_on():
    trained, matrices, labels, _ = recorded(1)
    tables, held_out = tables_of(matrices, labels), tables_of(*sample(PAIR, rows=5, seed=2))
    run = run_in_memory(MODULE, {m: Given(BASE, {"train_data": tables[m], "validate_data": held_out[m]}) for m in PAIR})
    assert output(run, "type") == ["train"] * 60 + ["validate"] * 5
    expected = output(trained, "predict_score") + output(predict(trained, held_out), "predict_score")
    assert output(run, "predict_score") == expected


@pytest.mark.parametrize("hosts", [1, 2])
def test_predict_needs_no_label_and_finds_columns_by_name(hosts):
    trained, matrices, labels, _ = recorded(hosts)
    tables = {m: Table(t.rows.select(["id", *t.features[::-1]])) for m, t in tables_of(matrices, labels).items()}
    run = predict(trained, tables, predict_param={"threshold": 0.8})
    assert output(run, "predict_score") == output(trained, "predict_score")
    assert output(run, "predict_result") == [int(score > 0.8) for score in output(run, "predict_score")]
    assert (set(output(run, "label")), set(output(run, "type"))) == ({None}, {"predict"})


def test_predict_refuses_a_missing_host_or_column():
    trained, matrices, labels, _ = recorded(2)
    tables = tables_of(matrices, labels)
    with pytest.raises(TaskError, match="use the same hosts"):
        predict(trained, {GUEST: tables[GUEST], HOST: tables[HOST]})
    with pytest.raises(TaskError, match="'x1'"):
        predict(trained, tables | {HOST: Table(tables[HOST].rows.drop_columns("x1"))})


def test_a_new_attempt_resumes_from_the_last_checkpoint_that_all_hold():
    tables = tables_of(*sample(PAIR))
    given = {m: Given(BASE | {"optimizer": "adam", "batch_size": 30}, {"train_data": tables[m]}) for m in PAIR}
    whole = run_in_memory(MODULE, given, checkpoint_always=True)
    del given[HOST].checkpoints[3]
    resumed = run_in_memory(MODULE, given, attempt=1)
    assert sum(sent.kind == "verdict" for sent in resumed.transcript) == 2
    assert weights_of(resumed).tolist() == weights_of(whole).tolist()
    assert losses_of(resumed) == losses_of(whole)


def leaves(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


@pytest.mark.parametrize("hosts", [1, 2])
def test_nothing_about_a_row_crosses_in_the_clear_but_the_declared_scores(hosts):
    run, matrices, labels, _ = recorded(hosts)
    history, _ = in_the_clear(matrices, labels)
    assert weights_of(run) == pytest.approx(history[-1], abs=1e-5)
    revealing = set()
    for sent in run.transcript:
        parts = list(leaves(sent.value))
        assert b"customer" not in sent.data
        assert not any(isinstance(part, float | str | pa.Table) for part in parts), sent.kind
        assert sum(isinstance(part, int) for part in parts) <= 3, sent.kind
        # All else must look like random bytes. Arrays of labels, floats or fixed-point numbers are far from that.
        for part in parts:
            if isinstance(part, bytes | np.ndarray) and sent.kind not in ("introduction", "progress"):
                data = np.frombuffer(part, np.uint8)
                if any(np.bincount(data[lane::8]).max() > 8 + len(data) / 8 / 40 for lane in range(8)):
                    revealing.add(sent.kind)
    assert revealing == ({"scores"} if hosts == 1 else set())
    assert sum(sent.kind == "scores" for sent in run.transcript) == hosts


def test_a_members_own_key_opens_nothing_but_the_sum_of_its_gradient_parts():
    run, matrices, _, keys = recorded(2)
    widths = {member: matrix.shape[1] + 2 * (member == GUEST) for member, matrix in matrices.items()}
    packing = packing_for(60, sum(widths.values()))
    assert len({key.public.n for key in keys.values()}) == 3
    parts = {member: {other: [] for other in keys if other != member} for member in keys}
    for sent in run.transcript:
        key = keys[sent.receiver]
        if sent.kind == "encrypted_rows":
            owner = keys[sent.sender]
            rows = owner.public.ciphertexts(sent.value, 60)
            assert len({row % owner.public.n for row in rows}) == 60  # each has its own randomness
            assert max(map(abs, packing.unpack([owner.decrypt(rows[0])], widths[sent.sender]))) <= 2**23
        elif sent.kind == "masked_products":
            for products in key.public.ciphertexts(sent.value["masked"], widths[sent.sender]):
                assert products % key.public.n != 1  # as the column of zeros would give, unrefreshed
                assert min(packing.unpack([key.decrypt(products)], widths[sent.receiver])) > 2**20 * 60 * 2**46
        elif sent.kind == "gradient_part":
            [part] = key.public.ciphertexts(sent.value, 1)
            assert part % key.public.n != 1  # as the first weights, all zero, would give
            parts[sent.receiver][sent.sender].append(key.decrypt(part))
    for member, by_sender in parts.items():
        steps = list(zip(*by_sender.values(), strict=True))
        assert len(steps) == 4
        for one, other in steps:
            assert min(abs(one), abs(other)).bit_length() > 1900
            assert (one + other).bit_length() < packing.bits * widths[member]
    reports = [int.from_bytes(sent.value[0], signed=True) for sent in run.transcript if sent.kind == "progress"]
    assert min(report.bit_length() for report in reports) > 1000


@pytest.mark.parametrize(
    ("scale", "parameters", "detail"),
    [
        (1, {"optimizer": "sgd", "learning_rate": 1e4, "max_iter": 30}, "outgrew"),
        (1e9, {"max_iter": 1}, "'x.' outgrew"),
        (1e200, {}, "too large for a floating-point number"),
    ],
)
def test_divergence_fails_and_no_member_saves_a_model(monkeypatch, scale, parameters, detail):
    saved = []
    monkeypatch.setattr("fedflow.runtime.memory._MemoryContext.write_model", saved.append)
    matrices, labels = sample(PAIR, rows=16)
    matrices[HOST] *= scale
    with pytest.raises(TaskError, match=detail) as failure:
        train(tables_of(matrices, labels), **parameters)
    assert (failure.value.code, saved) == ("diverged", [])


@pytest.mark.parametrize("rows", [[1, 0, *range(2, 60)], list(range(59))], ids=["order", "count"])
def test_unaligned_rows_are_refused(rows):
    tables = tables_of(*sample(TRIO))
    with pytest.raises(TaskError) as failure:
        train(tables | {SECOND: Table(tables[SECOND].rows.take(rows))})
    assert failure.value.code == "unaligned_rows"


@pytest.mark.parametrize(
    ("member", "change", "detail"),
    [
        (GUEST, lambda table: replace(table, label=None), "no label"),
        (HOST, lambda table: Table(table.rows.select(["id"])), "no feature columns"),
        (HOST, lambda table: Table(table.rows.append_column("city", [["Oslo"] * 60])), "'city'"),
    ],
)
def test_an_unsuitable_table_is_refused_with_the_cause(member, change, detail):
    tables = tables_of(*sample(PAIR))
    with pytest.raises(TaskError, match=detail) as failure:
        train(tables | {member: change(tables[member])})
    assert failure.value.code == "bad_input"


@pytest.mark.parametrize(
    "kind", ["rows_offer", "introduction", "encrypted_rows", "gradient_part", "progress", "scores"]
)
def test_a_malformed_message_is_named(monkeypatch, kind):
    send = Context.send
    monkeypatch.setattr(Context, "send", lambda self, to, k, value: send(self, to, k, b"?" if k == kind else value))
    with pytest.raises(TaskError, match=kind) as failure:
        train(tables_of(*sample(PAIR, rows=16)), max_iter=1)
    assert failure.value.code == "bad_message"


def test_the_widest_member_sets_the_smallest_batch(caplog):
    tables, steady = tables_of(*sample(PAIR, rows=32)), {"optimizer": "sgd", "decay": 0, "tol": 0}
    raised = train(tables, batch_size=8, max_iter=1, **steady)
    smallest = train(tables, batch_size=16, max_iter=2, **steady)  # four steps too
    assert weights_of(raised) == pytest.approx(weights_of(smallest))
    assert [run.produced[GUEST].summary.get("batch_size_raised_to") for run in (raised, smallest)] == [16, None]
    assert "raised from 8 to 16" in caplog.text
    with pytest.raises(TaskError, match=r"79 rows.*at least 80"):
        draw_batches(79, -1, widest=20, seed=0)


@pytest.mark.parametrize(
    ("rows", "size", "sizes"),
    [(569, 320, [320, 249]), (399, 320, [399]), (400, 320, [320, 80]), (240, 80, [80] * 3), (90, 500, [90])],
)
def test_batches_cover_each_row_once_and_a_short_last_one_joins_the_one_before(rows, size, sizes):
    batches = draw_batches(rows, size, widest=20, seed=3)
    order = np.concatenate(batches).tolist()
    assert [len(batch) for batch in batches] == sizes
    assert sorted(order) == list(range(rows))
    assert (order != sorted(order)) == (len(sizes) > 1)  # shuffled between batches, and in order within each


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ({"optimizer": "SQN"}, "sqn"),
        ({"stepwise_param": {"need_stepwise": True}}, "stepwise"),
    ],
)
def test_unsupported_features_are_refused_by_name(parameters, name):
    with pytest.raises(ValidationError, match=f"{name}.* not supported"):
        MODULE.parameters.model_validate(parameters)


def test_only_what_the_conf_set_gets_a_note():
    conf = {"batch_strategy": "Random", "encrypt_param": {"key_length": 1024}, "sqn_param": {"memory_M": 5}}
    assert [note.path for note in MODULE.parameters.model_validate(conf).notes()] == ["batch_strategy", "encrypt_param"]


@pytest.mark.parametrize(
    ("name", "has_model", "faults"),
    [("train_data", False, 0), ("test_data", True, 0), ("train_data", True, 0), ("test_data", False, 1)],
)
def test_a_component_needs_train_data_or_a_model(name, has_model, faults):
    usage = Usage(dict.fromkeys(PAIR, MODULE.parameters()), frozenset([name]), has_model)
    assert len(MODULE.review(usage).faults) == faults
