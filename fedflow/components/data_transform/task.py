"""Works out a recipe for each column and applies it. The recipes are the model, so predict applies the same ones."""

from dataclasses import asdict, replace

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.data_transform import DataTransformParameters, cells, forms
from fedflow.components.data_transform.cells import Column
from fedflow.components.data_transform.recipes import Recipe, blaming, designated, read, substitute
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError


def run(context: Context, parameters: DataTransformParameters) -> None:
    table = context.read()
    model = context.read_model()
    match_id = _match_column(table, parameters) if model is None else model.get("match_id")
    if match_id:
        table = _keyed_by(table, match_id)
    if model is None:
        label, features = _fit(context, table, parameters)
        model = {"label": asdict(label) if label else None, "features": [asdict(recipe) for recipe in features]}
        if match_id:
            model["match_id"] = match_id
        if parameters.input_format != "dense":
            model["absent_is_zero"] = True
    else:
        context.log.info("The input model decides the label, types and replacements; parameters are not consulted")
        label = Recipe(**model["label"]) if model["label"] else None
        features = [Recipe(**recipe) for recipe in model["features"]]

    columns = {table.id_column: table.ids}
    if label and (source := _find(table, label.name)) is not None:
        with blaming(label.name, "label_type"):
            columns[label.name] = read(table.rows[source], label)[0]
    filled, replaced, present = {}, {}, set(table.rows.column_names[1:])
    sparse = bool(model.get("absent_is_zero"))
    if sparse and features and not any(recipe.name in present for recipe in features):
        raise TaskError("bad_input", "the table has none of the training table's features; upload it in the same form")
    for recipe in features:
        source = recipe.name if sparse else _find(table, recipe.name)  # tags that differ in case are different tags
        if source in present:
            raw = table.rows[source]
        elif sparse:
            raw = pa.chunked_array([pa.repeat(0, len(table))])
        else:
            raise TaskError("bad_input", f"the table lacks the column {recipe.name!r}, which the training table had")
        with blaming(recipe.name):
            values, unreadable = read(raw, recipe)
            if recipe.fill is not None:
                filled[recipe.name] = values.null_count - _count(unreadable)
            values, outliers = _fill(values, unreadable, recipe)
            replaced[recipe.name] = _count(outliers)
            columns[recipe.name] = pc.if_else(outliers, pa.scalar(recipe.outlier_value, values.type), values)

    label_name = label.name if label and label.name in columns else None
    context.write(Table(pa.table(columns), label_name))
    context.write_model(model)
    context.summarize(
        {
            "count": len(table),
            "label": label_name,
            "feature_count": len(features),
            "missing_filled": {name: count for name, count in filled.items() if count},
            "outliers_replaced": {name: count for name, count in replaced.items() if count},
        }
    )


def _match_column(table: Table, parameters: DataTransformParameters) -> str | None:
    if not parameters.with_match_id:
        return None
    if parameters.match_id_name:
        return parameters.match_id_name
    names: list[str] = table.rows.column_names[1:]
    if parameters.match_id_index >= len(names):
        raise TaskError("bad_parameters", f"match_id_index is too high: there are {len(names)} columns after the id")
    return names[parameters.match_id_index]


def _keyed_by(table: Table, match_id: str) -> Table:
    """The match id takes the place of the id, so that every later component matches and reports by it."""
    if match_id == table.id_column:
        return table
    if (name := _find(table, match_id)) is None:
        raise TaskError("bad_input", f"the table has no match id column {match_id!r}")
    ids = table.rows[name]
    if ids.null_count or pa.types.is_floating(ids.type):
        advice = "name it as id_column when you upload with extend_sid, or choose another in match_id_name"
        raise TaskError("bad_input", f"the match id {name!r} must be text or an integer in every row; {advice}")
    return Table(table.rows.drop_columns([name]).set_column(0, name, ids.cast(pa.string())))


def _fit(context: Context, table: Table, parameters: DataTransformParameters) -> tuple[Recipe | None, list[Recipe]]:
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    if parameters.input_format != "dense":
        forms.check(table, parameters)
    label = _fit_label(table, parameters) if parameters.with_label else None
    names = [name for name in table.rows.column_names[1:] if not label or name != label.name]
    types = dict.fromkeys(names, parameters.data_type)
    for wanted, data_type in parameters.exclusive_data_type.items():
        if (name := _find(table, wanted)) is not None and name in types:
            types[name] = data_type
        elif len(context.members) == 1:
            raise TaskError("bad_parameters", f"exclusive_data_type names {wanted!r}, which is not a feature")
        else:  # a shared value may name another party's column
            context.log.warning("exclusive_data_type names %r, which is not a feature at this party", wanted)

    features = []
    for position, name in enumerate(names):
        fill = outlier_value = None
        if parameters.missing_fill:
            fill = designated(parameters.default_value, "default_value", position, len(names))
        if parameters.outlier_replace:
            outlier_value = designated(parameters.outlier_replace_value, "outlier_replace_value", position, len(names))
        with blaming(name):
            recipe = Recipe(name, types[name], parameters.missing_impute, fill, (), outlier_value)
            features.append(_fit_feature(table.rows[name], recipe, parameters))
        if parameters.missing_fill and features[-1].fill is None:
            context.log.warning("The column %r has no values to fill it from, so it stays missing", name)
    return label, features


def _fit_label(table: Table, parameters: DataTransformParameters) -> Recipe:
    name = _find(table, parameters.label_column)
    if name is None:
        problem = f"the table has no label column {parameters.label_column!r}"
        way = "set label_name" if parameters.input_format == "dense" else "upload the file with its label"
        raise TaskError("bad_input", f"{problem}; {way}, or set with_label to false for this party")
    recipe = Recipe(name, parameters.label_type)
    with blaming(name, "label_type"):
        absent = read(table.rows[name], recipe)[0].null_count
    if absent:
        raise TaskError("bad_input", f"the label {name!r} is missing in {absent} rows; fill or remove those rows")
    return recipe


def _fit_feature(raw: Column, recipe: Recipe, parameters: DataTransformParameters) -> Recipe:
    """Turns the recipe's designated values into those that the methods ask for."""
    if not (parameters.missing_fill or parameters.outlier_replace):
        return recipe
    if parameters.outlier_replace:
        recipe = replace(recipe, outliers=parameters.outlier_impute or ())
    values, unreadable = read(raw, recipe)
    if parameters.missing_fill:
        recipe = replace(recipe, fill=substitute(values, parameters.missing_fill_method, recipe.fill, recipe))
    if not parameters.outlier_replace:
        return recipe
    values, outliers = _fill(values, unreadable, recipe)
    value = substitute(cells.blank(values, outliers), parameters.outlier_replace_method, recipe.outlier_value, recipe)
    if parameters.outlier_impute is None and recipe.fill is None:
        return replace(recipe, fill=value, outlier_value=None)
    return replace(recipe, outlier_value=value)


def _fill(values: Column, unreadable: Column, recipe: Recipe) -> tuple[Column, Column]:
    """The filled values, and where the outliers are among them."""
    if recipe.fill is not None:
        values = values.fill_null(pa.scalar(recipe.fill, values.type))
    return values, pc.or_(unreadable, cells.among(values, recipe.outliers))


def _find(table: Table, name: str) -> str | None:
    """FATE lowers every header, so its confs may name a column in another letter case than the file does."""
    names: list[str] = table.rows.column_names[1:]
    if name in names:
        return name
    alike = [other for other in names if other.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def _count(mask: Column) -> int:
    return int(pc.sum(mask, min_count=0).as_py())
