"""The parameters of each filter."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from fedflow.components.data_statistics import Statistic
from fedflow.components.hetero_feature_selection.rules import FilterType, Merge, Method, Rule
from fedflow.spec.module import LOWER_CASE, NullMeansDefault

_Item = TypeVar("_Item")
_LISTED = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_Several = Annotated[tuple[_Item, ...], _LISTED, Field(min_length=1)]
_LOCAL_ONLY = "Whether only the guest's columns are judged. The hosts then keep theirs."


class ManuallyParam(NullMeansDefault):
    filter_out_indexes: tuple[NonNegativeInt, ...] = Field((), description="Positions of features to drop, from 0.")
    filter_out_names: tuple[str, ...] = Field((), description="Features to drop.")
    left_col_indexes: tuple[NonNegativeInt, ...] = Field((), description="Positions of the only features to keep.")
    left_col_names: tuple[str, ...] = Field((), description="The only features to keep, beside left_col_indexes.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if (self.filter_out_indexes or self.filter_out_names) and (self.left_col_indexes or self.left_col_names):
            raise ValueError("list the columns to drop (filter_out_) or those to keep (left_col_), not both")
        return self


class PercentageValueParam(NullMeansDefault):
    upper_pct: float = Field(1, ge=0.1, le=1, description="The largest share of the rows that one value may fill.")


class UniqueParam(NullMeansDefault):
    eps: PositiveFloat = Field(1e-5, description="The smallest standard deviation to keep.")


class VarianceCoeParam(NullMeansDefault):
    value_threshold: PositiveFloat = Field(1, description="The smallest coefficient of variation to keep.")


class OutlierParam(NullMeansDefault):
    percentile: float = Field(1, ge=0, le=1, description="The quantile to judge by, rounded down to a whole percent.")
    upper_threshold: float = Field(1, description="The largest value of that quantile to keep.")


class IvValueParam(NullMeansDefault):
    value_threshold: float = Field(0, description="The smallest information value to keep.")
    host_thresholds: tuple[float, ...] = Field((), description="The same for each host, or one for all hosts.")
    local_only: bool = Field(False, description=_LOCAL_ONLY)


class IvPercentileParam(NullMeansDefault):
    percentile_threshold: float = Field(1, ge=0, le=1, description="The share of the columns to keep, rounded up.")
    local_only: bool = Field(False, description=_LOCAL_ONLY)


class IvTopKParam(NullMeansDefault):
    k: PositiveInt = Field(10, description="How many columns to keep, of all parties together.")
    local_only: bool = Field(False, description=_LOCAL_ONLY)


class CorrelationParam(NullMeansDefault):
    sort_metric: Annotated[Literal["iv"], LOWER_CASE] = Field("iv", description="Which of two columns stays.")
    threshold: PositiveFloat = Field(0.1, description="The largest absolute correlation with a better column to keep.")
    select_federated: bool = Field(True, description="Whether the hosts' columns are judged too.")


class MetricParam(NullMeansDefault):
    """Each value may be a list, with an entry for each pass."""

    metrics: _Several[str]
    filter_type: _Several[FilterType] = Field(("threshold",), description="How to read `threshold`.")
    take_high: _Several[bool] = Field((True,), description="Whether high values are kept, or low ones.")
    threshold: _Several[float] = Field((1,), description="A value, a number of columns, or a share of them.")
    host_thresholds: Annotated[tuple[float | tuple[float, ...] | None, ...], _LISTED] = Field(
        (), description="For a federated threshold: a list with one for each host, or such a list for each pass."
    )
    select_federated: _Several[bool] = Field(
        (True,), description="For iv and vertical trees, whether the hosts' columns are judged too."
    )

    def _lists(self) -> dict[str, tuple[Any, ...]]:
        return {name: value for name, value in self if name != "host_thresholds"}

    @property
    def passes(self) -> int:
        return max(map(len, self._lists().values()))

    @model_validator(mode="after")
    def _passes_make_sense(self) -> Self:
        for name, values in self._lists().items():
            if len(values) not in (1, self.passes):
                raise ValueError(f"{name} lists {len(values)} values, but another parameter lists {self.passes}")
        if len(self.host_thresholds) != self.passes and not all(isinstance(t, float) for t in self.host_thresholds):
            raise ValueError(f"host_thresholds needs one list for each of the {self.passes} passes")
        for index in range(self.passes):
            kind, threshold = _at(self.filter_type, index), _at(self.threshold, index)
            if kind == "top_k" and (threshold < 1 or threshold % 1):
                raise ValueError(f"for top_k, threshold is a number of columns, not {threshold:g}")
            if kind == "top_percentile" and not 0 <= threshold <= 1:
                raise ValueError(f"for top_percentile, threshold lies from 0 to 1, and {threshold:g} does not")
        return self

    def rules(self, method: Method, source: str, *, by_guest: bool = False) -> Iterator[Rule]:
        for index in range(self.passes):
            yield Rule(
                method,
                _at(self.metrics, index),
                source,
                _at(self.threshold, index),
                _at(self.take_high, index),
                _at(self.filter_type, index),
                ("federated" if _at(self.select_federated, index) else "guest") if by_guest else "each",
                self._host_thresholds(index),
                self._merge(index),
            )

    def _host_thresholds(self, index: int) -> tuple[float, ...]:
        if len(self.host_thresholds) != self.passes:
            return tuple(value for value in self.host_thresholds if isinstance(value, float))
        own = self.host_thresholds[index]
        return (own,) if isinstance(own, float) else own or ()

    def _merge(self, index: int) -> Merge:
        return "average"


class IvParam(MetricParam):
    metrics: _Several[Literal["iv"]] = Field(("iv",), description="The information value.")
    take_high: _Several[Literal[True]] = Field((True,), description="High values are kept.")
    mul_class_merge_type: _Several[Merge] = Field(("average",), description="How the classes' values become one.")

    def _merge(self, index: int) -> Merge:
        return _at(self.mul_class_merge_type, index)


class StatisticParam(MetricParam):
    metrics: _Several[Statistic] = Field(("mean",), description="Any that the DataStatistics component computes.")


class PsiParam(MetricParam):
    metrics: _Several[Literal["psi"]] = Field(("psi",), description="The population stability index.")
    take_high: _Several[Literal[False]] = Field((False,), description="Low values are kept.")


class VifParam(MetricParam):
    metrics: _Several[Literal["vif"]] = Field(("vif",), description="The variance inflation factor.")
    take_high: _Several[bool] = Field((False,), description="Whether high values are kept, or low ones.")
    threshold: _Several[float] = Field((5,), description="A value, a number of columns, or a share of them.")


class SbtParam(MetricParam):
    metrics: _Several[Literal["feature_importance"]] = Field(("feature_importance",), description="In the trees.")
    take_high: _Several[Literal[True]] = Field((True,), description="High values are kept.")


def _at(values: tuple[_Item, ...], index: int) -> _Item:
    return values[index if len(values) > 1 else 0]
