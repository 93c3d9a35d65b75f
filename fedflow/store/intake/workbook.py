"""Reads one sheet of an Excel workbook (.xlsx) as cells of text. A line in a message is a row of that sheet."""

import datetime
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.styles.numbers import is_datetime

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show, unknown
from fedflow.store.intake import records
from fedflow.store.intake.header import SAMPLE_ROWS, find_header
from fedflow.store.intake.options import Options
from fedflow.store.intake.rows import Batch, Rows, SizeCheck

_MOST_ROWS = 1 << 20  # Excel's own limit
_MOST_HELD_MB = 64  # of the parts that openpyxl does not stream
_AMBIGUOUS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_PADDED = re.compile(r"0+(\\?[- ]0+)*")  # formats for codes, such as 00000 and 000-00-0000
# What openpyxl lets through from a broken workbook. XML's errors are SyntaxErrors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, ValueError, TypeError, AttributeError)


def read_sheet(source: Path, spool: IO[bytes], options: Options, check_size: SizeCheck) -> Rows:
    """XML is slow to parse, so the cells are read once and kept in `spool`."""
    options.refuse("an Excel workbook", "delimiter", "encoding", "form", "with_label", "value_delimiter")
    # It warns of styles and extensions that it would lose on saving, and of each cell that it reads as an error.
    warnings.filterwarnings("ignore", module=r"openpyxl\.")
    rounded: list[str] = []
    try:
        _check_archive(source, check_size)
        with _opened(source, values=True) as book:
            sheet = _choose(book, options.sheet)
            for row in _filled_rows(source, sheet, options, rounded):
                spool.write(f"{json.dumps(row, ensure_ascii=False)}\n".encode())
                check_size(spool.tell())
    except (*_DAMAGE, OverflowError, RuntimeError, OSError) as error:
        if getattr(error, "errno", None):  # the disk's fault, and not the file's
            raise
        raise Invalid(f"The Excel workbook or zip archive is damaged: {show(str(error))}. Save it again.") from None
    spool.flush()

    def spooled() -> Iterator[tuple[int, list[str]]]:
        with Path(spool.name).open("rb") as file:
            yield from map(json.loads, file)

    sample = list(islice(spooled(), SAMPLE_ROWS))
    width = max((len(cells) for _, cells in spooled()), default=0)
    margin = min((next(at for at, cell in enumerate(cells) if cell.strip()) for _, cells in spooled()), default=0)

    def fitted(cells: list[str]) -> list[str]:
        return [*cells[margin:], *[""] * (width - len(cells))]

    header = find_header([(line, fitted(cells)) for line, cells in sample], options)

    def batches() -> Iterator[Batch]:
        lines: list[int] = []
        held: list[list[str]] = []
        size, before = 0, header.first_line - 1
        for line, cells in spooled():
            if line < header.first_line:
                continue
            if size >= records.BATCH_CHARACTERS:
                yield _batch(lines, held, before)
                lines, held, size, before = [], [], 0, lines[-1]
            lines.append(line)
            held.append(fitted(cells))
            size += sum(map(len, cells)) + 20 * width
        yield _batch(lines, held, before)

    return Rows(
        header.names, batches, (f"Read sheet {show(sheet.title)} of an Excel workbook.", *header.notes, *rounded)
    )


def _batch(lines: list[int], rows: list[list[str]], before: int) -> Batch:
    columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
    return Batch(lines, columns, lines[-1] - before - len(lines))


def _check_archive(source: Path, check_size: SizeCheck) -> None:
    with zipfile.ZipFile(source) as archive:  # which never unpacks more than a part's stated size
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    if "xl/workbook.xml" not in sizes:
        if "xl/workbook.bin" in sizes or "content.xml" in sizes:
            raise Invalid("The file is an .ods or .xlsb workbook. Save it as .xlsx or CSV.")
        raise Invalid("The file is a zip archive, but no Excel workbook. Unpack it, or compress it with gzip.")
    check_size(sum(sizes.values()))
    streamed = ("xl/worksheets/sheet", "xl/media/", "xl/calcChain", "xl/pivotCache/")  # or never read
    if sum(size for name, size in sizes.items() if not name.startswith(streamed)) > _MOST_HELD_MB << 20:
        raise Invalid(f"The workbook's distinct texts and styles take over {_MOST_HELD_MB} MB. Save the sheet as CSV.")


