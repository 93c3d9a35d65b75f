"""Cuts text into records, and parses them in batches.

Arrow's parser neither counts lines nor minds an unclosed quote, so it gets a block of text as it is only if
each line there is one whole row. In any other block the records are found here first.
"""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fedflow.spec.errors import Invalid
from fedflow.store.intake.rows import Batch

BATCH_CHARACTERS = 4 << 20
_ROWS_PER_BLOCK = 100_000
_LONGEST_LINE = 16 << 20


class Record(NamedTuple):
    line: int  # where it starts in the file, from 1
    text: str
    width: int  # 0 if it holds nothing, or only draws a rule


def read_lines(source: Path, encoding: str) -> Iterator[tuple[int, str]]:
    with source.open(encoding=encoding, newline="") as file:
        yield from _checked(_lines(file), 1)


def _lines(file: IO[str]) -> Iterator[str]:
    return iter(lambda: file.readline(_LONGEST_LINE), "")


def _checked(lines: Iterator[str], first: int) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, first):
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


def read_batches(source: Path, encoding: str, line: int, delimiter: str, width: int) -> Iterator[Batch]:
    """Every row from `line` on. A batch that only skips empty rows has no lines."""
    with source.open(encoding=encoding, newline="") as file:
        for _ in islice(_lines(file), line - 1):
            pass
        size = min(BATCH_CHARACTERS, 4 * width * _ROWS_PER_BLOCK)  # very short rows cost more than their text
        while block := file.read(size) + file.readline(_LONGEST_LINE):
            if columns := _parse_whole_lines(block, delimiter, width):
                yield Batch(range(line, line + len(columns[0])), columns)
                line += len(columns[0])
            else:
                batch, line = _parse_records(block, file, line, delimiter, width)
                yield batch


def _parse_whole_lines(block: str, delimiter: str, width: int) -> list[pa.Array] | None:
    """None unless each line is sure to be one row of data."""
    if "\0" in block or "\ufeff" in block or len(block) >= _LONGEST_LINE:
        return None
    mark = f"\\x{ord(delimiter):02x}"
    if '"' in block:
        cell = rf'("([^"\r\n]|"")*"|[^"\r\n{mark}]*)'
        if not pc.match_substring_regex(block, rf"^({cell}[\r\n{mark}])*{cell}$").as_py():
            return None
    try:
        columns = _parse(block, delimiter, width, skip_empty=False)
    except pa.ArrowInvalid:
        return None
    hollow = pa.scalar(True)  # rows that may be empty, or draw a rule
    for column in columns:
        hollow = pc.and_(hollow, pc.match_substring_regex(column, rf'^[-= \t"\x1a\xa0{mark}]*$'))
        if not hollow.true_count:
            return columns
    return None


def _parse_records(block: str, file: IO[str], first: int, delimiter: str, width: int) -> tuple[Batch, int]:
    """Reads on in `file` if a quoted value runs past the block. Also gives the number of the next line."""
    text, following = io.StringIO(block, newline=""), first

    def lines() -> Iterator[tuple[int, str]]:
        nonlocal following
        for number, line in _checked(chain(_lines(text), _lines(file)), first):
            following = number + 1
            yield number, line

    held: list[Record] = []
    skipped = 0
    for record in read_records(lines(), delimiter):
        if record.width == width:
            held.append(record)
        elif record.width:
            raise Invalid(
                f"The row on line {record.line} has {record.width} {'value' if record.width == 1 else 'values'}, "
                f"where the table has {width}. "
                f"Correct the row, quote any value that contains {delimiter!r}, or set `delimiter`. "
                "For a file of tags, set `form` to tag."
            )
        else:
            skipped += 1
        if text.tell() == len(block):
            break
    columns = _parse("".join([*(record.text for record in held), "\n"]), delimiter, width, skip_empty=True)
    return Batch([record.line for record in held], columns, skipped), following


def _parse(text: str, delimiter: str, width: int, *, skip_empty: bool) -> list[pa.Array]:
    # Arrow's I/O thread may be the last to drop the buffer. If Python owned it, that could abort an exiting process.
    sink = pa.BufferOutputStream()
    sink.write(text.encode())
    data = sink.getvalue()
    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=skip_empty),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return [column.combine_chunks() for column in table.columns]
