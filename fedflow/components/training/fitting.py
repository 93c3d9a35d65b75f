"""Trains and applies a whole model: one fit of the learner, or one for each class against the rest."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedflow.components.training.journal import Journal
from fedflow.components.training.labels import Classes, target_of
from fedflow.components.training.learner import Learner, Training
from fedflow.components.training.matrix import Floats, sample_weights
from fedflow.components.training.validation import EarlyStopping, Gauge
from fedflow.runtime.table import Table
from fedflow.spec.plan import Json

_FRAME_KEYS = ("classes", "threshold")


def parts_of(model: Json) -> list[Json]:
    """The learner's own models within a whole one."""
    parts: list[Json] | None = model.get("one_vs_rest")
    return parts or [{key: value for key, value in model.items() if key not in _FRAME_KEYS}]


def score(learner: Learner[Any], model: Json, tables: Mapping[str, Table]) -> Mapping[str, Floats] | None:
    scored = [scores for part in parts_of(model) if (scores := learner.score(part, tables)) is not None]
    if len(scored) > 1:
        return {split: np.column_stack([scores[split] for scores in scored]) for split in tables}
    return scored[0] if scored else None


@dataclass(frozen=True)
class Trainer:
    learner: Learner[Any]
    journal: Journal
    classes: Classes  # none on a vertical host
    gauge: Gauge

    def train(self, tables: Mapping[str, Table], start: Json | None, *, fold: str = "") -> tuple[Json, Json]:
        """The model and its summary. `tables` has the train rows, and perhaps those to validate with."""
        measured = tables if self.gauge.settings.validation_freqs else {"train": tables["train"]}
        held = measured if self.learner.holds_labels else {}
        targets = {split: target_of(table, self.classes) for split, table in held.items()}
        context, starts = self.learner.context, parts_of(start) if start else None
        if self.gauge.classes <= 2 or not self.learner.one_vs_rest:
            fit = _Fit(self, tables, targets, fold, lambda epoch, part: context.keep_model(epoch, self._whole([part])))
            record = fit.run(starts[0] if starts else None, keeps=not fold)
            return self._whole([record["model"]]), self._describe(record, fold, shown=not fold) | {"one_vs_rest": False}

        binary, records, summary = replace(self, gauge=replace(self.gauge, classes=2)), [], {}
        for position, name in enumerate(self.classes or range(self.gauge.classes)):
            subject = f"{fold}.class_{name}".lstrip(".")
            against = {split: (target == position).astype(np.float64) for split, target in targets.items()}
            fit = _Fit(binary, tables, against, subject, None)
            records.append(fit.run(starts[position] if starts else None, keeps=not fold))
            summary[str(name)] = self._describe(records[-1], subject, shown=not fold)
        for epoch in sorted({int(epoch) for record in records for epoch in record["kept"]}):
            context.keep_model(epoch, self._whole([each["kept"].get(str(epoch), each["model"]) for each in records]))
        return self._whole([record["model"] for record in records]), summary | {"one_vs_rest": True}

    def _whole(self, parts: list[Json]) -> Json:
        model = parts[0] if len(parts) == 1 else {"one_vs_rest": parts}
        return model | {"classes": self.classes, "threshold": self.gauge.threshold} if self.classes else model

    def _describe(self, record: Json, subject: str, *, shown: bool) -> Json:
        description = self.learner.describe(record["model"])
        for result in description.results if shown else ():
            self.learner.context.report(result.model_copy(update={"subject": subject or result.subject}))
        return {**description.summary, **record["summary"]}


class _Fit:
    """One call of the learner's `fit`. Without `keep`, the models to be kept wait in the record."""

    def __init__(
        self,
        trainer: Trainer,
        tables: Mapping[str, Table],
        targets: Mapping[str, Floats],
        subject: str,
        keep: Callable[[int, Json], None] | None,
    ) -> None:
        self._learner, self._journal, self._gauge = trainer.learner, trainer.journal, trainer.gauge
        self._tables, self._targets, self._subject = tables, targets, subject
        self._record, self._resumed = self._journal.begin_fit()
        self._kept: Json = self._record.setdefault("kept", {})
        self._history: Json = self._record.setdefault("history", {})
        self._keep = keep or (lambda epoch, model: self._kept.update({str(epoch): model}))
        self._keeps = False
        self._stopping: EarlyStopping | None = None

    def run(self, start: Json | None, *, keeps: bool) -> Json:
        """The record, with the model and a summary."""
        learner, record, table = self._learner, self._record, self._tables["train"]
        if "model" in record:
            return record
        self._keeps = keeps
        if self._gauge.settings.early_stopping_rounds:
            self._stopping = EarlyStopping(learner, self._gauge, record.setdefault("best", {}))
        training = Training(
            table=table,
            target=self._targets.get("train"),
            weights=sample_weights(table, signed=learner.signed_weights) if learner.holds_labels else None,
            classes=self._gauge.classes,
            start=start,
            resumed=self._resumed,
            end_epoch=self._end_epoch,
            log_loss=lambda epoch, value: self._journal.log("loss", epoch, value, subject=self._subject),
            save_checkpoint=self._journal.save,
        )
        fitted = learner.fit(training)
        best = (self._stopping.chosen() if self._stopping else None) or {"epoch": -1, "model": fitted.model}
        record.pop("best", None)
        record["model"] = learner.finish(training, best["model"])
        record["summary"] = {**fitted.summary, "best_iteration": best["epoch"]}
        if self._history:
            record["summary"]["validation_metrics"] = self._history
        return record

    def _end_epoch(self, epoch: int, model: Callable[[], Json], *, span: int = 1) -> bool:
        learner, epochs = self._learner, range(epoch + 1 - span, epoch + 1)
        if self._keeps and any(learner.parameters.callback_param.keeps(each + learner.first_kept) for each in epochs):
            self._keep(epoch, deepcopy(model()))
        if not any(map(self._gauge.settings.validates, epochs)):
            return False
        current, values = deepcopy(model()), {}  # the learner may go on changing its own
        for split, scores in (learner.score(current, self._tables) or {}).items():
            values[split] = self._gauge.measure(self._targets[split], scores)
            for name, value in values[split].items():
                self._journal.log(name, epoch, value, subject=self._subject, split=split)
                self._history.setdefault(split, {}).setdefault(name, []).append(value)
        if self._stopping is None:
            return False
        return self._stopping.judge(epoch, current, values.get("validate", {}), len(self._tables["validate"]))