@contextmanager
def _opened(source: Path, *, values: bool) -> Iterator[Any]:
    with (
        source.open("rb") as file,  # given a path, openpyxl would judge by its suffix
        closing(openpyxl.load_workbook(file, read_only=True, data_only=values, keep_links=False)) as book,
    ):
        yield book


def _numbered(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # some programs state a wrong size, and the rows beyond it would be dropped
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > _MOST_ROWS:
            raise Invalid(f"Sheet {show(sheet.title)} has more than the {_MOST_ROWS:,} rows that Excel allows.")
        yield line, row


def _choose(book: Any, wanted: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is not None:
        if wanted not in sheets:
            raise Invalid(f"`sheet`: {unknown('sheet', wanted, sheets)}")
        return sheets[wanted]
    filled = [
        title
        for title, sheet in sheets.items()
        if any(cell.value is not None for _, row in _numbered(sheet) for cell in row)
    ]
    if len(filled) > 1:
        raise Invalid(f"Several sheets have data: {', '.join(map(show, filled[:20]))}. Choose one with `sheet`.")
    if not filled:
        raise Invalid("The workbook has no rows of data.")
    return sheets[filled[0]]


def _filled_rows(source: Path, sheet: Any, options: Options, rounded: list[str]) -> Iterator[tuple[int, list[str]]]:
    # A formula that was never calculated reads like a blank cell with a style, so those are looked up again.
    with closing(_formulas(source, sheet.title)) as formulas:
        for line, row in _numbered(sheet):
            if blanks := [c for c in row if c.value is None and c is not EMPTY_CELL and c.data_type == "n"]:
                written = next(cells for number, cells in formulas if number == line)
                if stale := next((cell for cell in blanks if written[cell.column - 1].data_type == "f"), None):
                    raise Invalid(
                        f"The formula in cell {stale.coordinate} has no saved value. "
                        "Open the workbook in a spreadsheet program, and save it again."
                    )
            if not rounded and (long := next((c for c in row if _is_long(c.value)), None)):
                rounded.append(f"Excel keeps 15 digits, and cell {long.coordinate} has more. Store long ids as text.")
            cells = ["" if cell.value is None else _shown(cell, options.decimal) for cell in row]
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield line, cells


def _is_long(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) >= 1e15


def _formulas(source: Path, title: str) -> Generator[tuple[int, tuple[Any, ...]], None, None]:
    with _opened(source, values=False) as book:
        yield from _numbered(book[title])


def _shown(cell: Any, decimal: str | None) -> str:
    """Codes keep their padding; other numbers keep every digit, however few the format shows."""
    value = cell.value
    if isinstance(value, str):
        if decimal is None and _AMBIGUOUS.fullmatch(value.strip()):
            raise Invalid(
                f"In the text {show(value)} (cell {cell.coordinate}), ',' may mark decimals or thousands. "
                'Set `decimal` to "." or ",".'
            )
        return value
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, datetime.datetime):
        is_day = is_datetime(cell.number_format.lower()) == "date" and value.time() == datetime.time()
        return str(value.date() if is_day else value)
    if not isinstance(value, int | float):
        return str(value)
    if not (abs(value) < 2**63 and value == int(value)):
        return repr(float(value)).replace(".", decimal or ".")
    if value < 0 or not _PADDED.fullmatch(cell.number_format):
        return str(int(value))
    mask = cell.number_format.replace("\\", "")
    digits = list(str(int(value)).zfill(mask.count("0")))
    tail = [digits.pop() if mark == "0" else mark for mark in reversed(mask)]
    return "".join([*digits, *reversed(tail)])
