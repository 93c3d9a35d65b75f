"""Each member weighs its own rows. Nothing is sent. The model is the parameters, with balanced worked out."""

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
    table, model = context.read(), context.read_model()
    if model is not None:
        parameters = SampleWeightParameters.model_validate(model)
    source, optional = parameters.sample_weight_name, model is not None
    model = parameters.model_dump(include={"class_weight", "sample_weight_name", "normalize"})
    weights = None
    if source and source not in table.features and context.member.role == "host" and not table.label:
        context.log.warning("sample_weight_name is not used: this host has no label, and no column %r", source)
    elif source and (source in table.features or not optional):
        weights = _from_feature(context, table, source, normalize=parameters.normalize)
        context.summarize({"weight_mode": "sample weight name", "sample_weight_name": source})
    elif not source and parameters.class_weight and (table.label or not (optional or context.member.role == "host")):
        weights, by_class = _from_labels(context, table, parameters.class_weight)
        if parameters.class_weight == "balanced":
            model["class_weight"] = by_class
    context.write_model(model)
    if weights is None:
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


def _from_labels(
    context: Context, table: Table, class_weight: str | dict[str, float]
) -> tuple[NDArray[np.float64], dict[str, float]]:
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
    return weights[codes], by_class
