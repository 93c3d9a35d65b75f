"""The component's parameters, and the passes that they ask for."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from fedflow.components.hetero_feature_selection import filters
from fedflow.components.hetero_feature_selection.rules import (
    BINNING,
    FAST_TREES,
    HOMO_TREES,
    PEARSON,
    PSI,
    STATISTICS,
    TREES,
    FilterType,
    Method,
    Rule,
)
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, NamedColumn, NullMeansDefault, Parameters

GROUPS: dict[Method, str] = {
    "manually": "manually_param",
    "percentage_value": "percentage_value_param",
    "unique_value": "unique_param",
    "coefficient_of_variation_value_thres": "variance_coe_param",
    "outlier_cols": "outlier_param",
    "statistic_filter": "statistic_param",
    "iv_value_thres": "iv_value_param",
    "iv_percentile": "iv_percentile_param",
    "iv_top_k": "iv_top_k_param",
    "iv_filter": "iv_param",
    "psi_filter": "psi_param",
    "vif_filter": "vif_param",
    "correlation_filter": "correlation_param",
    "hetero_sbt_filter": "sbt_param",
    "hetero_fast_sbt_filter": "sbt_param",
    "homo_sbt_filter": "sbt_param",
}


class SelectionParameters(Parameters, NullMeansDefault):
    select_col_indexes: tuple[NonNegativeInt, ...] | Literal[-1] = Field(
        -1, description="Positions of the features to judge, from 0, or -1 for all. The others are kept."
    )
    select_names: tuple[str, ...] = Field((), description="Features to judge, beside those in select_col_indexes.")
    use_anonymous: bool = Field(
        False, description="Whether select_names and manually_param give names such as host_10000_x3, by position."
    )
    filter_methods: tuple[Annotated[Method, LOWER_CASE], ...] = Field(
        ("manually",), description="The filters, in order. Each judges what those before it have left."
    )
    manually_param: filters.ManuallyParam = Field(default_factory=filters.ManuallyParam, description="For manually.")
    percentage_value_param: filters.PercentageValueParam = Field(
        default_factory=filters.PercentageValueParam, description="For percentage_value."
    )
    unique_param: filters.UniqueParam = Field(default_factory=filters.UniqueParam, description="For unique_value.")
    variance_coe_param: filters.VarianceCoeParam = Field(
        default_factory=filters.VarianceCoeParam, description="For coefficient_of_variation_value_thres."
    )
    outlier_param: filters.OutlierParam = Field(default_factory=filters.OutlierParam, description="For outlier_cols.")
    statistic_param: filters.StatisticParam = Field(
        default_factory=filters.StatisticParam, description="For statistic_filter."
    )
    iv_value_param: filters.IvValueParam = Field(
        default_factory=filters.IvValueParam, description="For iv_value_thres."
    )
    iv_percentile_param: filters.IvPercentileParam = Field(
        default_factory=filters.IvPercentileParam, description="For iv_percentile."
    )
    iv_top_k_param: filters.IvTopKParam = Field(default_factory=filters.IvTopKParam, description="For iv_top_k.")
    iv_param: filters.IvParam = Field(default_factory=filters.IvParam, description="For iv_filter.")
    psi_param: filters.PsiParam = Field(default_factory=filters.PsiParam, description="For psi_filter.")
    vif_param: filters.VifParam = Field(default_factory=filters.VifParam, description="For vif_filter.")
    correlation_param: filters.CorrelationParam = Field(
        default_factory=filters.CorrelationParam, description="For correlation_filter."
    )
    sbt_param: filters.SbtParam = Field(default_factory=filters.SbtParam, description="For the three sbt filters.")

    @property
    def rules(self) -> list[Rule]:
        return [rule for method in self.filter_methods for rule in self._rules(method)]

    def _rules(self, method: Method) -> Iterable[Rule]:
        match method:
            case "manually":
                return [Rule(method, "listed", None, take_high=False)]
            case "percentage_value":
                return [Rule(method, "commonest_count", None, take_high=False)]
            case "unique_value":
                return [Rule(method, "stddev", STATISTICS, self.unique_param.eps)]
            case "coefficient_of_variation_value_thres":
                return [Rule(method, "coefficient_of_variance", STATISTICS, self.variance_coe_param.value_threshold)]
            case "outlier_cols":
                percent = int(round(self.outlier_param.percentile * 100, 6))
                return [Rule(method, f"{percent}%", STATISTICS, self.outlier_param.upper_threshold, take_high=False)]
            case "statistic_filter":
                return self.statistic_param.rules(method, STATISTICS)
            case "iv_value_thres":
                value = self.iv_value_param
                return [_by_iv(method, "threshold", value.value_threshold, value.local_only, value.host_thresholds)]
            case "iv_percentile":
                share = self.iv_percentile_param
                return [_by_iv(method, "top_percentile", share.percentile_threshold, share.local_only)]
            case "iv_top_k":
                return [_by_iv(method, "top_k", self.iv_top_k_param.k, self.iv_top_k_param.local_only)]
            case "iv_filter":
                return self.iv_param.rules(method, BINNING, by_guest=True)
            case "psi_filter":
                return self.psi_param.rules(method, PSI)
            case "vif_filter":
                return self.vif_param.rules(method, PEARSON)
            case "correlation_filter":
                pairs = self.correlation_param
                return [_by_iv(method, "threshold", pairs.threshold, not pairs.select_federated)]
            case "hetero_sbt_filter":
                return self.sbt_param.rules(method, TREES, by_guest=True)
            case "hetero_fast_sbt_filter":
                return self.sbt_param.rules(method, FAST_TREES, by_guest=True)
            case "homo_sbt_filter":
                return self.sbt_param.rules(method, HOMO_TREES)

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        lists = {
            "select_names": self.select_names,
            "manually_param.filter_out_names": self.manually_param.filter_out_names,
            "manually_param.left_col_names": self.manually_param.left_col_names,
        }
        if not self.use_anonymous:
            yield from (NamedColumn(path, name, "nowhere") for path, names in lists.items() for name in names)

    def notes(self) -> Iterator[Remark]:
        if self.select_names and self.select_col_indexes == -1:
            yield Remark("select_names", "all features are judged, because select_col_indexes is -1; set it to []")
        used = {GROUPS[method] for method in self.filter_methods}
        for group in sorted(self.model_fields_set & set(GROUPS.values()) - used):
            yield Remark(group, "is not used, because filter_methods does not list its filter")
        for rule in self.rules:
            if rule.host_thresholds and (rule.scope, rule.filter_type) != ("federated", "threshold"):
                note = "only a federated threshold uses it; a host's own parameters can set any other"
                yield Remark(f"{GROUPS[rule.method]}.host_thresholds", note)


def _by_iv(method: Method, kind: FilterType, threshold: float, local_only: bool, hosts: tuple[float, ...] = ()) -> Rule:
    scope: Literal["guest", "federated"] = "guest" if local_only else "federated"
    return Rule(method, "iv", BINNING, threshold, filter_type=kind, scope=scope, host_thresholds=hosts)
