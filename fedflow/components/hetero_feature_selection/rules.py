"""One pass over the columns. Every filter, however its parameters are spelt, is one or more of these."""

from dataclasses import dataclass
from typing import Literal

FilterType = Literal["threshold", "top_k", "top_percentile"]
Merge = Literal["average", "max", "min"]
Method = Literal[
    "manually",
    "percentage_value",
    "unique_value",
    "coefficient_of_variation_value_thres",
    "outlier_cols",
    "statistic_filter",
    "iv_value_thres",
    "iv_percentile",
    "iv_top_k",
    "iv_filter",
    "psi_filter",
    "vif_filter",
    "correlation_filter",
    "hetero_sbt_filter",
    "hetero_fast_sbt_filter",
    "homo_sbt_filter",
]

BINNING, STATISTICS, PEARSON, PSI = "HeteroFeatureBinning", "DataStatistics", "HeteroPearson", "PSI"
TREES, FAST_TREES, HOMO_TREES = "HeteroSecureBoost", "HeteroFastSecureBoost", "HomoSecureBoost"


@dataclass(frozen=True)
class Rule:
    method: Method
    metric: str
    source: str | None  # the module whose model holds the metric; None if the table is enough
    threshold: float = 0
    take_high: bool = True
    filter_type: FilterType = "threshold"
    # "each": every member judges its own columns. "guest": only the guest does. "federated": the guest judges all.
    scope: Literal["each", "guest", "federated"] = "each"
    host_thresholds: tuple[float, ...] = ()  # one for all hosts, or one for each
    merge: Merge = "average"

    @property
    def sources(self) -> tuple[str, ...]:
        if self.method == "correlation_filter":
            return BINNING, PEARSON
        return (self.source,) if self.source else ()

    @property
    def sends_importance(self) -> bool:
        return self.scope == "federated" and self.source in (TREES, FAST_TREES)

    @property
    def title(self) -> str:
        if self.method in ("iv_filter", "psi_filter"):
            return f"{self.metric}_{self.filter_type}"
        return self.metric if self.method == "statistic_filter" else self.method

    def host_threshold(self, index: int) -> float:
        if not self.host_thresholds:
            return self.threshold
        return self.host_thresholds[index if len(self.host_thresholds) > 1 else 0]


def providers(source: str) -> tuple[str, ...]:
    """The modules whose model will do, the best first. HeteroSecureBoost has the fast modes too."""
    return (FAST_TREES, TREES) if source == FAST_TREES else (source,)
