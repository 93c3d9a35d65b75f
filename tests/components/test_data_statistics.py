import numpy as np
import pyarrow as pa
import pytest
from pydantic import ValidationError
from scipy import stats

from fedflow.components.data_statistics import MODULE
from fedflow.runtime.memory import Given, run_in_memory
from fedflow.runtime.table import Table
from fedflow.spec.members import Member

GUEST, HOST = Member("guest", 1), Member("host", 2)


def table(**columns):
    count = len(next(iter(columns.values())))
    arrays = {name: pa.array(values, from_pandas=True) for name, values in columns.items()}
    return Table(pa.table({"id": [f"c{row}" for row in range(count)], **arrays}), "y" if "y" in columns else None)


def describe(data, **parameters):
    return run_in_memory(MODULE, {GUEST: Given(parameters, {"data": data})}).produced[GUEST].summary


@pytest.mark.parametrize("bias", [True, False])
def test_statistics_equal_scipy_without_the_missing_and_abnormal_values(bias):
    values = np.random.default_rng(0).lognormal(size=200) - 5
    values[:20], values[20:25] = np.nan, -999
    rest = values[25:]
    found = describe(table(x=values), statistics=["95%", "0%", "variance", "describe"], abnormal_list=[-999], bias=bias)
    assert found["x"] == pytest.approx(
        {
            "count": 175,
            "missing_count": 20,
            "missing_ratio": 0.1,
            "sum": rest.sum(),
            "mean": rest.mean(),
            "variance": rest.var(),
            "stddev": rest.std(),
            "coefficient_of_variance": abs(stats.variation(rest)),
            "skewness": stats.skew(rest, bias=bias),
            "kurtosis": stats.kurtosis(rest, bias=bias),
            "min": rest.min(),
            "0%": rest.min(),
            "median": np.median(rest),
            "95%": np.quantile(rest, 0.95, method="inverted_cdf"),
            "max": rest.max(),
        }
    )


def test_constant_empty_infinite_and_text_columns_get_what_statistics_they_have():
    data = table(big=[1e15 + 0.1] * 3, empty=[None] * 3, far=[1, 2, np.inf], town=["a", None, "b"], n=["1", "NA", "3"])
    found = describe(data, statistics="count", abnormal_list=["NA"])
    assert (found["big"]["stddev"], found["big"]["skewness"], found["big"]["kurtosis"]) == (0, 0, -3)
    assert (found["empty"]["missing_ratio"], found["empty"]["mean"]) == (1, None)
    assert (found["far"]["median"], found["far"]["max"], found["far"]["mean"]) == (2, None, None)
    assert (found["town"]["count"], found["town"]["missing_count"], found["town"]["mean"]) == (2, 1, None)
    assert found["n"]["mean"] == 2


def test_each_party_describes_the_listed_columns_that_it_has_and_sends_nothing():
    parameters = {"column_indexes": [0], "column_names": ["c"]}
    tables = {GUEST: table(y=[0, 1], a=[1, 2], b=[3, 4], c=[5, 6]), HOST: table(d=[1, 2, 3], e=[1, 1, 1])}
    run = run_in_memory(MODULE, {member: Given(parameters, {"data": data}) for member, data in tables.items()})
    assert [list(produced.model["columns"]) for produced in run.produced.values()] == [["a", "c"], ["d"]]
    assert run.produced[GUEST].tables[0] == tables[GUEST]
    assert run.transcript == []


@pytest.mark.parametrize("name", ["mode", "101%", "9.5%"])
def test_an_unknown_statistic_is_refused_by_name(name):
    with pytest.raises(ValidationError, match=name):
        MODULE.parameters.model_validate({"statistics": [name]})
