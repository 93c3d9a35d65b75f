"""The table that a model writes, and Evaluation reads."""

import json
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fedflow.components.training.labels import Classes
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table

_SPLITS = {"train_data": "train", "validate_data": "validate", "test_data": "predict"}
_COLUMNS = ("label", "predict_result", "predict_score", "predict_detail", "type")


def input_splits(context: Context) -> dict[str, Table]:
    """This member's input tables, by what the `type` column calls their rows."""
    return {split: table for name, split in _SPLITS.items() for table in context.read_all(name).values()}


def sigmoid(margins: Floats) -> Floats:
    probabilities: Floats = np.exp(-np.logaddexp(0, -margins))
    return probabilities


def predictions(tables: Mapping[str, Table], scores: Mapping[str, Floats], classes: Classes, threshold: float) -> Table:
    """One row for each row of `tables`, given a learner's scores. Both are keyed by split."""
    id_column = next(iter(tables.values())).id_column
    names = ["id" if id_column in _COLUMNS else id_column, *_COLUMNS]
    parts = []
    for split, table in tables.items():
        result, score, detail = _outcome(scores[split], classes, threshold)
        label = table.rows.column(table.label) if table.label else pa.nulls(len(table), result.type)
        columns = [table.ids, label, result, pa.array(score), _as_json(detail), pa.repeat(split, len(table))]
        parts.append(pa.Table.from_arrays(columns, names))
    if len(types := {part.schema.field("label").type for part in parts}) > 1:
        numeric = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types)
        shared = pa.float64() if numeric else pa.string()
        parts = [part.set_column(1, "label", part.column(1).cast(shared)) for part in parts]
    return Table(pa.concat_tables(parts), label="label")


def without_repeats(table: Table) -> Table:
    """As in FATE, a training row that is also a validation row is written once. A shared id alone is not enough."""
    rows = table.rows
    train = rows.filter(pc.equal(rows["type"], "train"))
    if not 0 < len(train) < len(rows):
        return table
    twins = train.select(["label", "predict_score"]).take(pc.index_in(table.ids, train.column(0).combine_chunks()))
    same_label = pc.equal(rows["label"], twins["label"]).fill_null(False).to_numpy()
    same_score = np.isclose(rows["predict_score"].to_numpy(), twins["predict_score"].to_numpy(), rtol=1e-9, atol=1e-12)
    return table.with_rows(rows.filter(~(pc.equal(rows["type"], "validate").to_numpy() & same_label & same_score)))


def predicted_positions(scores: Floats, threshold: float) -> NDArray[np.int64]:
    return np.asarray(scores > threshold if scores.ndim == 1 else scores.argmax(axis=1), np.int64)


def _outcome(scores: Floats, classes: Classes, threshold: float) -> tuple[pa.Array, Floats, dict[str, Floats]]:
    if not classes:
        return pa.array(scores), scores, {"label": scores}
    result = pa.array(classes).take(predicted_positions(scores, threshold))
    score, by_class = (scores, [1 - scores, scores]) if scores.ndim == 1 else (scores.max(axis=1), list(scores.T))
    return result, score, dict(zip(map(str, classes), by_class, strict=True))


def _as_json(columns: Mapping[str, Floats]) -> pa.Array:
    pieces: list[str | pa.Array] = []
    for name, values in columns.items():
        pieces += [f"{', ' if pieces else '{'}{json.dumps(name)}: ", pa.array(values).cast(pa.string())]
    return pc.binary_join_element_wise(*pieces, "}", "")
