"""Recognise and convert the cells of one column, never losing a fraction or guessing at text."""

import math
from collections.abc import Iterable
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.data_transform import Cell

Column: TypeAlias = pa.ChunkedArray

TYPES = {
    **dict.fromkeys(("float", "float64", "double"), pa.float64()),
    **dict.fromkeys(("int", "int64", "long"), pa.int64()),
    "str": pa.string(),
}
_MISSING_WORDS = ("", "na", "nan", "none", "null")


def is_text(values: Column) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


def is_finite_number(cell: Cell) -> bool:
    return math.isfinite(_number(cell))


def blank(values: Column, where: Column) -> Column:
    return pc.if_else(where, pa.scalar(None, values.type), values)


def among(values: Column, cells: Iterable[Cell]) -> Column:
    """Where the column holds one of the cells. A column of numbers is compared by value, so "9.0" finds 9."""
    if is_text(values):
        return pc.is_in(pc.utf8_trim_whitespace(values), pa.array([str(cell).strip() for cell in cells], values.type))
    numbers = [number for number in map(_number, cells) if not math.isnan(number)]
    if 0 in numbers:
        numbers += [0.0, -0.0]  # Arrow's lookup tells them apart
    return pc.is_in(values.cast(pa.float64(), safe=False), pa.array(numbers, pa.float64()))


def looks_missing(values: Column) -> Column:
    return among(pc.utf8_lower(values), _MISSING_WORDS) if is_text(values) else pc.is_null(values, nan_is_null=True)


def convert(values: Column, data_type: str) -> Column:
    """Raises ValueError, saying which value does not fit."""
    target = TYPES[data_type]
    if target == pa.string():
        return values.cast(target)
    if is_text(values):
        values = pc.utf8_trim_whitespace(values)
    try:
        return _numbers(values, target)
    except ValueError:
        # Arrow does not say which cell it refused, so halve the column until one is left.
        while len(values) > 1:
            half = len(values) // 2
            try:
                _numbers(values[:half], target)
                values = values[half:]
            except ValueError:
                values = values[:half]
        wanted = "a 64-bit integer" if target == pa.int64() else "a finite number"
        raise ValueError(f"{values[0].as_py()!r} is not {wanted}") from None


def _numbers(values: Column, target: pa.DataType) -> Column:
    if target == pa.int64():
        try:
            return values.cast(target)
        except pa.ArrowInvalid:  # text such as "3.0" is an integer too
            return values.cast(pa.float64()).cast(target)
    numbers = values.cast(target, safe=False)
    if pc.any(pc.is_inf(numbers)).as_py():
        raise ValueError("a number is infinite")
    return blank(numbers, pc.is_nan(numbers))


def _number(cell: Cell) -> float:
    try:
        return float(cell)
    except (ValueError, OverflowError):
        return math.nan
