"""The index is the sum over bins of (a - e) ln(a / e), for the shares e of expected and a of actual rows in a bin."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.binning.splits import assign_bins, bin_texts, column_values, quantile_splits
from fedflow.components.psi import PSIParameters
from fedflow.components.training.matrix import Floats, some_names
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Bin, BinnedColumn, Bins, Scores, Weights

_EMPTY_SHARE = 1e-6  # stands in for 0, as in FATE


def run(context: Context, parameters: PSIParameters) -> None:
    expected, actual = context.read("train_data"), context.read("validate_data")
    if odd := sorted(set(expected.features) ^ set(actual.features)):
        raise TaskError("bad_input", f"only one of train_data and validate_data has the columns {some_names(odd)}")
    if not (len(expected) and len(actual) and expected.features):
        raise TaskError("bad_input", "train_data and validate_data must each have rows and features")

    model, shown, indexes = {}, [], {}
    for name in expected.features:
        both = [_values(table, name, parameters.dense_missing_val) for table in (expected, actual)]
        splits = quantile_splits(both[0], parameters.max_bin_num)
        counts = np.array([np.bincount(assign_bins(values, splits), minlength=len(splits) + 2) for values in both])
        before, after = np.where(counts > 0, counts / counts.sum(axis=1, keepdims=True), _EMPTY_SHARE)
        terms = (after - before) * np.log(after / before)
        indexes[name] = float(terms.sum())
        model[name] = {"psi": indexes[name], "splits": splits.tolist(), "counts": counts.T.tolist()}
        bins = [
            Bin(text=text, counts={"expected": was, "actual": now}, values={"psi": term})
            for text, was, now, term in zip(bin_texts(splits), *counts.tolist(), terms.tolist(), strict=True)
            if was or now
        ]
        shown.append(BinnedColumn(name=name, bins=bins, values={"psi": indexes[name]}))
    context.write_model({"columns": model})
    context.summarize({"psi_scores": indexes})
    context.report(Scores(name="stability", split="validate", values={"max_psi": max(indexes.values())}))
    context.report(Weights(name="psi", split="validate", values=indexes))
    context.report(Bins(name="bins", split="validate", columns=shown))


def _values(table: Table, name: str, missing: float | str | None) -> Floats:
    column = table.rows[name]
    if missing is not None and pa.types.is_string(column.type):
        try:
            column = pc.if_else(pc.equal(column, str(missing)), None, column).cast(pa.float64())
        except pa.ArrowInvalid as error:
            raise TaskError("bad_input", f"the column {name!r} holds text other than dense_missing_val") from error
        values = np.asarray(column.to_numpy(), np.float64)
    else:
        values = column_values(table, name)
    try:
        return values if missing is None else np.where(values == float(missing), np.nan, values)
    except ValueError:  # a word such as "NA", which no number equals
        return values
