"""Cuts text into records, and parses them in batches.

Arrow's parser neither counts lines nor minds an unclosed quote, so records are found here and Arrow splits them.
"""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv

from fedflow.spec.errors import Invalid

BATCH_CHARACTERS = 4 << 20
_LONGEST_LINE = 16 << 20


class Record(NamedTuple):
    line: int  # where it starts in the file, from 1
    text: str
    width: int  # 0 if it holds nothing, or only draws a rule


class Batch(NamedTuple):
    lines: list[int]
    columns: list[pa.Array]  # of text
    skipped: int  # empty rows


def read_lines(source: Path, encoding: str) -> Iterator[tuple[int, str]]:
    with source.open(encoding=encoding, newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
            if "\0" in line:
                raise Invalid(f"There is a NUL character on line {number}. Remove it, or check `encoding`.")
            if len(line) == _LONGEST_LINE:
                raise Invalid(f"Rows must be under {_LONGEST_LINE} characters, and line {number} is not. Is it CSV?")
            yield number, line.removeprefix("\ufeff")


def read_records(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    blank = f'{delimiter} \t\r\n"\x1a\xa0'
    for number, text in lines:
        record = Record(number, text, text.count(delimiter) + 1)
        if '"' in text:
            record = _quoted(number, text, lines, delimiter)
        rest = record.text.lstrip(blank)
        is_rule = rest.startswith(("---", "===")) and not rest.strip(f"{blank}-=")
        yield record if rest and not is_rule else record._replace(width=0)


def _quoted(number: int, first: str, lines: Iterator[tuple[int, str]], delimiter: str) -> Record:
    taken = [first]

    def more() -> Iterator[str]:
        for _, line in lines:
            taken.append(line)
            yield line

    try:
        cells = next(csv.reader(chain([first], more()), delimiter=delimiter, strict=True))
    except csv.Error:
        raise Invalid(
            f"A quoted value on line {number} does not end at a delimiter within {csv.field_size_limit()} characters. "
            'Close the quote, write any quote inside it twice (""), or check `delimiter`.'
        ) from None
    return Record(number, "".join(taken), len(cells))


def cells_of(record: Record, delimiter: str) -> list[str]:
    if '"' not in record.text:
        return record.text.rstrip("\r\n").split(delimiter)
    return next(csv.reader([record.text], delimiter=delimiter))


def read_batches(records: Iterable[Record], delimiter: str, width: int) -> Iterator[Batch]:
    held: list[Record] = []
    size = skipped = 0
    for record in records:
        if not record.width:
            skipped += 1
            continue
        if record.width != width:
            raise Invalid(
                f"The row on line {record.line} has {record.width} {'value' if record.width == 1 else 'values'}, "
                f"where the table has {width}. "
                f"Correct the row, quote any value that contains {delimiter!r}, or set `delimiter`."
            )
        if size >= BATCH_CHARACTERS:
            yield Batch([row.line for row in held], _parse(held, delimiter, width), skipped)
            held, size, skipped = [], 0, 0
        held.append(record)
        size += len(record.text) + 50  # very short rows cost more than their text
    if held:
        yield Batch([row.line for row in held], _parse(held, delimiter, width), skipped)


def _parse(records: list[Record], delimiter: str, width: int) -> list[pa.Array]:
    # Arrow's I/O thread may be the last to drop the buffer. If Python owned it, that could abort an exiting process.
    sink = pa.BufferOutputStream()
    sink.write("".join([*(record.text for record in records), "\n"]).encode())
    data = sink.getvalue()
    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return [column.combine_chunks() for column in table.columns]
