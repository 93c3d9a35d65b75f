"""Spreads the credit score over the guest's columns.

The score is linear in the log odds, and those are linear in the regression's columns. So, before it is limited and
rounded, a score is the base, plus the points of each of the guest's columns, plus the hosts' part.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fedflow.components.binning.splits import bin_texts
from fedflow.components.binning.transform import bin_values
from fedflow.components.scorecard import ScorecardParameters
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Bin, BinnedColumn


@dataclass(frozen=True)
class Card:
    base: float
    binned: list[BinnedColumn]
    per_unit: dict[str, float]  # of the columns that reach the regression unbinned, as it sees them


def make_card(parameters: ScorecardParameters, regression: Json, binning: Json, scales: Mapping[str, Json]) -> Card:
    calibration = regression.get("calibration") or {"slope": 1.0, "intercept": 0.0}
    per_margin = -parameters.per_log_odds * calibration["slope"]
    base = parameters.offset - parameters.per_log_odds * calibration["intercept"] + per_margin * regression["intercept"]
    per_unit = {name: per_margin * weight for name, weight in regression["weights"].items()}
    names = [name for name in binning["transformed"] if name in per_unit]
    return Card(base, [_column(binning, name, per_unit.pop(name), scales.get(name)) for name in names], per_unit)


def _column(binning: Json, name: str, per_unit: float, scale: Json | None) -> BinnedColumn:
    column, values = binning["columns"][name], bin_values(binning, name)
    if scale:
        if not np.isin([scale["lower"], scale["upper"]], values).all():
            detail = f"the range that FeatureScale found for {name!r} does not run from one bin's value to another's"
            raise TaskError("bad_input", f"{detail}; list only a scaling that follows the binning and sets no limits")
        values = (values.clip(scale["lower"], scale["upper"]) - scale["centre"]) / scale["spread"]
    bins = [
        Bin(
            text=text,
            counts=dict(zip(binning["labels"] or ["rows"], column["counts"][at], strict=True)),
            values={"points": per_unit * values[at] + 0.0, **({"woe": column["woe"][at]} if "woe" in column else {})},
        )
        for at, text in enumerate(bin_texts(np.array(column["splits"])))
    ]
    return BinnedColumn(name=name, bins=bins, values={"iv": column["iv"]} if "iv" in column else {})
