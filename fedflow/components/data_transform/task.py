"""Works out a recipe for each column and applies it. The recipes are the model, so predict applies the same ones."""

from dataclasses import asdict, replace

from fedflow.components.data_transform import DataTransformParameters, cells, forms
from fedflow.components.data_transform.applying import Transform, find, keyed_by
from fedflow.components.data_transform.recipes import Recipe, blaming, designated, fill, read, substitute
from fedflow.runtime.context import Context
from fedflow.runtime.table import Scan, Table
from fedflow.spec.causes import TaskError


def run(context: Context, parameters: DataTransformParameters) -> None:
    table = context.scan()
    model = context.read_model()
    if model is None:
        match_id = _match_column(table.head, parameters)
        label, features = _fit(context, table, keyed_by(table.head, match_id), parameters)
        model = {"label": asdict(label) if label else None, "features": [asdict(recipe) for recipe in features]}
        if match_id:
            model["match_id"] = match_id
        if parameters.input_format != "dense":
            model["absent_is_zero"] = True
    else:
        context.log.info("The input model decides the label, types and replacements; parameters are not consulted")

    transform = Transform(model, table.head)
    context.write_batches(map(transform, table.batches()))
    context.write_model(model)
    context.summarize(
        {
            "count": len(table),
            "label": transform.label,
            "feature_count": len(model["features"]),
            "missing_filled": {name: count for name, count in transform.filled.items() if count},
            "outliers_replaced": {name: count for name, count in transform.replaced.items() if count},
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


def _fit(
    context: Context, table: Scan, head: Table, parameters: DataTransformParameters
) -> tuple[Recipe | None, list[Recipe]]:
    """Reads one column at a time. `head` is the table's, once any match id has taken the id's place."""
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    if parameters.input_format != "dense":
        forms.check(table, head.rows.column_names[1:], parameters)
    label = _fit_label(table, head, parameters) if parameters.with_label else None
    names = [name for name in head.rows.column_names[1:] if not label or name != label.name]
    types = dict.fromkeys(names, parameters.data_type)
    for wanted, data_type in parameters.exclusive_data_type.items():
        if (name := find(head, wanted)) is not None and name in types:
            types[name] = data_type
        elif len(context.members) == 1:
            raise TaskError("bad_parameters", f"exclusive_data_type names {wanted!r}, which is not a feature")
        else:  # a shared value may name another party's column
            context.log.warning("exclusive_data_type names %r, which is not a feature at this party", wanted)

    features = []
    for position, name in enumerate(names):
        fill_value = outlier_value = None
        if parameters.missing_fill:
            fill_value = designated(parameters.default_value, "default_value", position, len(names))
        if parameters.outlier_replace:
            outlier_value = designated(parameters.outlier_replace_value, "outlier_replace_value", position, len(names))
        with blaming(name):
            recipe = Recipe(name, types[name], parameters.missing_impute, fill_value, (), outlier_value)
            features.append(_fit_feature(table, recipe, parameters))
        if parameters.missing_fill and features[-1].fill is None:
            context.log.warning("The column %r has no values to fill it from, so it stays missing", name)
    return label, features


def _fit_label(table: Scan, head: Table, parameters: DataTransformParameters) -> Recipe:
    name = find(head, parameters.label_column)
    if name is None:
        problem = f"the table has no label column {parameters.label_column!r}"
        way = "set label_name" if parameters.input_format == "dense" else "upload the file with its label"
        raise TaskError("bad_input", f"{problem}; {way}, or set with_label to false for this party")
    recipe = Recipe(name, parameters.label_type)
    with blaming(name, "label_type"):
        absent = read(table.column(name), recipe)[0].null_count
    if absent:
        raise TaskError("bad_input", f"the label {name!r} is missing in {absent} rows; fill or remove those rows")
    return recipe


def _fit_feature(table: Scan, recipe: Recipe, parameters: DataTransformParameters) -> Recipe:
    """Turns the recipe's designated values into those that the methods ask for."""
    if not (parameters.missing_fill or parameters.outlier_replace):
        return recipe
    if parameters.outlier_replace:
        recipe = replace(recipe, outliers=parameters.outlier_impute or ())
    values, unreadable = read(table.column(recipe.name), recipe)
    if parameters.missing_fill:
        recipe = replace(recipe, fill=substitute(values, parameters.missing_fill_method, recipe.fill, recipe))
    if not parameters.outlier_replace:
        return recipe
    values, outliers = fill(values, unreadable, recipe)
    value = substitute(cells.blank(values, outliers), parameters.outlier_replace_method, recipe.outlier_value, recipe)
    if parameters.outlier_impute is None and recipe.fill is None:
        return replace(recipe, fill=value, outlier_value=None)
    return replace(recipe, outlier_value=value)
