"""Both methods clip a column to a range, subtract a centre and divide by a spread. The model holds those numbers."""

import math
from dataclasses import asdict, astuple, dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedflow.components.columns.choice import Lists, choose_columns
from fedflow.components.feature_scale import FeatureScaleParameters, Limit
from fedflow.runtime.context import Context
from fedflow.runtime.table import Scan, Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid

_CONSTANT = 1e-6  # a column with a smaller spread is not divided by it, as in FATE


@dataclass(frozen=True)
class Scale:
    lower: float
    upper: float
    centre: float
    spread: float


def run(context: Context, parameters: FeatureScaleParameters) -> None:
    table = context.scan()
    model = context.read_model()
    lists: Lists = {
        "scale_col_indexes": -1 if parameters.scales_all else parameters.scale_col_indexes,
        "scale_names": parameters.scale_names,
    }
    chosen = choose_columns(context, table.head.features, lists if model is None else {})
    if model is None:
        scales = _fit(context, table, set(chosen), parameters)
        model = {"method": parameters.method, "columns": {name: asdict(scale) for name, scale in scales.items()}}
    else:
        context.log.info("The input model decides the columns and their scales; parameters are not consulted")
        scales = {name: Scale(**scale) for name, scale in model["columns"].items()}

    context.write_batches(_scaled(batch, scales) for batch in table.batches())
    context.write_model(model)
    context.summarize({"method": model["method"], "count": len(table), "scaled_count": len(scales)})
    context.report(
        Grid(
            name="scales",
            columns=["column", "lower", "upper", "centre", "spread"],
            rows=[[name, *astuple(scale)] for name, scale in scales.items()],
        )
    )


def _scaled(table: Table, scales: dict[str, Scale]) -> Table:
    columns = dict(zip(table.rows.column_names, table.rows.columns, strict=True))
    for name, scale in scales.items():
        if name not in columns:
            raise TaskError("bad_input", f"the table lacks the column {name!r}, which was scaled in training")
        scaled = (_numbers(columns[name], name).clip(scale.lower, scale.upper) - scale.centre) / scale.spread
        columns[name] = pa.array(scaled, mask=np.isnan(scaled))
    return table.with_rows(pa.table(columns))


def _fit(context: Context, table: Scan, chosen: set[str], parameters: FeatureScaleParameters) -> dict[str, Scale]:
    if parameters.method == "none":
        return {}
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    features = table.head.features
    lowers = _per_feature(parameters.feat_lower, "feat_lower", len(features))
    uppers = _per_feature(parameters.feat_upper, "feat_upper", len(features))

    scales = {}
    for index, name in enumerate(features):
        if name not in chosen:
            continue
        values = _numbers(table.column(name), name)
        values = values[~np.isnan(values)]
        if not len(values):
            context.log.warning("The column %r has no values, so it is not scaled", name)
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            scales[name] = _fit_column(values, lowers[index], uppers[index], parameters)
        if not all(map(math.isfinite, astuple(scales[name]))):
            raise TaskError("bad_input", f"the column {name!r} has values too large to scale; limit them in the table")
    return scales


def _fit_column(
    values: NDArray[np.float64], lower: float | None, upper: float | None, parameters: FeatureScaleParameters
) -> Scale:
    if parameters.mode == "cap":
        lower, upper = np.quantile(values, [lower or 0, 1 if upper is None else upper], method="inverted_cdf")
    values = values.clip(-math.inf if lower is None else lower, math.inf if upper is None else upper)
    lower, upper = float(values.min()), float(values.max())
    if parameters.method == "min_max_scale":
        centre, spread = lower, upper - lower
    else:
        # Measured from the minimum, so that rounding cannot give a large constant column a spread.
        above = values - lower
        centre = lower + float(above.mean()) if parameters.with_mean else 0.0
        spread = float(above.std()) if parameters.with_std else 1.0
    return Scale(lower, upper, centre, 1.0 if spread < _CONSTANT else spread)


def _per_feature(limit: Limit, parameter: str, features: int) -> list[float | None]:
    if not isinstance(limit, tuple):
        return [limit] * features
    if len(limit) != features:
        raise TaskError("bad_parameters", f"{parameter} lists {len(limit)} values, but there are {features} features")
    return list(limit)


def _numbers(column: pa.ChunkedArray, name: str) -> NDArray[np.float64]:
    """The column, with NaN for a missing value."""
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        advice = "convert it to numbers, or list the other columns in scale_names"
        raise TaskError("bad_input", f"the column {name!r} holds text, which cannot be scaled; {advice}")
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy())
