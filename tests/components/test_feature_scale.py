import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fedflow.components.feature_scale import MODULE, FeatureScaleParameters
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

GUEST, HOST, OTHER = Member("guest", 1), Member("host", 2), Member("host", 3)
MIN_MAX = {"method": "min_max_scale"}


def table(**columns):
    count = len(next(iter(columns.values())))
    rows = pa.table({"id": [f"c{row}" for row in range(count)], **columns})
    return Table(rows, "y" if "y" in columns else None)


def scale(data, model=None, **parameters):
    return run_in_memory(MODULE, {GUEST: Given(parameters, {"data": data}, model)}).produced[GUEST]


def values(produced):
    return produced.tables[0].rows.drop_columns("id").to_pydict()


@pytest.mark.parametrize(
    ("parameters", "reference"),
    [
        ({}, StandardScaler()),
        ({"with_mean": False}, StandardScaler(with_mean=False)),
        ({"with_std": False, "mode": None}, StandardScaler(with_std=False)),
        ({"method": "Min_Max_Scale"}, MinMaxScaler()),
    ],
)
def test_scaling_equals_scikit_learn_with_missing_values_and_a_constant_column(parameters, reference):
    x = np.random.default_rng(0).normal(5, 3, (40, 2))
    x[::7, 0], x[:, 1] = np.nan, 0.1
    produced = scale(table(y=[0, 1] * 20, a=pa.array(x[:, 0], mask=np.isnan(x[:, 0])), b=x[:, 1]), **parameters)
    output = values(produced)
    scaled = np.array([output["a"], output["b"]], dtype=float).T
    np.testing.assert_allclose(scaled, reference.fit_transform(x), atol=1e-12)
    assert output["a"][0] is None
    assert (produced.tables[0].label, output["y"]) == ("y", [0, 1] * 20)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({**MIN_MAX, "feat_lower": 10, "feat_upper": [30]}, [0, 0, 0.5, 1, 1]),
        ({**MIN_MAX, "feat_lower": -100, "feat_upper": 100}, [0, 0.25, 0.5, 0.75, 1]),
        ({**MIN_MAX, "mode": "cap", "feat_lower": 0.3, "feat_upper": 0.7}, [0, 0, 0.5, 1, 1]),
        ({"feat_upper": 10, "with_std": False}, [-8, 2, 2, 2, 2]),
        ({"method": None}, [0, 10, 20, 30, 40]),
    ],
)
def test_limits_clip_before_scaling(parameters, expected):
    assert values(scale(table(x=[0, 10, 20, 30, 40]), **parameters))["x"] == expected


@pytest.mark.parametrize(
    ("parameters", "scaled"),
    [
        ({}, "abc"),
        ({"scale_names": ["b"]}, "b"),
        ({"scale_col_indexes": [0], "scale_names": ["c"]}, "ac"),
        ({"scale_col_indexes": -1, "scale_names": ["c"]}, "abc"),
        ({"scale_col_indexes": []}, ""),
    ],
)
def test_only_the_selected_features_are_scaled(parameters, scaled):
    output = values(scale(table(y=[2, 4], a=[2, 4], b=[2, 4], c=[2, 4]), **MIN_MAX, **parameters))
    assert output == {name: [0, 1] if name in scaled else [2, 4] for name in "yabc"}


def test_a_column_with_no_values_stays_missing():
    assert values(scale(table(x=pa.nulls(2, pa.float64())))) == {"x": [None, None]}


def test_a_model_replays_by_name_within_the_training_range():
    model = scale(table(y=[0, 1], a=[0, 4], b=[10, 30])).model
    assert values(scale(table(b=[25, None], a=[1, 100]), model)) == {"b": [0.5, None], "a": [-0.5, 1]}
    with pytest.raises(TaskError, match="lacks the column 'b'"):
        scale(table(a=[1]), model)


@pytest.mark.parametrize(
    ("data", "parameters", "message"),
    [
        (table(city=["Lyon"]), {}, "'city' holds text"),
        (table(x=[-1e308, 1e308]), {}, "'x' has values too large"),
        (table(x=[1]), {"scale_col_indexes": [1]}, "scale_col_indexes lists 1"),
        (table(x=[1]), {"feat_upper": [1, 2]}, "feat_upper lists 2 values"),
        (table(x=[1]), {"scale_names": ["z"]}, "scale_names lists 'z'"),
    ],
)
def test_what_does_not_fit_fails_and_is_named(data, parameters, message):
    with pytest.raises(TaskError, match=message):
        scale(data, **parameters)


@pytest.mark.parametrize(
    "given", [{"mode": "cap", "feat_upper": 2}, {"feat_lower": 2, "feat_upper": [3, 1]}, {"scale_col_indexes": [-1]}]
)
def test_impossible_limits_and_positions_are_refused(given):
    with pytest.raises(ValidationError):
        FeatureScaleParameters.model_validate(given)


def together(guest, host, other):
    lists = {GUEST: (guest, "age"), HOST: (host, "debt"), OTHER: (other, "rent")}
    members = {
        member: Given({**MIN_MAX, "scale_names": names}, {"data": table(**{own: [2, 4]})})
        for member, (names, own) in lists.items()
    }
    return run_in_memory(MODULE, members)


def test_a_shared_name_is_used_by_the_party_that_has_it():
    run = together(["age", "rent"], ["age", "rent"], ["age", "rent"])
    assert [values(run.produced[member]) for member in (GUEST, HOST, OTHER)] == [
        {"age": [0, 1]},
        {"debt": [2, 4]},
        {"rent": [0, 1]},
    ]


def test_members_may_have_different_lists_or_none_and_no_name_is_sent():
    run = together([], ["debt"], [])
    assert values(run.produced[HOST]) == {"debt": [0, 1]}
    assert [b"debt" in sent.data for sent in run.transcript] == [False, False]


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([["debt", "rnt"]] * 3, "lists 'rnt', which no party"),
        ([["aeg"], ["debt"], []], "lists 'aeg'"),
        ([[], ["dbet"], []], "a host's own list"),
    ],
)
def test_a_name_that_no_party_has_is_an_error(lists, message):
    with pytest.raises(TaskError, match=message):
        together(*lists)
