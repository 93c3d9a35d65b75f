"""The model lists the labels and their new values. Nothing is sent."""

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.columns.classes import Label, as_number, classes_of, position_of
from fedflow.components.label_transform import LabelTransformParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid

_PREDICTED, _DETAIL = "predict_result", "predict_detail"


def run(context: Context, parameters: LabelTransformParameters) -> None:
    model, is_host = context.read_model(), context.member.role == "host"
    if is_host and not context.read_all("data"):  # a vertical model gives a host no predictions
        context.write_model(model or {"labels": [], "codes": []})
        return
    table = context.read()
    predicted = {_PREDICTED, _DETAIL} <= set(table.rows.column_names)
    undo = predicted and model is not None
    if model is None and is_host and table.label is None:
        model = {"labels": [], "codes": []}
    elif model is None:
        model = _fit(context, table, parameters, predicted=predicted)
    context.write_model(model)
    old, new = (model["codes"], model["labels"]) if undo else (model["labels"], model["codes"])
    if not old or (predicted and _is_regression(table)):
        context.pass_on("data")
        return

    rows = table.rows
    for name in filter(None, (table.label, _PREDICTED if predicted else None)):
        rows = _with_column(rows, name, _renamed(rows[name], old, new))
    if predicted:
        rows = _with_column(rows, _DETAIL, _renamed_details(rows[_DETAIL], old, new))
    context.write(table.with_rows(rows))
    context.summarize({"label_encoder": dict(zip(map(str, old), new, strict=True))})
    context.report(Grid(name="labels", columns=["from", "to"], rows=[[*pair] for pair in zip(old, new, strict=True)]))


def _fit(
    context: Context, table: Table, parameters: LabelTransformParameters, *, predicted: bool
) -> dict[str, list[Label]]:
    labels = classes_of(Table(table.rows, _PREDICTED) if predicted else table, "LabelTransform")[0]
    if not labels:
        raise TaskError("bad_input", "the table has no rows")
    textual = isinstance(labels[0], str)
    others = [*json.loads(table.rows[_DETAIL][0].as_py())] if predicted else []
    for written in (*others, *parameters.label_encoder):
        if position_of(written, labels) is None:
            if (label := written if textual else as_number(written)) is None:
                raise TaskError("bad_parameters", f"the labels are numbers, so none can be {written!r}")
            context.log.warning("No row has the label %r", label)
            labels.append(label)
    labels.sort()
    if not parameters.label_encoder:
        return {"labels": labels, "codes": list(range(len(labels)))}
    given = {position_of(written, labels): code for written, code in parameters.label_encoder.items()}
    codes = [given.get(position, label) for position, label in enumerate(labels)]
    if any(isinstance(code, str) for code in codes):
        codes = [str(code) for code in codes]  # a column has one type
    return {"labels": labels, "codes": codes}


def _is_regression(table: Table) -> bool:
    return bool(len(table)) and list(json.loads(table.rows[_DETAIL][0].as_py())) == ["label"]


def _new_value(value: Label, old: Sequence[Label], new: Sequence[Label]) -> Label:
    """Of several labels with one code, the last is the one that the code goes back to."""
    position = position_of(value, old[::-1])
    if position is None:
        raise TaskError("bad_input", f"the label {value!r} is not in the model; list it in label_encoder and retrain")
    return new[-1 - position]


def _renamed(values: pa.ChunkedArray, old: Sequence[Label], new: Sequence[Label]) -> pa.ChunkedArray:
    present = pc.unique(values).drop_null()
    renamed = pa.array([_new_value(value, old, new) for value in present.to_pylist()], pa.array(new).type)
    return renamed.take(pc.index_in(values, present))


def _renamed_details(details: pa.ChunkedArray, old: Sequence[Label], new: Sequence[Label]) -> pa.Array:
    names: dict[str, str] = {}
    renamed = []
    for text in details.to_pylist():
        scores: dict[str, float] = {}
        for label, score in json.loads(text).items():
            if label not in names:
                names[label] = str(_new_value(label, old, new))
            scores[names[label]] = scores.get(names[label], 0) + score
        renamed.append(json.dumps(scores, ensure_ascii=False))
    return pa.array(renamed, pa.string())


def _with_column(rows: pa.Table, name: str, values: pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index(name), name, values)
