"""The members check that they bin the same columns, then find the pooled quantiles by `binning.horizontal`."""

import numpy as np

from fedflow.components.binning.horizontal import pooled_quantile_splits
from fedflow.components.binning.splits import assign_bins, bin_texts, column_values
from fedflow.components.binning.transform import transform_plan, transformed
from fedflow.components.columns.choice import Lists, choose_columns
from fedflow.components.homo_feature_binning import HomoFeatureBinningParameters
from fedflow.components.training.matrix import some_names
from fedflow.components.training.secure_sum import SecureSum
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Bin, BinnedColumn, Bins


def run(context: Context, parameters: HomoFeatureBinningParameters) -> None:
    table, given = context.read(), context.read_model()
    model = given or _fit(context, table, parameters)
    context.write(transformed(table, model))
    context.write_model(model)
    context.summarize({"split_points": {name: column["splits"] for name, column in model["columns"].items()}})
    shown = [_shown(table, name, model) for name in table.features if name in model["columns"]]
    context.report(Bins(name="bins", split="predict" if given else "train", columns=shown))


def _fit(context: Context, table: Table, parameters: HomoFeatureBinningParameters) -> Json:
    lists: Lists = {"bin_indexes": parameters.bin_indexes, "bin_names": parameters.bin_names}
    names = sorted(choose_columns(context, table.features, lists))
    if context.member == context.guest:
        for host in context.hosts:
            context.send(host, "columns", names)
    elif context.receive(context.guest, "columns") != names:
        raise TaskError("different_columns", f"the guest bins other columns than this party's {some_names(names)}")
    if not names:
        raise TaskError("bad_parameters", "bin_indexes and bin_names choose none of the table's features")
    columns = [column_values(table, name) for name in names]
    splits = pooled_quantile_splits(SecureSum(context), columns, parameters.bin_num, parameters.error)
    return {
        "columns": {name: {"splits": points.tolist()} for name, points in zip(names, splits, strict=True)},
        **transform_plan(context, table, parameters.transform_param, names),
    }


def _shown(table: Table, name: str, model: Json) -> BinnedColumn:
    splits = np.array(model["columns"][name]["splits"])
    counts = np.bincount(assign_bins(column_values(table, name), splits), minlength=len(splits) + 1).tolist()
    bins = [Bin(text=text, counts={"rows": count}) for text, count in zip(bin_texts(splits), counts, strict=False)]
    return BinnedColumn(name=name, bins=bins)
