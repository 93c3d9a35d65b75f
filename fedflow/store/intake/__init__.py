"""Turns an uploaded file into a table. A reader for each kind of file gives `Rows`, and one writer checks them all."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO

import pyarrow as pa

from fedflow.store.intake.delimited import read_delimited
from fedflow.store.intake.encoding import find_encoding
from fedflow.store.intake.forms import read_form
from fedflow.store.intake.inference import infer_types
from fedflow.store.intake.options import Options
from fedflow.store.intake.packing import find_kind, gunzip, refuse_markup, scratch_beside
from fedflow.store.intake.parquet import read_parquet
from fedflow.store.intake.rows import Rows, SizeCheck
from fedflow.store.intake.writing import Converted, write_rows

__all__ = ["Converted", "Options", "convert"]


def convert(source: Path, target: IO[bytes], options: Options, check_size: SizeCheck = lambda size: None) -> Converted:
    """Write Parquet whose first column is the id. After an error, whatever `target` holds is of no use."""
    options.check()
    with ExitStack() as scratch:
        scratch.callback(pa.default_memory_pool().release_unused)  # or each API process would keep its peak
        notes = []
        if find_kind(source) == "gzip":
            source = gunzip(source, scratch.enter_context(scratch_beside(source)), check_size)
            notes.append("The file is compressed with gzip.")
        rows = _read(source, options, check_size, scratch)
        return write_rows(replace(rows, notes=(*notes, *rows.notes)), target, options)


def _read(source: Path, options: Options, check_size: SizeCheck, scratch: ExitStack) -> Rows:
    match find_kind(source):
        case "parquet":
            return read_parquet(source, options, check_size)
        case "zip":
            from fedflow.store.intake.workbook import read_sheet  # openpyxl is slow to import

            cells = read_sheet(source, scratch.enter_context(scratch_beside(source)), options, check_size)
            # The sheet's own numbers are written with this mark, so text in other cells must not overrule it.
            return infer_types(cells, replace(options, decimal=options.decimal or "."))
        case _:
            return _read_text(source, options, check_size)


def _read_text(source: Path, options: Options, check_size: SizeCheck) -> Rows:
    options.refuse("a text file", "sheet")
    encoding = find_encoding(source, options.encoding)
    refuse_markup(source, encoding)
    rows = read_form(source, encoding, options, check_size) or read_delimited(source, encoding, options)
    if options.encoding is None and encoding != "utf-8":
        return replace(rows, notes=(f"Read as {encoding}; set `encoding` if that is wrong.", *rows.notes))
    return rows
