"""What every reader gives: named columns, a batch at a time, with the place of each row in the file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from fedflow.spec.errors import Invalid
from fedflow.spec.limits import MAX_COLUMNS

SizeCheck = Callable[[int], None]  # raises if a file may not unpack to that many bytes


class Batch(NamedTuple):
    lines: Sequence[int]
    columns: list[pa.Array]
    skipped: int = 0  # empty rows


@dataclass(frozen=True)
class Rows:
    names: tuple[str, ...]
    batches: Callable[[], Iterator[Batch]]  # from the start at each call; a column has one type throughout
    notes: tuple[str, ...] = ()  # what was detected or skipped
    unit: str = "line"  # what `Batch.lines` counts

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise Invalid(f"A table may have at most {MAX_COLUMNS:,} columns, not {len(self.names):,}.")
