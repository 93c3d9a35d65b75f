import numpy as np
import pytest
from pydantic import ValidationError

from fedflow.components.homo_feature_binning import MODULE
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.spec.causes import TaskError
from fedflow.spec.module import Usage
from tests.components.test_hetero_feature_binning import GUEST, HOST, OTHER, output, quantile_bins, table

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "income": np.sort(RANDOM.lognormal(10, 2, 500)),  # so that each party has a range of its own
    "gappy": np.where(RANDOM.random(500) < 0.2, np.nan, RANDOM.normal(0, 1e-9, 500)),
    "flat": np.full(500, 3.7),
    "flag": (RANDOM.random(500) > 0.03) * 1.0,
    "empty": np.full(500, np.nan),
}
ROWS = {GUEST: slice(0, 7), HOST: slice(7, 400), OTHER: slice(400, 500)}


def fit(**parameters):
    tables = {member: table(**{name: v[rows] for name, v in COLUMNS.items()}) for member, rows in ROWS.items()}
    return run_in_memory(MODULE, {member: Given(parameters, {"data": data}) for member, data in tables.items()})


def pooled(run, name):
    return np.concatenate([output(run.produced[member], name) for member in ROWS])


@pytest.fixture(scope="module")
def run():
    return fit(bin_num=8)


def test_bins_are_those_of_the_pooled_rows(run):
    for name in ("income", "gappy"):
        assert (pooled(run, name) == quantile_bins(COLUMNS[name], 8)).all()
    assert set(pooled(run, "flat")) == {0}
    assert set(pooled(run, "empty")) == {1}
    assert (pooled(run, "flag") == COLUMNS["flag"]).all()
    assert run.produced[GUEST].model == run.produced[HOST].model == run.produced[OTHER].model


def test_only_masked_counts_and_their_sums_cross(run):
    assert {sent.kind for sent in run.transcript} == {message.kind for message in MODULE.messages}
    masked = [sent.value for sent in run.transcript if (sent.kind, sent.sender) == ("masked_values", HOST)]
    assert len(masked) <= 65
    assert (np.concatenate(masked) % 2**32 != 0).all()  # an unmasked count has no fraction
    sums = np.concatenate([sent.value[0] for sent in run.transcript if sent.kind == "sum"])
    assert set(sums) <= set(range(501))
    assert not set(run.produced[GUEST].model["columns"]["income"]["splits"]) & set(COLUMNS["income"])


def test_error_bounds_how_far_a_rank_is_off():
    rough = fit(bin_num=4, error=0.02, bin_indexes=[0])
    assert np.bincount(pooled(rough, "income")).cumsum() == pytest.approx([125, 250, 375, 500], abs=10)
    assert (pooled(rough, "flat") == 3.7).all()


def test_one_party_replays_the_model_by_name(run):
    data = table(**{name: values[ROWS[HOST]] for name, values in reversed(COLUMNS.items())})
    again = run_in_memory(MODULE, {GUEST: Given({}, {"data": data}, run.produced[GUEST].model)})
    assert again.produced[GUEST].tables[0].rows.to_pydict() == run.produced[HOST].tables[0].rows.to_pydict()


def test_parties_with_different_columns_fail():
    with pytest.raises(TaskError, match="other columns"):
        run_in_memory(MODULE, {GUEST: Given({}, {"data": table(a=[1])}), HOST: Given({}, {"data": table(b=[1])})})


@pytest.mark.parametrize("given", [{"category_names": ["a"]}, {"transform_param": {"transform_type": "woe"}}])
def test_categories_and_woe_are_refused(given):
    with pytest.raises(ValidationError, match="not supported"):
        MODULE.parameters(**given)


@pytest.mark.parametrize(("names", "faults"), [([], ["bin_indexes"]), (["a"], [])])
def test_choosing_no_column_is_refused_at_submit(names, faults):
    given = MODULE.parameters(bin_indexes=[], bin_names=names)
    review = MODULE.review(Usage(dict.fromkeys(ROWS, given), frozenset({"data"}), has_model=False))
    assert [fault.path for fault in review.faults] == faults
