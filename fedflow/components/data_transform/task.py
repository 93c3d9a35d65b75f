"""Works out a recipe for each column and applies it. The recipes are the model, so predict applies the same ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.data_transform import Cell, DataTransformParameters, cells, forms
from fedflow.components.data_transform.cells import Column
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError


@dataclass(frozen=True)
class Recipe:
    name: str
    data_type: str
    missing: tuple[Cell, ...] | None = None  # None stands for the usual words, such as NULL
    fill: Cell | None = None
    outliers: tuple[Cell, ...] = ()
    outlier_value: Cell | None = None


def run(context: Context, parameters: DataTransformParameters) -> None:
    table = context.read()
    model = context.read_model()
    if model is None:
        label, features = _fit(context, table, parameters)
        model = {"label": asdict(label) if label else None, "features": [asdict(recipe) for recipe in features]}
        if parameters.input_format != "dense":
            model["absent_is_zero"] = True
    else:
        context.log.info("The input model decides the label, types and replacements; parameters are not consulted")
        label = Recipe(**model["label"]) if model["label"] else None
        features = [Recipe(**recipe) for recipe in model["features"]]

    columns = {table.id_column: table.ids}
    if label and (source := _find(table, label.name)) is not None:
        with _blaming(label.name, "label_type"):
            columns[label.name] = _read(table.rows[source], label)[0]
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
        with _blaming(recipe.name):
            values, unreadable = _read(raw, recipe)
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
            fill = _designated(parameters.default_value, "default_value", position, len(names))
        if parameters.outlier_replace:
            outlier_value = _designated(parameters.outlier_replace_value, "outlier_replace_value", position, len(names))
        with _blaming(name):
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
    with _blaming(name, "label_type"):
        absent = _read(table.rows[name], recipe)[0].null_count
    if absent:
        raise TaskError("bad_input", f"the label {name!r} is missing in {absent} rows; fill or remove those rows")
    return recipe


def _fit_feature(raw: Column, recipe: Recipe, parameters: DataTransformParameters) -> Recipe:
    """Turns the recipe's designated values into those that the methods ask for."""
    if not (parameters.missing_fill or parameters.outlier_replace):
        return recipe
    if parameters.outlier_replace:
        recipe = replace(recipe, outliers=parameters.outlier_impute or ())
    values, unreadable = _read(raw, recipe)
    if parameters.missing_fill:
        recipe = replace(recipe, fill=_substitute(values, parameters.missing_fill_method, recipe.fill, recipe))
    if not parameters.outlier_replace:
        return recipe
    values, outliers = _fill(values, unreadable, recipe)
    value = _substitute(cells.blank(values, outliers), parameters.outlier_replace_method, recipe.outlier_value, recipe)
    if parameters.outlier_impute is None and recipe.fill is None:
        return replace(recipe, fill=value, outlier_value=None)
    return replace(recipe, outlier_value=value)


def _read(raw: Column, recipe: Recipe) -> tuple[Column, Column]:
    """The typed values, and where they are null only because an outlier such as "error" or "inf" stood there."""
    unreadable = cells.among(raw, [cell for cell in recipe.outliers if not cells.is_finite_number(cell)])
    raw = cells.blank(raw, unreadable)
    if recipe.missing is not None:
        values = cells.convert(cells.blank(raw, cells.among(raw, recipe.missing)), recipe.data_type)
        return cells.blank(values, cells.among(values, recipe.missing)), unreadable
    # In a text column "NA" or "None" may be a category, unless the user asked to fill what is missing.
    if recipe.data_type != "str" or recipe.fill is not None:
        raw = cells.blank(raw, cells.looks_missing(raw))
    return cells.convert(raw, recipe.data_type), unreadable


def _fill(values: Column, unreadable: Column, recipe: Recipe) -> tuple[Column, Column]:
    """The filled values, and where the outliers are among them."""
    if recipe.fill is not None:
        values = values.fill_null(pa.scalar(recipe.fill, values.type))
    return values, pc.or_(unreadable, cells.among(values, recipe.outliers))


def _substitute(values: Column, method: str, designated: Cell | None, recipe: Recipe) -> Cell | None:
    value: Cell | None
    if method == "designated" or cells.is_text(values):
        try:
            value = cells.convert(pa.chunked_array([[str(designated)]]), recipe.data_type)[0].as_py()
        except ValueError as error:
            problem = f"default_value or outlier_replace_value does not suit the column {recipe.name!r}"
            raise TaskError("bad_parameters", f"{problem}: {error}") from error
        return value
    value = {"min": pc.min, "max": pc.max, "mean": pc.mean}[method](values).as_py()
    return round(value) if isinstance(value, float) and pa.types.is_integer(values.type) else value


def _designated(given: Cell | tuple[Cell, ...], parameter: str, position: int, features: int) -> Cell:
    if not isinstance(given, tuple):
        return given
    if len(given) != features:
        raise TaskError("bad_parameters", f"{parameter} lists {len(given)} values, but there are {features} features")
    return given[position]


def _find(table: Table, name: str) -> str | None:
    """FATE lowers every header, so its confs may name a column in another letter case than the file does."""
    names: list[str] = table.rows.column_names[1:]
    if name in names:
        return name
    alike = [other for other in names if other.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def _count(mask: Column) -> int:
    return int(pc.sum(mask, min_count=0).as_py())


@contextmanager
def _blaming(column: str, parameter: str = "exclusive_data_type") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        advice = f"correct the table, or give the column another type in {parameter}"
        raise TaskError("bad_input", f"in the column {column!r}, {error}; {advice}") from error
