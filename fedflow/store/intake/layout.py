"""Finds, from a file's first rows, its delimiter, its header and where its data starts."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import pyarrow.compute as pc

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.store.intake.encoding import find_encoding
from fedflow.store.intake.options import Options
from fedflow.store.intake.records import Batch, Record, cells_of, read_batches, read_lines, read_records

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 1 << 20
_NUMBER = re.compile(r"[-+]?[.,]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Layout:
    source: Path
    encoding: str
    delimiter: str
    names: tuple[str, ...]  # one for each value of a row; empty where the header gives none
    first_line: int  # of the data
    padded: bool  # whether a space follows each delimiter
    notes: tuple[str, ...]

    def batches(self) -> Iterator[Batch]:
        lines = islice(read_lines(self.source, self.encoding), self.first_line - 1, None)
        for batch in read_batches(read_records(lines, self.delimiter), self.delimiter, len(self.names)):
            if self.padded:
                batch.columns[1:] = [pc.utf8_ltrim(cells, " ") for cells in batch.columns[1:]]
            yield batch


def find_layout(source: Path, options: Options) -> Layout:
    encoding = find_encoding(source, options.encoding)
    lines = _first_lines(source, encoding)
    hint = re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0][1]) if lines else None  # Excel's way to name the delimiter
    if hint:
        del lines[0]
    delimiter = _find_delimiter(lines, options.delimiter or (hint[1] if hint else None))
    records = _sample(lines, delimiter)
    if len(records) < 2:  # perhaps only because the sample stops at a fault, which this raises
        records = list(islice(_filled(islice(read_lines(source, encoding), bool(hint), None), delimiter), 2))
    rows = [[cell.strip() for cell in cells_of(record, delimiter)] for record in records]
    has_header = options.head is not False
    top = _count_titles(rows) if has_header else 0
    if len(rows) <= top + has_header:
        raise Invalid("The file has no rows of data." + (" If its one row is data, set `head` to 0." if rows else ""))

    notes = []
    if options.encoding is None and encoding != "utf-8":
        notes.append(f"Read as {encoding}; set `encoding` if that is wrong.")
    if options.delimiter is None and delimiter != ",":
        notes.append(f"The delimiter is {delimiter!r}.")
    if top:
        notes.append(f"Skipped the text above the header, which is on line {records[top].line}.")
    if has_header:
        names = _header(rows[top], rows[top + 1], records[top].line, options, notes)
    else:
        names = ["id", *(f"x{index}" for index in range(len(rows[0]) - 1))]
    padded = all(cell.startswith(" ") for cell in cells_of(records[top], delimiter)[1:]) and len(names) > 1
    first_line = records[top + has_header].line
    return Layout(source, encoding, delimiter, tuple(names), first_line, padded, tuple(notes))


def _first_lines(source: Path, encoding: str) -> list[tuple[int, str]]:
    lines, size = [], 0
    for number, text in read_lines(source, encoding):
        lines.append((number, text))
        size += len(text) + 50
        if size > _SAMPLE_CHARACTERS and number > 5:
            break
    if lines and re.match(r'\s*(\{\s*("|$)|\[\s*(\{|\[|$)|<[?!]|<html)', lines[0][1]):
        raise Invalid("The file looks like JSON, XML or HTML, which cannot be uploaded. Upload it as a CSV file.")
    return lines


def _sample(lines: list[tuple[int, str]], delimiter: str) -> list[Record]:
    """The first records, up to any fault: this may be the wrong delimiter, and a true fault is met again later."""
    records = []
    with suppress(Invalid):
        for record in islice(_filled(iter(lines), delimiter), _SAMPLE_ROWS):
            records.append(record)
    return records


def _filled(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    return (record for record in read_records(lines, delimiter) if record.width)


def _usual_width(widths: list[int]) -> tuple[int, int]:
    """How many rows have the most usual width, and that width."""
    return max(((count, width) for width, count in Counter(widths).items()), default=(0, 1))


def _find_delimiter(lines: list[tuple[int, str]], wanted: str | None) -> str:
    """The one that splits the most rows alike."""
    widths = {mark: [record.width for record in _sample(lines, mark)] for mark in {*_DELIMITERS, " ", wanted or ","}}
    scores = {mark: _usual_width([width for width in found if width > 1]) for mark, found in widths.items()}
    delimiter = wanted or max(_DELIMITERS, key=scores.__getitem__)
    if not scores[delimiter][0]:
        for other in _DELIMITERS if wanted else " ":
            if scores[other][0] == len(widths[other]) > 1:
                raise Invalid(f"The values seem to be separated by {other!r}. Set `delimiter` to that character.")
    return delimiter


def _has_number(row: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell) for cell in row)


def _reach(row: list[str]) -> int:
    """The row's width without the blanks at its end."""
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)


def _count_titles(rows: list[list[str]]) -> int:
    """How many rows above the header are a title, a comment or `key,value` lines."""
    _, usual = _usual_width([len(row) for row in rows])
    width = max((_reach(row) for row in rows if len(row) == usual), default=0)
    short = len(list(takewhile(lambda row: _reach(row) < width or row[0].startswith("#"), rows)))
    if short < len(rows) and not _has_number(rows[short]) and any(map(_has_number, rows[short + 1 :])):
        return short
    # Without a plain header below them, fuller rows may be the header itself, with a name missing.
    return len(list(takewhile(lambda row: _reach(row) == 1 < width, rows)))


def _header(row: list[str], below: list[str], line: int, options: Options, notes: list[str]) -> list[str]:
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
