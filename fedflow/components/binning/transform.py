"""A table with its values replaced as a binning model says.

The model has `columns`, with the `splits` of each and perhaps the `woe` of each bin; `transformed`, the columns to
replace; and `transform`, which is "bin_num" or "woe".
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fedflow.components.binning.parameters import TransformParam
from fedflow.components.binning.splits import assign_bins, column_values
from fedflow.components.columns.choice import Lists, choose_columns
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json


def transform_plan(context: Context, table: Table, wanted: TransformParam, binned: Sequence[str]) -> Json:
    """The model's `transform` and `transformed`. Every member calls it, as it does `choose_columns`."""
    lists: Lists = {"transform_cols": wanted.transform_cols, "transform_names": wanted.transform_names}
    listed = choose_columns(context, table.features, lists if wanted.transform_type else {})
    if wanted.transform_cols != -1 and (unbinned := [name for name in listed if name not in binned]):
        context.log.warning("These features are not binned, so they are not transformed: %s", unbinned)
    return {"transform": wanted.transform_type, "transformed": [name for name in listed if name in binned]}


def bin_values(model: Json, name: str) -> Floats:
    """What replaces the values in each bin of a column, the bin for missing values last."""
    column = model["columns"][name]
    return np.array(column["woe"]) if model["transform"] == "woe" else np.arange(len(column["splits"]) + 2.0)


def transformed(table: Table, model: Json) -> Table:
    columns = dict(zip(table.rows.column_names, table.rows.columns, strict=True))
    for name in model["transformed"]:
        bins = assign_bins(column_values(table, name), np.array(model["columns"][name]["splits"]))
        columns[name] = pa.array(bin_values(model, name)[bins] if model["transform"] == "woe" else bins)
    return table.with_rows(pa.table(columns))
