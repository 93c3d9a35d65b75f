"""The model is a recipe for each column that is filled, as in DataTransform."""

from dataclasses import asdict, replace

import pyarrow as pa

from fedflow.components.columns.choice import choose_columns
from fedflow.components.data_transform import cells, recipes
from fedflow.components.data_transform.recipes import Recipe
from fedflow.components.feature_imputation import ImputationParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid


def run(context: Context, parameters: ImputationParameters) -> None:
    table, model = context.read(), context.read_model()
    named = parameters.col_missing_fill_method if model is None else {}
    choose_columns(context, table.features, {"col_missing_fill_method": named})
    if model is None:
        model = {"features": [asdict(recipe) for recipe in _fit(context, table, parameters)]}

    columns = dict(zip(table.rows.column_names, table.rows.columns, strict=True))
    report, filled = Grid(name="fills", columns=["column", "value", "rows filled"], rows=[]), {}
    for recipe in (Recipe(**stored) for stored in model["features"]):
        if recipe.name not in columns:
            raise TaskError("bad_input", f"the table lacks the column {recipe.name!r}, which was filled in training")
        with recipes.blaming(recipe.name):
            values = recipes.read(columns[recipe.name], recipe)[0]
        columns[recipe.name] = values.fill_null(pa.scalar(recipe.fill, values.type))
        filled[recipe.name] = values.null_count
        report.rows.append([recipe.name, recipe.fill, values.null_count])
    context.write(table.with_rows(pa.table(columns)))
    context.write_model(model)
    context.summarize({"count": len(table), "missing_filled": {name: count for name, count in filled.items() if count}})
    context.report(report)


def _fit(context: Context, table: Table, parameters: ImputationParameters) -> list[Recipe]:
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    features, fitted = table.features, []
    for position, name in enumerate(features):
        if (method := parameters.col_missing_fill_method.get(name, parameters.missing_fill_method)) is None:
            continue
        raw = table.rows[name]
        default = recipes.designated(parameters.default_value, "default_value", position, len(features))
        recipe = Recipe(name, "str" if cells.is_text(raw) else "float64", parameters.missing_impute, default)
        with recipes.blaming(name):
            fill = recipes.substitute(recipes.read(raw, recipe)[0], method, default, recipe)
        if fill is None:
            context.log.warning("The column %r has no values to fill it from, so it stays as it is", name)
        else:
            fitted.append(replace(recipe, fill=fill))
    return fitted
