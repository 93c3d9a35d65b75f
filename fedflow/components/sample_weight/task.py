"""Each member weighs its own rows. Nothing is sent."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedflow.components.columns.classes import classes_of, position_of
from fedflow.components.data_transform import cells
from fedflow.components.sample_weight import SampleWeightParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid


def run(context: Context, parameters: SampleWeightParameters) -> None:
    table, source = context.read(), parameters.sample_weight_name
    if source:
        weights = _from_feature(context, table, source, normalize=parameters.normalize)
        context.summarize({"weight_mode": "sample weight name", "sample_weight_name": source})
    elif parameters.class_weight and (table.label or context.member.role != "host"):
        weights = _from_labels(context, table, parameters.class_weight)
    else:
        context.log.info("There is nothing to weigh this member's rows by, so they pass unchanged")
        context.pass_on("data")
        return
    rows = table.rows.drop_columns([name for name in (source, table.weight) if name])
    name = "weight"
    while name in rows.column_names:
        name = f"sample_{name}"
    context.write(replace(table, rows=rows.append_column(name, pa.array(weights)), weight=name))


def _from_feature(context: Context, table: Table, name: str, *, normalize: bool) -> NDArray[np.float64]:
    if name not in table.features:
        advice = "set need_run to false for a party that has no weights"
        raise TaskError("bad_parameters", f"sample_weight_name is {name!r}, which is not a feature here; {advice}")
    try:
        values = cells.convert(table.rows[name], "float64")
    except ValueError as error:
        raise TaskError("bad_input", f"in the weights {name!r}, {error}") from error
    if values.null_count:
        raise TaskError("bad_input", f"the weight {name!r} is missing in {values.null_count} rows; fill them first")
    weights: NDArray[np.float64] = values.to_numpy()
    if negative := int((weights < 0).sum()):
        context.log.warning("%d weights are negative, which rewards a model for its errors on those rows", negative)
    if normalize and len(weights):
        if weights.mean() <= 0:
            raise TaskError("bad_input", f"the mean of {name!r} is not positive, so normalize cannot divide by it")
        weights = weights / weights.mean()
    return weights


def _from_labels(context: Context, table: Table, class_weight: str | dict[str, float]) -> NDArray[np.float64]:
    classes, codes = classes_of(table, "class_weight")
    counts = np.bincount(codes, minlength=len(classes))
    if isinstance(class_weight, str):
        weights = len(table) / (len(classes) * counts)
    else:
        weights = np.ones(len(classes))
        for label, weight in class_weight.items():
            if (position := position_of(label, classes)) is None:
                context.log.warning("class_weight lists the label %r, which no row has", label)
            else:
                weights[position] = weight
    by_class = dict(zip(map(str, classes), weights.tolist(), strict=True))
    context.summarize({"weight_mode": "class weight", "class_weight": by_class})
    context.report(
        Grid(
            name="class weights",
            columns=["label", "rows", "weight"],
            rows=[[label, int(count), weight] for (label, weight), count in zip(by_class.items(), counts, strict=True)],
        )
    )
    return np.asarray(weights[codes])
