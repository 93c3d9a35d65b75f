"""How one column is read and filled. A model stores one recipe for each column."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.data_transform import Cell, cells
from fedflow.components.data_transform.cells import Column
from fedflow.spec.causes import TaskError


@dataclass(frozen=True)
class Recipe:
    name: str
    data_type: str
    missing: tuple[Cell, ...] | None = None  # None stands for the usual words, such as NULL
    fill: Cell | None = None
    outliers: tuple[Cell, ...] = ()
    outlier_value: Cell | None = None


def read(raw: Column, recipe: Recipe) -> tuple[Column, Column]:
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


def fill(values: Column, unreadable: Column, recipe: Recipe) -> tuple[Column, Column]:
    """The filled values, and where the outliers are among them."""
    if recipe.fill is not None:
        values = values.fill_null(pa.scalar(recipe.fill, values.type))
    return values, pc.or_(unreadable, cells.among(values, recipe.outliers))


def substitute(values: Column, method: str, given: Cell | None, recipe: Recipe) -> Cell | None:
    value: Cell | None
    if method == "designated" or cells.is_text(values):
        try:
            value = cells.convert(pa.chunked_array([[str(given)]]), recipe.data_type)[0].as_py()
        except ValueError as error:
            problem = f"default_value or outlier_replace_value does not suit the column {recipe.name!r}"
            raise TaskError("bad_parameters", f"{problem}: {error}") from error
        return value
    value = {"min": pc.min, "max": pc.max, "mean": pc.mean}[method](values).as_py()
    return round(value) if isinstance(value, float) and pa.types.is_integer(values.type) else value


def designated(given: Cell | tuple[Cell, ...], parameter: str, position: int, features: int) -> Cell:
    if not isinstance(given, tuple):
        return given
    if len(given) != features:
        raise TaskError("bad_parameters", f"{parameter} lists {len(given)} values, but there are {features} features")
    return given[position]


@contextmanager
def blaming(column: str, parameter: str = "exclusive_data_type") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        advice = f"correct the table, or give the column another type in DataTransform's {parameter}"
        raise TaskError("bad_input", f"in the column {column!r}, {error}; {advice}") from error
