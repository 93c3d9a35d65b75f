"""Each member cuts its own columns. The guest counts the classes in all bins, the hosts' by `counting`."""

from dataclasses import dataclass

import numpy as np

from fedflow.components.binning.splits import Integers, assign_bins, bucket_splits, column_values, quantile_splits
from fedflow.components.binning.transform import transform_plan, transformed
from fedflow.components.columns.choice import choose_columns
from fedflow.components.columns.classes import classes_of
from fedflow.components.hetero_feature_binning import HOST_BIN_ROWS, HeteroFeatureBinningParameters, Merging
from fedflow.components.hetero_feature_binning.counting import HostColumn, count_for_guest, count_with_hosts, read_kept
from fedflow.components.hetero_feature_binning.evidence import count_classes, evidence
from fedflow.components.hetero_feature_binning.merging import kept_splits, merged_counts
from fedflow.components.hetero_feature_binning.report import report_bins
from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.alignment import check_alignment
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json

_COLUMN_LISTS = (
    ("bin_indexes", "bin_names"),
    ("category_indexes", "category_names"),
    ("split_points_by_index", "split_points_by_col_name"),
)


@dataclass(frozen=True)
class _Column:
    splits: Floats
    merges: bool  # whether the split points are only candidates


def run(context: Context, parameters: HeteroFeatureBinningParameters) -> None:
    table, model = context.read(), context.read_model()
    if model is None:
        model = _fit(context, table, parameters)
        report_bins(context, model)
    else:
        context.log.info("The input model decides the bins and what replaces them; parameters are not consulted")
        report_bins(context, _recounted(table, model), "predict")
    context.write(transformed(table, model))
    context.write_model(model)


def _fit(context: Context, table: Table, parameters: HeteroFeatureBinningParameters) -> Json:
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    is_guest = context.member.role == "guest"
    joint = parameters.is_joint and {member.role for member in context.members} == {"guest", "host"}
    labelled = joint or (is_guest and not parameters.skip_static)
    columns = _candidates(context, table, parameters, parameters.merging if labelled else None)
    model = {
        "header": table.features,
        "labels": [],
        "hosts": {},
        "adjustment_factor": parameters.adjustment_factor,
        **transform_plan(context, table, parameters.transform_param, list(columns)),
    }
    if joint:
        check_alignment(context, {"input": table})
    if is_guest and labelled:
        return model | _fit_guest(context, table, parameters, columns, joint=joint)
    splits = _host_splits(context, table, parameters, columns) if joint else {n: c.splits for n, c in columns.items()}
    return model | {"columns": {name: _unlabelled(table, name, points) for name, points in splits.items()}}


def _candidates(
    context: Context, table: Table, parameters: HeteroFeatureBinningParameters, merging: Merging | None
) -> dict[str, _Column]:
    by_position, by_name = parameters.split_points_by_index or {}, parameters.split_points_by_col_name or {}
    binned, categories, given = (
        set(choose_columns(context, table.features, {name: getattr(parameters, name) for name in pair}))
        for pair in _COLUMN_LISTS
    )
    optimal = parameters.optimal_binning_param
    method = optimal.init_bucket_method if parameters.method == "optimal" else parameters.method
    bins = optimal.init_bin_nums if merging and merging.optimal else parameters.bin_num
    cut = quantile_splits if method == "quantile" else bucket_splits

    columns = {}
    for at, name in enumerate(table.features):
        if name in given:
            columns[name] = _Column(np.array((by_name.get(name) or by_position[at])[:-1]), merges=False)
        elif name in categories:
            values = column_values(table, name)
            columns[name] = _Column(np.unique(values[np.isfinite(values)])[:-1], merges=False)
        elif name in binned:
            columns[name] = _Column(cut(column_values(table, name), bins), merges=merging is not None)
    return columns


