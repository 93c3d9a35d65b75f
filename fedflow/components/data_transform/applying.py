"""Applies a model's recipes to a table, a batch of rows at a time."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.data_transform.cells import Column
from fedflow.components.data_transform.recipes import Recipe, blaming, fill, read
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json


class Transform:
    """Called with each batch of a table whose columns are those of `head`. It counts what it changes."""

    def __init__(self, model: Json, head: Table) -> None:
        self._match_id = model.get("match_id")
        head = keyed_by(head, self._match_id)
        label = Recipe(**model["label"]) if model["label"] else None
        self._label = (label, source) if label and (source := find(head, label.name)) is not None else None
        self.label = self._label[0].name if self._label else None
        self._features = _sources([Recipe(**recipe) for recipe in model["features"]], head, model)
        self.filled: Counter[str] = Counter()
        self.replaced: Counter[str] = Counter()

    def __call__(self, batch: Table) -> Table:
        batch = keyed_by(batch, self._match_id)
        columns = {batch.id_column: batch.ids}
        if self._label:
            label, name = self._label
            with blaming(label.name, "label_type"):
                columns[label.name] = read(batch.rows[name], label)[0]
        for recipe, source in self._features:
            raw = pa.chunked_array([pa.repeat(0, len(batch))]) if source is None else batch.rows[source]
            with blaming(recipe.name):
                columns[recipe.name] = self._feature(raw, recipe)
        return Table(pa.table(columns), self.label)

    def _feature(self, raw: Column, recipe: Recipe) -> Column:
        values, unreadable = read(raw, recipe)
        if recipe.fill is not None:
            self.filled[recipe.name] += values.null_count - _count(unreadable)
        values, outliers = fill(values, unreadable, recipe)
        self.replaced[recipe.name] += _count(outliers)
        return pc.if_else(outliers, pa.scalar(recipe.outlier_value, values.type), values)


def keyed_by(table: Table, match_id: str | None) -> Table:
    """The match id takes the place of the id, so that every later component matches and reports by it."""
    if not match_id or match_id == table.id_column:
        return table
    if (name := find(table, match_id)) is None:
        raise TaskError("bad_input", f"the table has no match id column {match_id!r}")
    ids = table.rows[name]
    if ids.null_count or pa.types.is_floating(ids.type):
        advice = "name it as id_column when you upload with extend_sid, or choose another in match_id_name"
        raise TaskError("bad_input", f"the match id {name!r} must be text or an integer in every row; {advice}")
    return Table(table.rows.drop_columns([name]).set_column(0, name, ids.cast(pa.string())))


def find(table: Table, name: str) -> str | None:
    """FATE lowers every header, so its confs may name a column in another letter case than the file does."""
    names: list[str] = table.rows.column_names[1:]
    if name in names:
        return name
    alike = [other for other in names if other.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def _sources(features: list[Recipe], head: Table, model: Json) -> list[tuple[Recipe, str | None]]:
    """Each recipe with the column that it reads, or with None if it reads zeros."""
    present = set(head.rows.column_names[1:])
    if model.get("absent_is_zero"):  # tags that differ in case are different tags
        if features and not any(recipe.name in present for recipe in features):
            problem = "the table has none of the training table's features"
            raise TaskError("bad_input", f"{problem}; upload it in the same form")
        return [(recipe, recipe.name if recipe.name in present else None) for recipe in features]
    sources = [(recipe, recipe.name if recipe.name in present else find(head, recipe.name)) for recipe in features]
    for recipe, source in sources:
        if source is None:
            raise TaskError("bad_input", f"the table lacks the column {recipe.name!r}, which the training table had")
    return sources


def _count(mask: Column) -> int:
    return int(pc.sum(mask, min_count=0).as_py())
