"""The table that a model writes, and Evaluation reads."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def binary_predictions(tables: Mapping[str, Table], scores: Mapping[str, Floats], threshold: float) -> Table:
    """One row for each row of `tables`, given its probability of class 1. Both are keyed by split."""
    id_column = next(iter(tables.values())).id_column
    names = ["id" if id_column in _COLUMNS else id_column, *_COLUMNS]
    parts = []
    for split, table in tables.items():
        score = scores[split]
        zero, one = (pa.array(probability).cast(pa.string()) for probability in (1 - score, score))
        columns = [
            table.ids,
            table.rows.column(table.label) if table.label else pa.nulls(len(table), pa.int64()),
            pa.array((score > threshold).astype(np.int64)),
            pa.array(score),
            pc.binary_join_element_wise('{"0": ', zero, ', "1": ', one, "}", ""),
            pa.repeat(split, len(table)),
        ]
        parts.append(pa.Table.from_arrays(columns, names))
    if len({part.schema.field("label").type for part in parts}) > 1:
        parts = [part.set_column(1, "label", part.column(1).cast(pa.float64())) for part in parts]
    return Table(pa.concat_tables(parts), label="label")
