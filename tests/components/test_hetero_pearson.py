import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from fedflow.components.hetero_pearson import MODULE, exchange
from fedflow.components.vertical import bulk, encrypted_rows
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import Usage
from tests.components.test_data_statistics import GUEST, HOST, table

OTHER = Member("host", 3)


def sample(rows, width):
    random = np.random.default_rng(1)
    return (random.normal(size=(rows, width)) + random.normal(size=(rows, 1))) * np.logspace(-6, 9, width) + 7


def correlate(matrices, **parameters):
    tables = {m: table(**{f"private_{m.party}_{at}": c for at, c in enumerate(x.T)}) for m, x in matrices.items()}
    return run_in_memory(MODULE, {member: Given(parameters, {"data": data}) for member, data in tables.items()})


def kinds_declared(**parameters):
    usage = Usage({GUEST: MODULE.parameters.model_validate(parameters)}, frozenset({"data"}), False)
    return {message.kind for message in MODULE.messages if message.when is None or message.when(usage)}


@pytest.fixture(scope="module")
def pooled():
    """The guest is wider than one host and narrower than the other."""
    matrix = sample(30, 10)
    matrix[:4, 1] = np.nan
    matrix[:, 7] = 0.1
    return matrix, correlate({GUEST: matrix[:, :3], HOST: matrix[:, 3:5], OTHER: matrix[:, 5:]})


def test_correlations_equal_those_of_the_pooled_columns(pooled):
    matrix, run = pooled
    expected = np.corrcoef(np.where(np.isnan(matrix), np.nanmean(matrix, axis=0), matrix)[:, np.arange(10) != 7].T)
    guest, host, other = (produced.summary for produced in run.produced.values())
    assert guest["num_remote_features"] == 7
    np.testing.assert_allclose(guest["local_corr"], expected[:3, :3], atol=1e-8)
    np.testing.assert_allclose(guest["corr"], np.insert(expected[:3, 3:], 4, 0, axis=1), atol=1e-8)
    np.testing.assert_allclose(host["corr"], expected[:3, 3:5], atol=1e-8)
    assert [row[2] for row in other["corr"]] == [None] * 3
    assert run.produced[GUEST].results[2].columns == ["column", "host_2_x0", "host_2_x1"]


def test_only_positions_and_correlations_cross_in_the_clear(pooled):
    _, run = pooled
    assert {sent.kind for sent in run.transcript} == kinds_declared()
    for sent in run.transcript:
        assert b"private" not in sent.data
        if sent.kind in ("encrypted_rows", "products"):
            assert len(sent.value) == 512 * (30 if sent.kind == "encrypted_rows" else 3 if sent.sender == GUEST else 5)
        if sent.kind == "correlations":
            assert sent.value.shape in ((3, 2), (5, 3))
    assert {s.kind for s in run.transcript if GUEST not in (s.sender, s.receiver)} == {"rows_offer", "rows_answer"}


def test_many_columns_and_rows_go_in_pieces(monkeypatch):
    monkeypatch.setattr(exchange, "_PACKING", exchange.Packing(1000))
    monkeypatch.setattr(encrypted_rows, "_CHUNK_ROWS", 6)
    monkeypatch.setattr(bulk, "_ENCRYPTIONS", 4)
    matrix = sample(16, 6)
    found = correlate({GUEST: matrix[:, :3], HOST: matrix[:, 3:]}).produced[HOST].summary["corr"]
    np.testing.assert_allclose(found, np.corrcoef(matrix.T)[:3, 3:], atol=1e-8)


def test_inflation_factors_equal_those_from_regressions_and_need_no_partner():
    x = np.random.default_rng(2).normal(size=(50, 4)) @ np.triu(np.ones((4, 4)))
    run = correlate({GUEST: np.c_[x, np.ones(50)], HOST: np.c_[x[:, :2], 2 * x[:, 0]]}, cross_parties=False)
    guest, host = ([column["vif"] for column in p.model["columns"].values()] for p in run.produced.values())
    rests = [np.delete(x, at, axis=1) for at in range(4)]
    explained = [LinearRegression().fit(rest, y).score(rest, y) for rest, y in zip(rests, x.T, strict=True)]
    assert guest == pytest.approx([*(1 / (1 - share) for share in explained), None])
    assert min(host[0], host[2]) > 1e9 > 10 > host[1]
    assert {sent.kind for sent in run.transcript} == kinds_declared(cross_parties=False)


@pytest.mark.parametrize(("rows", "problem"), [((7, 7), "give away the values"), ((20, 21), "different ids")])
def test_too_few_rows_or_unaligned_ones_fail_before_any_is_encrypted(rows, problem):
    with pytest.raises(TaskError, match=problem):
        correlate({GUEST: sample(rows[0], 1), HOST: sample(rows[1], 2)})
