"""A sample is a number of copies for each row. In a vertical job the guest draws it, and sends only those numbers."""

from functools import partial

import numpy as np

from fedflow.components.columns.classes import classes_of, position_of
from fedflow.components.federated_sample import MAX_GROWTH, SampleParameters
from fedflow.components.sampling.rows import Draws, Integers, decide_at_guest, numbered, read_by_id
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid

_NO_WEIGHT = 1e-8


def run(context: Context, parameters: SampleParameters) -> None:
    table = read_by_id(context)
    draw = partial(_draw, context, table, parameters)
    limit = MAX_GROWTH * len(table)
    copies = decide_at_guest(context, table, draw, limit) if parameters.task_type == "hetero" else draw()
    if copies.sum() > limit:
        raise TaskError("bad_message", f"the sample would have more than {MAX_GROWTH} times the table's rows")
    sample = table.with_rows(table.rows.take(np.repeat(np.arange(len(table)), copies)))
    context.write(numbered(sample) if copies.max() > 1 else sample)
    context.summarize({"original_count": len(table), "sample_count": len(sample)})


def _draw(context: Context, table: Table, parameters: SampleParameters) -> Integers:
    if parameters.mode == "exact_by_weight":
        return _by_weight(table)
    names, groups, rates = _strata(table, parameters)
    draws = Draws(context, parameters.random_state, groups)
    copies, report = np.zeros(len(table), np.intp), Grid(name="sample", columns=["label", "rows", "drawn"], rows=[])
    for group, (name, rate) in enumerate(zip(names, rates, strict=True)):
        rows = np.flatnonzero(groups == group)
        size = max(1, int(rate * len(rows)))
        drawn = draws.below(len(rows), size) if parameters.method == "upsample" else draws.order(len(rows))[:size]
        copies[rows] = np.bincount(drawn, minlength=len(rows))
        report.rows.append([name, len(rows), size])
    context.report(report)
    return copies


def _strata(table: Table, parameters: SampleParameters) -> tuple[list[str], Integers, list[float]]:
    if isinstance(parameters.fractions, float):
        return ["all"], np.zeros(len(table), np.intp), [parameters.fractions]
    classes, groups = classes_of(table, "the mode stratified")
    rates = {position_of(label, classes): rate for label, rate in parameters.fractions or ()}
    if lacking := [label for position, label in enumerate(classes) if position not in rates]:
        raise TaskError("bad_parameters", f"fractions has no pair for the label {lacking[0]!r}; list every label")
    return [str(label) for label in classes], groups, [rates[position] for position in range(len(classes))]


def _by_weight(table: Table) -> Integers:
    if table.weight is None:
        raise TaskError("bad_input", "exact_by_weight needs weights; put a SampleWeight before this component")
    weights = table.rows[table.weight].to_numpy()
    copies = np.where(weights > _NO_WEIGHT, np.ceil(weights), 0)
    if not copies.any():
        raise TaskError("bad_input", "no row has a positive weight, so the sample would be empty")
    if copies.mean() > MAX_GROWTH:
        raise TaskError(
            "bad_input", f"the weights would repeat rows over {MAX_GROWTH} times on average; normalize them"
        )
    return copies.astype(np.intp)
