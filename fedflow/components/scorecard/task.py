"""Turns each row's probability into a credit score, and says whether the probabilities deserve it."""

import json
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from fedflow.components.binning.splits import column_values
from fedflow.components.columns.classes import position_of
from fedflow.components.scorecard import BINNING, NO_BINNING, NO_REGRESSION, REGRESSIONS, SCALING, ScorecardParameters
from fedflow.components.scorecard.calibration import calibration_curve, doubts
from fedflow.components.scorecard.points import make_card
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Bins, Grid, Scores, Weights

_KEPT = ("label", "predict_result", "predict_score")
_ADVICE = "Credit scores still rank the rows, but do not stand for the odds that they claim; set calibrate in HeteroLR"


def run(context: Context, parameters: ScorecardParameters) -> None:
    if context.member.role == "host" and not context.read_all("data"):
        context.log.info("This host has no scores, as a vertical model gives them to the guest only")
        return
    table = context.read()
    scores, classes = _probabilities(table)
    with np.errstate(divide="ignore"):
        credit = parameters.offset + parameters.per_log_odds * (np.log1p(-scores) - np.log(scores))
    credit = credit.clip(parameters.lower_limit_value, parameters.upper_limit).round(2)
    context.write(table.with_rows(table.rows.select([table.id_column, *_KEPT]).append_column("credit_score", [credit])))

    formula = f"Score = {parameters.offset:g} + {parameters.factor:g} / ln({parameters.factor_base:g}) * ln(Odds)"
    summary: Json = {"scorecard_compute_formula": formula}
    reasons = list(_check_calibration(context, table, scores, classes)) if classes else []
    if regression := _consulted(context, *REGRESSIONS):
        if not regression.get("calibration"):
            reasons.append("the regression was trained without calibrate")
        if binning := _consulted(context, BINNING):
            summary["base_points"] = _report_points(context, parameters, regression, binning)
        else:
            context.log.info("Only credit scores are given: %s", NO_BINNING)
    elif context.read_consulted():
        raise TaskError("bad_input", NO_REGRESSION)
    if reasons:
        summary["warning"] = f"The scores are not calibrated: {'; '.join(reasons)}. {_ADVICE}."
        context.log.warning("%s", summary["warning"])
        context.report(Grid(name="warning", columns=["warning"], rows=[[summary["warning"]]]))
    context.summarize(summary)


def _probabilities(table: Table) -> tuple[Floats, list[str]]:
    """Each row's score, and the two classes, of which the score is for the second."""
    if not {*_KEPT, "predict_detail", "type"} <= set(table.rows.column_names):
        raise TaskError("bad_input", "the table holds no predictions; connect the data output of a binary model")
    scores = column_values(table, "predict_score")
    if not len(table):
        return scores, []
    try:
        classes = list(json.loads(table.rows["predict_detail"][0].as_py()))
    except (TypeError, ValueError):
        classes = []
    if len(classes) != 2 or not ((scores >= 0) & (scores <= 1)).all():
        raise TaskError("bad_input", "the predictions are not those of a binary model, which Scorecard needs")
    return scores, classes


def _check_calibration(context: Context, table: Table, scores: Floats, classes: list[str]) -> Iterator[str]:
    labels, splits = table.rows["label"], table.rows["type"]
    present, events = labels.drop_null().unique().to_pylist(), np.full(len(table), np.nan)
    for event, name in enumerate(classes):
        if (at := position_of(name, present)) is not None:
            events[pc.equal(labels, present[at]).fill_null(False).to_numpy()] = event
    for split in pc.unique(splits).to_pylist():
        known = pc.equal(splits, split).to_numpy() & ~np.isnan(events)
        if known.any():
            rates = {"mean_score": float(scores[known].mean()), "observed_rate": float(events[known].mean())}
            context.report(Scores(name="calibration", split=split, values=rates))
            context.report(calibration_curve(scores[known], events[known], split))
            yield from doubts(scores[known], events[known], split)


def _consulted(context: Context, *modules: str) -> Json | None:
    found = [consulted for consulted in context.read_consulted() if consulted.module in modules]
    if len(found) > 1:
        names = " and ".join(consulted.component for consulted in found)
        raise TaskError("bad_input", f"isometric_model lists {names}; keep only the one behind these scores")
    return found[0].model if found else None


def _report_points(context: Context, parameters: ScorecardParameters, regression: Json, binning: Json) -> float:
    if "weights" not in regression:
        raise TaskError("bad_input", "the regression at isometric_model is not a binary one")
    scaling = _consulted(context, SCALING)
    card = make_card(parameters, regression, binning, scaling["columns"] if scaling else {})
    context.report(Scores(name="base", values={"base_points": card.base}))
    context.report(Bins(name="points", columns=card.binned))
    if card.per_unit:
        context.report(Weights(name="points per unit", values=card.per_unit))
    return card.base
