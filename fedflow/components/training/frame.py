"""The task of every learner: train or cross-validate if there is train_data, and then score every input."""

from collections.abc import Mapping
from typing import Any

from fedflow.components.training import labels
from fedflow.components.training.fitting import Trainer, parts_of, score
from fedflow.components.training.folds import cross_validate
from fedflow.components.training.journal import Journal
from fedflow.components.training.learner import Learner
from fedflow.components.training.matrix import sample_weights
from fedflow.components.training.parameters import ClassifierParameters, PredictParam
from fedflow.components.training.predictions import input_splits, predictions, without_repeats
from fedflow.components.training.validation import Gauge
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json


def run_learner(learner: Learner[Any]) -> None:
    context = learner.context
    tables, model = input_splits(context), context.read_model()
    folds = "train" in tables and learner.parameters.cv_param.need_cv
    if folds:
        tables, model = {"train": tables["train"]}, None
    if not tables and not (learner.horizontal and model):
        raise TaskError("bad_input", f"{context.member} has no table at train_data, validate_data or test_data")
    learner.prepare(tables, parts_of(model)[0] if model else None)

    if "train" in tables:
        trainer = _trainer(learner, tables, model)
        if folds:
            cross_validate(trainer, tables["train"])
            return
        model, summary = trainer.train({split: tables[split] for split in tables if split != "predict"}, model)
        context.summarize(summary)
    elif model is None:
        detail = f"{context.member} has neither train_data nor a model"
        raise TaskError("model_missing", f"{detail}; a component with cv_param.need_cv gives none")
    if tables and (scores := score(learner, model, tables)) is not None:
        output = without_repeats(predictions(tables, scores, _classes_of(learner, model), _threshold(learner, model)))
        if repeats := sum(map(len, tables.values())) - len(output):
            context.log.warning("%d validation rows are also training rows, and are written only as those", repeats)
        context.write(output)
    context.write_model(model)


def _trainer(learner: Learner[Any], tables: Mapping[str, Table], start: Json | None) -> Trainer:
    context, table, settings = learner.context, tables["train"], learner.parameters.validation
    if not len(table):
        raise TaskError("bad_input", "the table has no rows to train on")
    if settings.early_stopping_rounds and "validate" not in tables and not learner.parameters.cv_param.need_cv:
        raise TaskError("bad_input", f"early stopping needs a table at validate_data, and {context.member} has none")
    if table.weight and not learner.holds_labels:
        context.log.warning("only the guest's sample weights count, so the column %r is not used", table.weight)
    elif (weights := sample_weights(table, signed=learner.signed_weights)) is not None and weights.min() < 0:
        context.log.warning("some weights in %r are negative, so training may not converge", table.weight)
    classes = _agree_on_classes(learner, table, start)
    count = len(classes) if learner.regression or learner.horizontal else labels.count_classes(context, classes)
    if start and learner.one_vs_rest and len(parts_of(start)) != (count if count > 2 else 1):
        raise TaskError("different_from_model", "the model to start from has another number of classes")
    gauge = Gauge(settings, count, _threshold(learner, {}))
    if unfit := [name for name in settings.metrics if name not in gauge.names]:
        context.log.warning("not measured for %s predictions: %s", gauge.objective, ", ".join(unfit))
    return Trainer(learner, Journal(context), classes, gauge)


def _agree_on_classes(learner: Learner[Any], table: Table, start: Json | None) -> labels.Classes:
    if learner.regression or not learner.holds_labels:
        return []
    classes = labels.own_classes(table)
    if learner.horizontal:
        classes = labels.pool_classes(learner.context, classes)
    if start is None:
        return labels.completed(classes)
    known = _classes_of(learner, start)
    if new := [value for value in classes if value not in known]:
        raise TaskError("different_from_model", f"the model to start from does not have the classes {new}")
    return known


def _classes_of(learner: Learner[Any], model: Json) -> labels.Classes:
    return [] if learner.regression else list(model.get("classes", (0, 1)))


def _threshold(learner: Learner[Any], model: Json) -> float:
    parameters = learner.parameters
    given = parameters.predict_param if isinstance(parameters, ClassifierParameters) else PredictParam()
    return given.threshold_for(model)
