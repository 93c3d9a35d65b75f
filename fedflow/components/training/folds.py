"""Cross-validation.

Each member cuts its rows, in order of id, as scikit-learn's KFold does. Vertical members hold the same ids and the same
seed, so they reach the same folds and no id is sent. Horizontal members each cut their own rows.
"""

from collections.abc import Iterator, Mapping
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.training.fitting import Trainer, score
from fedflow.components.training.labels import target_of
from fedflow.components.training.matrix import Floats
from fedflow.components.training.predictions import predictions
from fedflow.components.training.supervision import CrossValidationParam
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid, Scores


def cross_validate(trainer: Trainer, table: Table) -> None:
    context, settings = trainer.learner.context, trainer.learner.parameters.cv_param
    summary: Json = {"fold_num": settings.n_splits}
    measured: dict[str, dict[str, list[float]]] = {}
    history: list[Table] = []
    for number, tables in enumerate(_folds(table, settings)):
        fold = f"fold_{number}"
        model, summary[fold] = trainer.train(tables, None, fold=fold)
        scores = score(trainer.learner, model, tables)
        for split, scored in (scores or {}).items():
            values = trainer.gauge.measure(target_of(tables[split], trainer.classes), scored)
            summary[fold].setdefault("scores", {})[split] = values
            for name, value in values.items():
                measured.setdefault(split, {}).setdefault(name, []).append(value)
        if settings.output_fold_history:
            history += _history(trainer, number, tables, scores)

    for split, by_name in measured.items():
        means = {name: fmean(values) for name, values in by_name.items()}
        summary.setdefault("mean", {})[split] = means
        context.report(Scores(name="mean of folds", split=split, values=means))
        by_fold = [summary[f"fold_{number}"]["scores"][split] for number in range(settings.n_splits)]
        rows = [[number, *map(values.get, means)] for number, values in enumerate(by_fold)]
        context.report(Grid(name="folds", split=split, columns=["fold", *means], rows=rows))
    context.write(history[0].with_rows(pa.concat_tables(part.rows for part in history)) if history else table)
    context.summarize(summary)


def _folds(table: Table, settings: CrossValidationParam) -> Iterator[dict[str, Table]]:
    if len(table) < settings.n_splits:
        raise TaskError("bad_parameters", f"{len(table)} rows cannot make {settings.n_splits} folds; lower n_splits")
    order = pc.sort_indices(table.ids).to_numpy()
    if settings.shuffle:
        order = order[np.random.RandomState(settings.random_seed).permutation(len(table))]
    for held_out in np.array_split(order, settings.n_splits):
        held = np.zeros(len(table), bool)
        held[held_out] = True
        yield {"train": table.with_rows(table.rows.filter(~held)), "validate": table.with_rows(table.rows.filter(held))}


def _history(
    trainer: Trainer, number: int, tables: Mapping[str, Table], scores: Mapping[str, Floats] | None
) -> Iterator[Table]:
    for split, table in tables.items():
        if trainer.learner.parameters.cv_param.history_value_type == "instance":
            part = table
        elif scores is None:
            part = Table(table.rows.select([0]).append_column("fold_num", pa.repeat(number, len(table))))
        else:
            part = predictions({split: table}, scores, trainer.classes, trainer.gauge.threshold)
        ids = pc.binary_join_element_wise(part.ids.cast(pa.string()), f"fold{number}", split, "#")
        yield part.with_rows(part.rows.set_column(0, part.id_column, ids))