def _fit_guest(
    context: Context,
    table: Table,
    parameters: HeteroFeatureBinningParameters,
    columns: dict[str, _Column],
    *,
    joint: bool,
) -> Json:
    labels, classes = _classes(table)
    adjustment, merging = parameters.adjustment_factor, parameters.merging
    if len(labels) > 2 and parameters.transform_param.transform_type == "woe":
        raise TaskError("bad_parameters", f"transform_type woe needs two classes, but the label has {len(labels)}")
    own: Json = {}
    for name, column in columns.items():
        splits, counts = column.splits, _counts(table, name, column.splits, classes, len(labels))
        if merging and column.merges:
            kept = _kept(counts, merging, adjustment)
            splits, counts = splits[kept], merged_counts(counts, kept)
        own[name] = {"splits": splits.tolist(), **evidence(counts, adjustment)}

    hosts: Json = {}
    for host, answer in count_with_hosts(context, classes, len(labels)).items() if joint else ():
        hosts[str(host.party)], choices = [], []
        for theirs, counts in zip(answer.columns, answer.counts, strict=True):
            final = counts
            if answer.merging and theirs.merges:
                choices.append(_kept(counts, answer.merging, adjustment, HOST_BIN_ROWS))
                final = merged_counts(counts, choices[-1])
            hosts[str(host.party)].append({"position": theirs.position, **evidence(final, adjustment)})
        context.send(host, "kept_splits", choices)
    return {"labels": labels, "columns": own, "hosts": hosts}


def _host_splits(
    context: Context, table: Table, parameters: HeteroFeatureBinningParameters, columns: dict[str, _Column]
) -> dict[str, Floats]:
    positions = {name: at for at, name in enumerate(table.features)}
    layout = [HostColumn(position=positions[n], bins=len(c.splits) + 2, merges=c.merges) for n, c in columns.items()]
    bins = [assign_bins(column_values(table, name), c.splits).astype(np.int32) for name, c in columns.items()]
    count_for_guest(context, len(table), layout, bins, parameters.merging)
    kept = iter(read_kept(context, [len(column.splits) for column in columns.values() if column.merges]))
    return {name: c.splits[next(kept)] if c.merges else c.splits for name, c in columns.items()}


def _kept(counts: Integers, merging: Merging, adjustment: float, fewest_rows: int = 1) -> list[int]:
    if counts.shape[1] > 2:
        detail = f"optimal and monotonic bins need two classes, but the label has {counts.shape[1]}"
        raise TaskError("bad_parameters", f"{detail}; use the method quantile or bucket, without monotonic")
    return kept_splits(counts, merging, adjustment, fewest_rows)


def _classes(table: Table) -> tuple[list[str], Integers]:
    """The names of the classes in rising order, and the class of each row."""
    labels, classes = classes_of(table, "binning without skip_static")
    if len(labels) < 2:
        raise TaskError("bad_input", f"IV needs two classes, but the label {table.label!r} has one; set skip_static")
    return list(map(str, labels)), classes.astype(np.int64)


def _counts(table: Table, name: str, splits: Floats, classes: Integers, class_count: int) -> Integers:
    return count_classes(assign_bins(column_values(table, name), splits), len(splits) + 2, classes, class_count)


def _unlabelled(table: Table, name: str, splits: Floats) -> Json:
    counts = _counts(table, name, splits, np.zeros(len(table), np.int64), 1)
    return {"splits": splits.tolist(), "counts": counts.tolist()}


def _recounted(table: Table, model: Json) -> Json:
    """The model's bins with these rows' counts, and with their IV if they have all the classes and no other."""
    splits = {name: np.array(c["splits"]) for name, c in model["columns"].items() if name in table.features}
    found = table.rows[table.label].unique().to_pylist() if table.label else []
    if not found or set(map(str, found)) != set(model["labels"]):
        return model | {"labels": [], "hosts": {}, "columns": {n: _unlabelled(table, n, s) for n, s in splits.items()}}
    labels, classes = _classes(table)
    counts = {name: _counts(table, name, points, classes, len(labels)) for name, points in splits.items()}
    columns = {name: {"splits": splits[name], **evidence(counts[name], model["adjustment_factor"])} for name in splits}
    return model | {"labels": labels, "hosts": {}, "columns": columns}
