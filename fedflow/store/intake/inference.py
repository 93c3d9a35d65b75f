"""Gives types to cells that are all text, after one pass over every row."""

from collections.abc import Iterator
from functools import reduce

import pyarrow.compute as pc

from fedflow.spec.errors import Invalid
from fedflow.store.intake.columns import Survey, find_decimal, first_cell, typed
from fedflow.store.intake.options import Options
from fedflow.store.intake.row_ids import find_id_column, free_name
from fedflow.store.intake.rows import Batch, Rows

_MOST_REMARKS = 10


def infer_types(cells: Rows, options: Options, *, comma_is_likely: bool = False) -> Rows:
    """A name in `cells` is empty where the header gives none. The ids are left as they were written."""
    key = find_id_column(cells.names, options)
    surveys = {index: Survey(name) for index, name in enumerate(cells.names) if name and index != key}
    unnamed = [index for index, name in enumerate(cells.names) if not name and index != key]
    for batch in cells.batches():
        for index in unnamed:
            column = batch.columns[index]
            if cell := first_cell(column, pc.not_equal(pc.utf8_trim_whitespace(column), ""), batch.lines):
                raise Invalid(f"Column {index + 1} has no name in the header, but holds {cell}. Name it, or remove it.")
        if options.head is not False:
            _refuse_repeated_header(cells, batch)
        for index, survey in surveys.items():
            survey.add(batch.columns[index], batch.lines)

    notes = list(cells.notes)
    if unnamed:
        notes.append(f"Skipped columns with no name and no values: {', '.join(str(index + 1) for index in unnamed)}.")
    decimal = options.decimal or find_decimal(list(surveys.values()), comma_is_likely)
    if options.decimal is None and decimal == ",":
        notes.append("Numbers have a decimal comma.")
    remarks = [remark for survey in surveys.values() if (remark := survey.remark(decimal))]
    notes += remarks[:_MOST_REMARKS]
    if len(remarks) > _MOST_REMARKS:
        notes.append(f"So are {len(remarks) - _MOST_REMARKS} more columns.")
    kept = [index for index in range(len(cells.names)) if index in surveys or index == key]

    def batches() -> Iterator[Batch]:
        for lines, texts, skipped in cells.batches():
            columns = [texts[at] if at == key else typed(texts[at], lines, surveys[at], decimal) for at in kept]
            yield Batch(lines, columns, skipped)

    return Rows(tuple(cells.names[index] or free_name("id", cells.names) for index in kept), batches, tuple(notes))


def _refuse_repeated_header(cells: Rows, batch: Batch) -> None:
    """Files that were joined end to end; the names would turn every column into text."""
    matches = (pc.equal(column, name) for column, name in zip(batch.columns[:3], cells.names, strict=False))
    if cell := first_cell(batch.columns[0], reduce(pc.and_, matches), batch.lines):
        raise Invalid(f"The header appears again on line {cell.line}. Remove that line.")
