"""Deals rows into train, validate and test. Each part has exactly its size, and its share of each label."""

import numpy as np

from fedflow.components.columns.classes import classes_of, label_of
from fedflow.components.data_transform.cells import is_text
from fedflow.components.sampling.rows import Draws, Integers, decide_at_guest, read_by_id
from fedflow.components.sampling.split_parameters import SplitParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid

_PARTS = ("train", "validate", "test")


def run_vertical(context: Context, parameters: SplitParameters) -> None:
    table = read_by_id(context)
    _write(context, table, decide_at_guest(context, table, lambda: _deal(context, table, parameters), len(_PARTS) - 1))


def run_horizontal(context: Context, parameters: SplitParameters) -> None:
    table = read_by_id(context)
    _write(context, table, _deal(context, table, parameters))


def _deal(context: Context, table: Table, parameters: SplitParameters) -> Integers:
    """Each row's part."""
    names, groups = _strata(table, parameters)
    draws = Draws(context, parameters.random_state, groups)
    order = draws.order(len(table)) if parameters.shuffle else np.arange(len(table))
    order = order[np.argsort(groups[order], kind="stable")]

    left = np.bincount(groups, minlength=len(names))
    quotas = np.zeros((len(names), len(_PARTS)), np.intp)
    for part, size in enumerate(_sizes(parameters, len(table))):
        if size:
            quotas[:, part], remainders = np.divmod(left * size, left.sum())
            ties = draws.order(len(names))  # or the lowest labels would always win them
            quotas[np.lexsort((ties, -remainders))[: size - quotas[:, part].sum()], part] += 1
            left -= quotas[:, part]
    if parameters.stratified:
        rows = [[name, *counts] for name, counts in zip(names, quotas.tolist(), strict=True)]
        context.report(Grid(name="rows by label", columns=["label", *_PARTS], rows=rows))

    parts = np.empty(len(table), np.intp)
    parts[order] = np.repeat(np.tile(np.arange(len(_PARTS)), len(names)), quotas.ravel())
    return parts


def _sizes(parameters: SplitParameters, rows: int) -> list[int]:
    if parameters.in_rows:
        try:
            return [int(size) for size in parameters.sizes(rows)]
        except ValueError as error:
            raise TaskError("bad_parameters", f"{error}, which is the number of rows") from error
    train, validate, test = parameters.sizes(1)
    rest = rows - round(train * rows)
    held = round(rest * validate / (validate + test)) if rest else 0
    return [rows - rest, held, rest - held]


def _strata(table: Table, parameters: SplitParameters) -> tuple[list[str], Integers]:
    if not parameters.stratified:
        return ["all"], np.zeros(len(table), np.intp)
    if not parameters.split_points:
        classes, groups = classes_of(table, "stratified without split_points")
        return [str(label) for label in classes], groups
    labels, points = table.rows[label_of(table, "stratified")], sorted(set(parameters.split_points))
    if is_text(labels):
        raise TaskError("bad_parameters", "split_points cannot cut a label that is text")
    names = [*(f"up to {point}" for point in points), f"above {points[-1]}"]
    return names, np.searchsorted(points, labels.to_numpy())


def _write(context: Context, table: Table, parts: Integers) -> None:
    counts = {}
    for position, name in enumerate(_PARTS):
        rows = table.rows.filter(parts == position)
        context.write(table.with_rows(rows), position)
        counts[name] = len(rows)
    ratios = {name: round(count / len(table), 3) for name, count in counts.items()}
    context.summarize({"data_split_count_info": {**counts, "original": len(table)}, "data_split_ratio_info": ratios})
    context.report(Grid(name="rows", columns=list(_PARTS), rows=[list(counts.values())]))
