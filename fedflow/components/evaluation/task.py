"""Splits each prediction table by its `type` column, and reports the metrics of each part."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fedflow.components.evaluation import EvaluationParameters, grids, metrics
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import ConfusionMatrix, Curve, Grid, Scores

_PREDICTED = ("predict_result", "predict_score", "predict_detail", "type")
_METRIC_OF_CHART = {"precision_recall": "precision", "confusion_matrix": "confusion_mat"}
_MAX_CLASSES = 1000


@dataclass(frozen=True)
class _Findings:
    values: dict[str, float] = field(default_factory=dict)
    charts: tuple[Curve | ConfusionMatrix | Grid, ...] = ()
    note: str | None = None


def run(context: Context, parameters: EvaluationParameters) -> None:
    tables = context.read_all("data")
    components = [source.rpartition(".")[0] for source in tables]
    summary = {}
    for component, (source, table) in zip(components, tables.items(), strict=True):
        subject = component if components.count(component) == 1 else source
        splits = dict(_splits(source, table.rows))
        summary[subject] = _evaluate(context, parameters, splits, subject)
        if parameters.unfold_multi_result and parameters.eval_type == "multi":
            for name, parts in _unfolded(splits):
                of_class = f"{subject}_class_{name}"
                summary[of_class] = _evaluate(context, parameters, parts, of_class, unfolded=True)
    context.summarize(summary)


def _splits(source: str, rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    for name in ("label", *_PREDICTED):
        if name not in rows.column_names:
            advice = "connect a model's output to Evaluation, and check that the model's need_run is not false"
            raise TaskError("bad_input", f"{source} has no column {name!r}; {advice}")
        if name != "label" and rows.column(name).null_count:
            raise TaskError("bad_input", f"the column {name!r} of {source} has missing values; leave those rows out")
    splits = _names(rows, "type")
    for split in np.unique(splits).tolist():
        yield split, rows.filter(splits == split)


def _unfolded(splits: Mapping[str, pa.Table]) -> Iterator[tuple[str, dict[str, pa.Table]]]:
    """For each class of the model, the predictions of that class (1) against the rest (0)."""
    try:
        details = {split: list(map(json.loads, rows["predict_detail"].to_pylist())) for split, rows in splits.items()}
        for name in next(iter(details.values()), [{}])[0]:
            yield name, {split: _against_rest(rows, details[split], name) for split, rows in splits.items()}
    except (ValueError, LookupError, TypeError) as error:
        raise TaskError("bad_input", "predict_detail must give every class's probability in every row") from error


def _against_rest(rows: pa.Table, details: list[Json], name: str) -> pa.Table:
    scores = [float(detail[name]) for detail in details]
    is_class = {column: (_names(rows, column) == name).astype(np.int64) for column in ("label", "predict_result")}
    label = pa.array(is_class["label"], mask=rows["label"].is_null().to_numpy())
    detail = [f'{{"1": {score}}}' for score in scores]
    return pa.table({**is_class, "label": label, "predict_score": scores, "predict_detail": detail})


def _evaluate(
    context: Context,
    parameters: EvaluationParameters,
    splits: Mapping[str, pa.Table],
    subject: str,
    *,
    unfolded: bool = False,
) -> Json:
    eval_type = "binary" if unfolded else parameters.eval_type
    wanted, summary = parameters.wanted(eval_type), {}
    for split, rows in splits.items():
        labelled = rows.filter(rows.column("label").is_valid())
        if not len(labelled):
            findings = _Findings(note="no row has a label, so there is nothing to score")
        elif eval_type == "binary":
            findings = _binary(labelled, "1" if unfolded else _name(parameters.pos_label), wanted)
        else:
            findings = _multi(labelled) if eval_type == "multi" else _regression(labelled)
        if "psi" in wanted and split == "validate" and "train" in splits:
            psi, grid = grids.stability(_numbers(splits["train"], "predict_score"), _numbers(rows, "predict_score"))
            findings = replace(findings, values={**findings.values, "psi": psi}, charts=(*findings.charts, grid))
        summary[split] = _report(context, findings, wanted, subject, split)
        if unlabelled := len(rows) - len(labelled):
            context.log.warning("%s, %s: %d rows have no label and are left out", subject, split, unlabelled)
            summary[split]["rows_without_label"] = unlabelled
    if "psi" in wanted and not splits.keys() >= {"train", "validate"}:
        context.log.warning("%s: psi needs both train and validate rows", subject)
    return summary


def _report(context: Context, findings: _Findings, wanted: frozenset[str], subject: str, split: str) -> Json:
    values = {name: value for name, value in findings.values.items() if name in wanted}
    if values:
        context.report(Scores(name="scores", subject=subject, split=split, values=values))
    for chart in findings.charts:
        if _METRIC_OF_CHART.get(chart.name, chart.name) in wanted:
            context.report(chart.model_copy(update={"subject": subject, "split": split}))

    summary: Json = dict(values)
    if findings.note:
        context.log.warning("%s, %s: %s", subject, split, findings.note)
        summary["note"] = findings.note
    return summary


def _binary(rows: pa.Table, pos_label: str, wanted: frozenset[str]) -> _Findings:
    labels = _names(rows, "label")
    classes = np.unique(labels).tolist()
    if len(classes) > 2:
        raise TaskError("bad_parameters", f"the label has {len(classes)} classes; set eval_type to multi or regression")
    others = [name for name in classes if name != pos_label]
    if len(others) > 1:
        raise TaskError("bad_parameters", f"pos_label is {pos_label}, but the classes are {' and '.join(classes)}")
    positive = labels == pos_label
    predicted = _names(rows, "predict_result") == pos_label
    counts = metrics.confusion(positive.astype(np.int64), predicted.astype(np.int64), 2)
    values = metrics.classification(counts, slice(1, 2))
    matrix = _matrix([others[0] if others else f"not {pos_label}", pos_label], counts)
    if len(classes) == 1:
        return _Findings(values, (matrix,), "every row has the same label, so AUC, KS and the curves are undefined")
    scores = _scores_for(rows, pos_label)
    ranked, curves = metrics.ranking(positive, scores)
    cuts = [grids.quantile_pr(positive, scores)] if "quantile_pr" in wanted else []
    return _Findings({**ranked, **values}, (*curves, matrix, *cuts))


def _scores_for(rows: pa.Table, pos_label: str) -> Floats:
    """`predict_score` is the probability of one class. If `pos_label` is the other, the order is reversed."""
    scores = _numbers(rows, "predict_score")
    clearest = int(np.abs(scores - 0.5).argmax())
    try:
        probability = float(json.loads(rows.column("predict_detail")[clearest].as_py())[pos_label])
    except (ValueError, LookupError, TypeError) as error:
        detail = f"predict_detail gives no probability for the class {pos_label}; set pos_label to a class of the model"
        raise TaskError("bad_parameters", detail) from error
    return scores if (probability > 0.5) == (scores[clearest] > 0.5) else 1 - scores


def _multi(rows: pa.Table) -> _Findings:
    both = np.concatenate([_names(rows, "label"), _names(rows, "predict_result")])
    classes, positions = np.unique(both, return_inverse=True)
    if len(classes) > _MAX_CLASSES:
        raise TaskError("bad_parameters", f"there are over {_MAX_CLASSES} classes; set eval_type to regression")
    counts = metrics.confusion(positions[: len(rows)], positions[len(rows) :], len(classes))
    return _Findings(metrics.classification(counts, slice(None)), (_matrix(classes.tolist(), counts),))


def _regression(rows: pa.Table) -> _Findings:
    with np.errstate(over="ignore", invalid="ignore"):
        values = metrics.regression(_numbers(rows, "label"), _numbers(rows, "predict_score"))
    if not all(map(math.isfinite, values.values())):
        raise TaskError("bad_input", "the errors are too large to be squared; scale the label")
    return _Findings(values)


def _matrix(classes: list[str], counts: metrics.Counts) -> ConfusionMatrix:
    return ConfusionMatrix(name="confusion_matrix", labels=classes, counts=counts.tolist())


def _numbers(rows: pa.Table, name: str) -> Floats:
    values = rows.column(name).to_numpy()
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all():
        raise TaskError("bad_input", f"the column {name!r} must hold finite numbers for this eval_type")
    return np.asarray(values, np.float64)


def _names(rows: pa.Table, column: str) -> NDArray[np.str_]:
    encoded = rows.column(column).combine_chunks().dictionary_encode(null_encoding="encode")
    names = np.array([_name(value) for value in encoded.dictionary.to_pylist()], np.str_)
    return names.take(np.asarray(encoded.indices.to_numpy(), np.int64))


def _name(value: object) -> str:
    """1, 1.0 and "1" are one class."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
