"""Reads delimited text, after finding its delimiter from the first rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow.compute as pc

from fedflow.spec.errors import Invalid
from fedflow.store.intake.header import SAMPLE_ROWS, find_header, usual_width
from fedflow.store.intake.inference import infer_types
from fedflow.store.intake.options import Options
from fedflow.store.intake.records import Record, cells_of, read_batches, read_lines, read_records
from fedflow.store.intake.rows import Batch, Rows

_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 1 << 20


def read_delimited(source: Path, encoding: str, options: Options) -> Rows:
    options.refuse("a dense text file", "with_label", "value_delimiter")
    lines = _first_lines(source, encoding)
    hint = re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0][1]) if lines else None  # Excel's way to name the delimiter
    if hint:
        del lines[0]
    delimiter = _find_delimiter(lines, options.delimiter or (hint[1] if hint else None))
    records = _sample(lines, delimiter)
    if len(records) < 2:  # perhaps only because the sample stops at a fault, which this raises
        records = list(islice(_filled(islice(read_lines(source, encoding), bool(hint), None), delimiter), 2))
    header = find_header([(record.line, cells_of(record, delimiter)) for record in records], options)
    notes = []
    if options.delimiter is None and delimiter != ",":
        notes.append(f"The delimiter is {delimiter!r}.")
    width = len(header.names)
    padded = width > 1 and all(cell.startswith(" ") for cell in cells_of(records[header.titles], delimiter)[1:])

    def batches() -> Iterator[Batch]:
        for batch in read_batches(source, encoding, header.first_line, delimiter, width):
            if padded:
                batch.columns[1:] = [pc.utf8_ltrim(cells, " ") for cells in batch.columns[1:]]
            yield batch

    return infer_types(Rows(header.names, batches, (*notes, *header.notes)), options, comma_is_likely=delimiter == ";")


def _first_lines(source: Path, encoding: str) -> list[tuple[int, str]]:
    lines, size = [], 0
    for number, text in read_lines(source, encoding):
        lines.append((number, text))
        size += len(text) + 50
        if size > _SAMPLE_CHARACTERS and number > 5:
            break
    return lines


def _sample(lines: list[tuple[int, str]], delimiter: str) -> list[Record]:
    """The first records, up to any fault: this may be the wrong delimiter, and a true fault is met again later."""
    records = []
    with suppress(Invalid):
        for record in islice(_filled(iter(lines), delimiter), SAMPLE_ROWS):
            records.append(record)
    return records


def _filled(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[Record]:
    return (record for record in read_records(lines, delimiter) if record.width)


def _find_delimiter(lines: list[tuple[int, str]], wanted: str | None) -> str:
    """The one that splits the most rows alike."""
    widths = {mark: [record.width for record in _sample(lines, mark)] for mark in {*_DELIMITERS, " ", wanted or ","}}
    scores = {mark: usual_width([width for width in found if width > 1]) for mark, found in widths.items()}
    delimiter = wanted or max(_DELIMITERS, key=scores.__getitem__)
    if not scores[delimiter][0]:
        for other in _DELIMITERS if wanted else " ":
            if scores[other][0] == len(widths[other]) > 1:
                raise Invalid(f"The values seem to be separated by {other!r}. Set `delimiter` to that character.")
    return delimiter
