"""Each member describes its own columns. A statistic that has no finite value is null."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.columns.choice import present_columns
from fedflow.components.data_statistics import DataStatisticsParameters
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid

_SMALLEST_MEAN = 1e-8  # what the coefficient of variation divides by at least, as in FATE


def run(context: Context, parameters: DataStatisticsParameters) -> None:
    table = context.read()
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    names = present_columns(context, table.features, "to describe", parameters.column_indexes, parameters.column_names)
    columns = {name: _describe(table.rows[name], parameters) for name in names}
    context.pass_on("data")
    context.write_model({"columns": columns})
    context.summarize(columns)
    context.report(
        Grid(
            name="statistics",
            columns=["column", *parameters.computed],
            rows=[[name, *values.values()] for name, values in columns.items()],
        )
    )


def _describe(column: pa.ChunkedArray, parameters: DataStatisticsParameters) -> dict[str, float | None]:
    present = column.filter(pc.invert(column.is_null(nan_is_null=True)))
    missing = len(column) - len(present)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        texts = pa.array([value for value in parameters.abnormal_list if isinstance(value, str)], column.type)
        present = present.filter(pc.invert(pc.is_in(present, texts)))
    found: dict[str, float] = {"count": len(present), "missing_count": missing, "missing_ratio": missing / len(column)}
    try:
        values = np.asarray(present.cast(pa.float64(), safe=False).to_numpy())
    except pa.ArrowInvalid:  # text, which can only be counted
        values = np.empty(0)
    else:
        values = np.sort(values[~np.isin(values, parameters.abnormal_numbers)])
        found["count"] = len(values)
    if len(values):
        with np.errstate(all="ignore"):
            found |= _moments(values, bias=parameters.bias)
        found |= {"min": float(values[0]), "max": float(values[-1]), "median": _quantile(values, 50)}
        found |= {name: _quantile(values, int(name[:-1])) for name in parameters.computed if name.endswith("%")}
    return {name: found[name] if math.isfinite(found.get(name, math.nan)) else None for name in parameters.computed}


def _quantile(ordered: Floats, percent: int) -> float:
    """The smallest value that this share of the values does not exceed."""
    return float(ordered[max(-(-percent * len(ordered) // 100) - 1, 0)])


def _moments(ordered: Floats, *, bias: bool) -> dict[str, float]:
    count = len(ordered)
    above = ordered - ordered[0]  # so that rounding cannot give a large constant column a spread
    mean, deviation = ordered[0] + above.mean(), above.std()
    scores = (above - above.mean()) / deviation if deviation else above
    squares = scores * scores
    skewness, kurtosis = (squares * scores).mean(), (squares * squares).mean() - 3
    if not bias and deviation and count > 2:
        skewness *= math.sqrt(count * (count - 1)) / (count - 2)
    if not bias and deviation and count > 3:
        kurtosis = ((count + 1) * kurtosis + 6) * (count - 1) / ((count - 2) * (count - 3))
    moments = {
        "sum": ordered.sum(),
        "mean": mean,
        "stddev": deviation,
        "variance": deviation**2,
        "coefficient_of_variance": deviation / max(abs(mean), _SMALLEST_MEAN),
        "skewness": skewness,
        "kurtosis": kurtosis,
    }
    return {name: float(value) for name, value in moments.items()}
