"""The model lists each encoded column's categories, as text, so that 3 and 3.0 are one category."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.columns.choice import Lists, choose_columns
from fedflow.components.data_transform import cells
from fedflow.components.one_hot import MAX_CATEGORIES, OneHotParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid

Categories = dict[str, list[str]]  # by column


def run(context: Context, parameters: OneHotParameters) -> None:
    encode(context, parameters, lambda own: own)


def encode(context: Context, parameters: OneHotParameters, align: Callable[[Categories], Categories]) -> None:
    """`align` turns this member's categories into those that it encodes."""
    table, model = context.read(), context.read_model()
    lists: Lists = {"transform_col_indexes": parameters.indexes, "transform_col_names": parameters.transform_col_names}
    chosen = choose_columns(context, table.features, lists if model is None else {})
    if model is None:
        if not len(table):
            raise TaskError("bad_input", "the table has no rows")
        found = align({name: _categories(table, name) for name in chosen})
        model = {"columns": {name: _in_order(found[name]) for name in chosen}}
    categories: Categories = model["columns"]
    if lacking := [name for name in categories if name not in table.features]:
        raise TaskError("bad_input", f"the table lacks the column {lacking[0]!r}, which was encoded in training")

    columns, unmatched = {}, {}
    for name in table.rows.column_names:
        if name not in categories:
            columns[name] = table.rows[name]
            continue
        positions = pc.index_in(_texts(table, name), pa.array(categories[name], pa.string()))
        unmatched[name] = positions.null_count
        for position, category in enumerate(categories[name]):
            new = f"{name}_{category}"
            if new in columns or (new not in categories and new in table.rows.column_names):
                raise TaskError("bad_input", f"encoding {name!r} would make a second column {new!r}; rename one")
            columns[new] = pc.equal(positions, position).fill_null(False).cast(pa.int64())
    encoded = table.with_rows(pa.table(columns))
    context.write(encoded)
    context.write_model(model)
    context.summarize({"original_dimension": len(table.features), "transferred_dimension": len(encoded.features)})
    context.report(
        Grid(
            name="categories",
            columns=["column", "categories", "rows in none"],
            rows=[[name, len(categories[name]), count] for name, count in unmatched.items()],
        )
    )


def _texts(table: Table, name: str) -> pa.ChunkedArray:
    values = table.rows[name]
    if not cells.is_text(values):
        try:
            values = cells.convert(cells.blank(values, cells.looks_missing(values)), "int64")
        except ValueError as error:
            advice = "bin the column first, or list only the others in transform_col_names"
            raise TaskError("bad_input", f"in the column {name!r}, {error}; {advice}") from error
    return values.cast(pa.string())


def _categories(table: Table, name: str) -> list[str]:
    found = pc.unique(_texts(table, name)).drop_null()
    if len(found) > MAX_CATEGORIES:
        raise TaskError("bad_input", f"the column {name!r} has {len(found)} categories; {MAX_CATEGORIES} is the most")
    return list(found.to_pylist())


def _in_order(categories: Iterable[str]) -> list[str]:
    texts = sorted(categories)
    return sorted(texts, key=int) if all(re.fullmatch("-?[0-9]{1,19}", text) for text in texts) else texts
