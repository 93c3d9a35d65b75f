"""Decides from all of a column's cells whether it holds integers, numbers or text, and converts them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show

TYPES = {"text": pa.string(), "integer": pa.int64(), "number": pa.float64()}
_NO_TEXT = ["", "NULL", "null"]  # among text, NA may be Namibia and None an answer
_NO_NUMBER = [*_NO_TEXT, "Null", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "None", "none", r"\N"]
_SPACERS = " '\u00a0\u202f\u2019"  # may group thousands, whichever the decimal mark is
_GROUPERS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]"}
_MINUS = "\u2212"
# Digits with a leading zero, or too many for an integer, are codes: as numbers they would lose something.
_NUMBERS = {
    mark: rf"^[-+{_MINUS}]?((0|[1-9]\d{{0,17}}|[1-8]\d{{18}}|[1-9]\d{{0,2}}({grouper}\d{{3}}){{1,5}})([{mark}]\d*)?"
    rf"|([1-9]\d*)?[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, grouper in _GROUPERS.items()
}
# As a program writes them. Testing a whole batch for this at once is several times faster than testing each cell.
_ALL_PLAIN = r"^((-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d+)?)?\x00)*$"
_NUMBER_LIKE = r"^[^\pL\pN]{0,3}\pN[\pN.,\s]*([eE][-+]?\d+|\PN{0,5})$"


class Cell(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        return f"{show(self.text)} on line {self.line}"


def first_cell(cells: pa.Array, where: pa.Array, lines: Sequence[int]) -> Cell | None:
    index = pc.index(where, True).as_py()
    return Cell(lines[index], cells[index].as_py()) if index >= 0 else None


@dataclass
class Survey:
    """What one column's cells have shown so far. Keys are decimal marks."""

    name: str
    misfits: dict[str, Cell] = field(default_factory=dict)  # the first cell that is no number with that mark
    marked: dict[str, Cell] = field(default_factory=dict)  # the first cell that holds that mark
    has_exponent: bool = False
    is_plain: bool = True  # whether Arrow can cast the cells as they are
    filled: int = 0
    number_like: int = 0

    def add(self, cells: pa.Array, lines: Sequence[int]) -> None:
        if "." not in self.misfits and self._add_plain(cells, lines):
            return
        self.is_plain = False
        values = _or_missing(pc.utf8_trim_whitespace(cells), _NO_NUMBER)
        filled = len(values) - values.null_count
        self.filled += filled
        for mark, pattern in _NUMBERS.items():
            if mark not in self.misfits:
                fits = pc.match_substring_regex(values, pattern)
                if cell := first_cell(values, pc.invert(fits), lines):
                    self.misfits[mark] = cell
        if len(self.misfits) == len(_NUMBERS):
            self.number_like += pc.match_substring_regex(values, _NUMBER_LIKE).true_count
            return
        self.number_like += filled
        for mark in _NUMBERS:
            if mark not in self.marked and (cell := first_cell(values, pc.match_substring(values, mark), lines)):
                self.marked[mark] = cell
        if not self.has_exponent:
            self.has_exponent = pc.match_substring_regex(values, "[eE]").true_count > 0

    def _add_plain(self, cells: pa.Array, lines: Sequence[int]) -> bool:
        listed = pa.ListArray.from_arrays([0, len(cells) + 1], pa.concat_arrays([cells, pa.array([""])]))
        joined = pc.binary_join(listed, "\0")  # no cell holds a NUL
        if not pc.match_substring_regex(joined, _ALL_PLAIN).true_count:
            return False
        text, filled = joined[0].as_py(), pc.not_equal(cells, "").true_count
        self.filled += filled
        self.number_like += filled
        self.has_exponent = self.has_exponent or "e" in text or "E" in text
        if "." not in text:
            return True
        if "." not in self.marked and (cell := first_cell(cells, pc.match_substring(cells, "."), lines)):
            self.marked["."] = cell
        if "," not in self.misfits:
            fits = pc.match_substring_regex(_or_missing(cells, [""]), _NUMBERS[","])
            if cell := first_cell(cells, pc.invert(fits), lines):
                self.misfits[","] = cell
        return True

    def kind(self, decimal: str) -> str:
        if decimal in self.misfits:
            return "text"
        return "number" if decimal in self.marked or self.has_exponent or not self.filled else "integer"

    def remark(self, decimal: str) -> str | None:
        if decimal not in self.misfits or self.number_like * 2 < self.filled:
            return None
        return f"Column {show(self.name)} is kept as text, because {self.misfits[decimal]} is not a plain number."


def find_decimal(surveys: Sequence[Survey], comma_is_likely: bool) -> str:
    """The file's decimal mark. A value such as 1,234 fits both, so other values have to settle it."""
    proofs: dict[str, str] = {}
    for survey in surveys:
        for mark, other in (".,", ",."):
            if other in survey.misfits and mark not in survey.misfits:
                proofs.setdefault(mark, f"{survey.misfits[other]} (column {show(survey.name)})")
    advice = 'Set `decimal` to "." or ",".'
    if len(proofs) > 1:
        raise Invalid(f"The file has two ways to write numbers: {proofs['.']} and {proofs[',']}. {advice}")
    if proofs:
        return next(iter(proofs))
    for survey in surveys:
        for mark, cell in survey.marked.items():
            if not survey.misfits and (mark == "," or comma_is_likely):
                raise Invalid(
                    f"In {cell} (column {show(survey.name)}), {mark!r} may mark decimals or thousands. {advice}"
                )
    return "."


def typed(cells: pa.Array, lines: Sequence[int], survey: Survey, decimal: str) -> pa.Array:
    kind = survey.kind(decimal)
    if kind == "text":
        return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(_NO_TEXT)), None, cells)
    if survey.is_plain and (decimal == "." or "." not in survey.marked):
        values = _or_missing(cells, [""]) if pc.equal(cells, "").true_count else cells
    else:
        values = _or_missing(pc.utf8_trim_whitespace(cells), _NO_NUMBER)
        if pc.match_substring_regex(values, f"^[+{_MINUS}]|{_GROUPERS[decimal]}").true_count:
            values = pc.replace_substring(
                pc.replace_substring_regex(values, rf"^\+|{_GROUPERS[decimal]}", ""), _MINUS, "-"
            )
        if decimal == ",":
            values = pc.replace_substring(values, ",", ".")
    numbers = values.cast(TYPES[kind])
    if kind == "number" and (cell := first_cell(cells, pc.is_inf(numbers), lines)):
        raise Invalid(f"The number {cell} (column {show(survey.name)}) is too large. Correct it, or leave it blank.")
    return numbers


def _or_missing(cells: pa.Array, spellings: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(cells, pa.array(spellings)), None, cells)
