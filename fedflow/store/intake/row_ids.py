"""Chooses the id column, and checks that its values can name rows."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show, unknown
from fedflow.store.intake.columns import Cell, first_cell
from fedflow.store.intake.options import Options

_TOTALS = ("total", "totals", "grand total", "sum", "合计", "总计")
_WAYS_OUT = "name another column with `id_column`, or set `extend_sid` to give each row a generated id"


def find_id_column(names: Sequence[str], options: Options) -> int | None:
    """None if ids are generated and nothing says that the file has any of its own."""
    if options.id_column is not None:
        if not options.id_column or options.id_column not in names:
            raise Invalid(f"`id_column`: {unknown('column', options.id_column, [name for name in names if name])}")
        return names.index(options.id_column)
    for spellings in (names, [name.lower() for name in names]):
        if "id" in spellings:
            return spellings.index("id")
    return None if options.extend_sid else 0


def free_name(name: str, names: Sequence[str]) -> str:
    while name in names:
        name += "_"
    return name


@dataclass
class IdCheck:
    """Keeps 8 bytes for each row; the ids themselves are read again only if two hashes are equal."""

    name: str
    unit: str  # "line" or "row"
    hashes: "array[int]" = field(default_factory=lambda: array("q"))
    spaced: Cell | None = None
    last: Cell | None = None

    def add(self, ids: pa.Array, lines: Sequence[int]) -> None:
        trimmed = pc.utf8_trim_whitespace(ids)
        if cell := first_cell(ids, pc.equal(trimmed, ""), lines):
            raise Invalid(
                f"The id (column {show(self.name)}) is empty on {self.unit} {cell.line}. Fill it in, {_WAYS_OUT}."
            )
        self.spaced = self.spaced or first_cell(ids, pc.not_equal(trimmed, ids), lines)
        self.last = Cell(lines[-1], trimmed[-1].as_py())
        self.hashes.extend(map(hash, ids.to_pylist()))

    def finish(self, read_again: Callable[[], Iterable[tuple[int, str]]]) -> list[str]:
        """Raises Invalid, or gives notes."""
        if self.last and self.last.text.lower().rstrip(":") in _TOTALS:
            raise Invalid(
                f"The last row, {self._told(self.last)}, looks like a total. Remove it; if it is data, move it up."
            )
        hashes = np.frombuffer(self.hashes, np.int64)
        hashes.sort()
        if suspects := set(hashes[1:][hashes[1:] == hashes[:-1]][:10_000].tolist()):
            seen: dict[str, int] = {}
            for line, value in read_again():
                if hash(value) in suspects and seen.setdefault(value, line) != line:
                    raise Invalid(
                        f"The id {show(value)} (column {show(self.name)}) is on {self.unit}s {seen[value]} and {line}. "
                        f"Ids must be unique: remove a row, {_WAYS_OUT}."
                    )
        if self.spaced:
            return [
                f"The id {self._told(self.spaced)} has spaces around it. "
                "They are kept, so it matches only the same spelling."
            ]
        return []

    def _told(self, cell: Cell) -> str:
        return f"{show(cell.text)} on {self.unit} {cell.line}"
