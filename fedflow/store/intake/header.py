"""Finds, from the first rows of a text file or a sheet, the titles to skip and the columns' names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.store.intake.options import Options

SAMPLE_ROWS = 60
_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")


class Header(NamedTuple):
    names: tuple[str, ...]  # one for each value of a row; empty where the header gives none
    titles: int  # how many rows of the sample lie above the table
    first_line: int  # of the data
    notes: tuple[str, ...]


def find_header(sample: Sequence[tuple[int, list[str]]], options: Options) -> Header:
    """`sample` has the line and the cells of the first rows that are not empty."""
    lines, rows = [line for line, _ in sample], [[cell.strip() for cell in cells] for _, cells in sample]
    has_header = options.head is not False
    top = _count_titles(rows) if has_header else 0
    if len(rows) <= top + has_header:
        raise Invalid("The file has no rows of data." + (" If its one row is data, set `head` to 0." if rows else ""))
    notes = [f"Skipped the text above the header, which is on line {lines[top]}."] if top else []
    if has_header:
        names = _names(rows[top], rows[top + 1], lines[top], options, notes)
    else:
        names = ["id", *(f"x{index}" for index in range(len(rows[0]) - 1))]
    return Header(tuple(names), top, lines[top + has_header], tuple(notes))


def usual_width(widths: list[int]) -> tuple[int, int]:
    """How many rows have the most usual width, and that width."""
    return max(((count, width) for width, count in Counter(widths).items()), default=(0, 1))


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _reach(row: list[str]) -> int:
    """The row's width without the blanks at its end."""
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)


def _count_titles(rows: list[list[str]]) -> int:
    """How many rows above the header are a title, a comment or `key,value` lines."""
    _, usual = usual_width([len(row) for row in rows])
    width = max((_reach(row) for row in rows if len(row) == usual), default=0)
    short = len(list(takewhile(lambda row: _reach(row) < width or row[0].startswith("#"), rows)))
    if short < len(rows) and not _has_number(rows[short]) and any(map(_has_number, rows[short + 1 :])):
        return short
    # Without a plain header below them, fuller rows may be the header itself, with a name missing.
    return len(list(takewhile(lambda row: _reach(row) == 1 < width, rows)))


def _names(row: list[str], below: list[str], line: int, options: Options, notes: list[str]) -> list[str]:
    shape = re.sub(r"[0-9]+", "0", row[0])
    like_data = _has_number(row) or ("0" in shape and shape == re.sub(r"[0-9]+", "0", below[0]))
    if like_data and options.head is None:
        raise Invalid(
            f"The first row, on line {line}, looks like data and not like column names. "
            "Set `head` to 0 if it is data, or to 1 if it names the columns."
        )
    if like_data:
        notes.append(f"The row on line {line} looks like data, but names the columns because `head` is 1.")
    # A delimiter at the end of the header, or of every row, makes no column.
    width = len(below) if _reach(below) <= len(row) and _reach(row) <= len(below) else _reach(row)
    names: list[str] = []
    seen: set[str] = set()
    for position, name in enumerate([*row, *[""] * width][:width], 1):
        if name and name in seen and not like_data:
            raise Invalid(f"Two columns on line {line} are called {show(name)}. Rename one of them.")
        while name and name in seen:
            name = f"{name}_{position}"
        seen.add(name)
        names.append(name)
    return names
