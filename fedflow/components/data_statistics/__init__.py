"""DataStatistics: counts, moments and quantiles of each party's own columns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, field_validator

from fedflow.spec.errors import Remark
from fedflow.spec.findings import unknown
from fedflow.spec.module import Module, NamedColumn, NullMeansDefault, Parameters

_ALWAYS = (
    *("sum", "mean", "stddev", "median", "min", "max"),
    *("missing_ratio", "missing_count", "skewness", "kurtosis", "coefficient_of_variance"),
)
_NAMED = (*_ALWAYS, "count", "variance")
_SETS = {"summary": _ALWAYS, "describe": ("count",)}


def _check_statistic(name: str) -> str:
    if name not in _NAMED and not re.fullmatch("(100|[1-9]?[0-9])%", name):
        raise ValueError(unknown("statistic", name, [*_NAMED, "95%"]))
    return name


Statistic = Annotated[str, AfterValidator(_check_statistic)]


class DataStatisticsParameters(Parameters, NullMeansDefault):
    statistics: tuple[Statistic, ...] = Field(
        (),
        description="What to add to the summary: count, variance, or whole percentiles such as 95%. "
        f"The summary is always computed: {', '.join(_ALWAYS)}.",
    )
    column_indexes: tuple[NonNegativeInt, ...] | Literal[-1] = Field(
        -1, description="Positions of features to describe, from 0, or -1 for all."
    )
    column_names: tuple[str, ...] = Field((), description="Features to describe, beside those in column_indexes.")
    abnormal_list: tuple[float | str | None, ...] = Field(
        (), description="Values to leave out, such as -999. They do not count as missing."
    )
    quantile_error: float = Field(1e-4, ge=0, le=1, description="The error allowed in quantiles. They are exact.")
    bias: bool = Field(True, description="With false, skewness and kurtosis are corrected for the sample's size.")

    @field_validator("statistics", mode="before")
    @classmethod
    def _expand_sets(cls, given: Any) -> Any:
        listed = [given] if isinstance(given, str) else given
        if not isinstance(listed, list):
            return given
        return [name for entry in listed for name in _SETS.get(str(entry), [entry])]

    @property
    def computed(self) -> list[str]:
        return list(dict.fromkeys([*_ALWAYS, *self.statistics]))

    @property
    def abnormal_numbers(self) -> list[float]:
        numbers = []
        for value in self.abnormal_list:
            with suppress(ValueError):
                numbers.append(float("nan" if value is None else value))
        return numbers

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        return (NamedColumn("column_names", name, "nowhere") for name in self.column_names)

    def notes(self) -> Iterator[Remark]:
        if self.column_names and self.column_indexes == -1:
            yield Remark("column_names", "all features are described, because column_indexes is -1; set it to []")


MODULE = Module(
    name="DataStatistics",
    summary="Describes each party's own columns, for people and for HeteroFeatureSelection. The table passes on.",
    parameters=DataStatisticsParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.data_statistics.task:run"),
    inputs=("data",),
    gives_model=True,
    when_predicting="bypass",
    summary_has_cells=True,
    keeps_columns=True,
)
