"""Turns the shared ids into rows that line up at every member.

One side, the left, may have several rows for an id, and with left_join keeps the rows that are not shared. Its
layout tells the others how often to repeat each of their shared rows, and how many empty rows to add.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.intersection.parameters import IntersectionParameters
from fedflow.components.sampling.rows import Integers, numbered, per_row
from fedflow.runtime.context import Context
from fedflow.runtime.table import Scan, Table

_MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Join:
    """One member's output: rows of its input, in the order of their ids, and then those that left_join adds."""

    shared: Integers
    repeats: Integers  # for each shared id
    added: pa.Array  # a null is an empty row

    @classmethod
    def of(cls, context: Context, parameters: IntersectionParameters, table: Scan, ids: pa.ChunkedArray) -> "Join":
        found = pc.index_in(table.column(table.head.id_column), ids.sort()).fill_null(-1).to_numpy()
        shared = np.flatnonzero(found >= 0)
        keeps_all = parameters.join_method == "left_join" and context.member.role == parameters.left
        added = np.flatnonzero(found < 0)[: None if keeps_all else 0]
        return cls(shared[np.argsort(found[shared], kind="stable")], np.bincount(found[shared]), pa.array(added))

    @property
    def layout(self) -> list[object]:
        """Empty if every member's rows line up as they are."""
        plain = len(self.shared) == len(self.repeats) and not len(self.added)
        return [] if plain else [self.repeats.astype(np.uint32), len(self.added)]

    def following(self, layout: object) -> "Join":
        match layout:
            case []:
                return self
            case [sent, int(added)] if added >= 0:
                repeats = per_row(sent, len(self.shared), _MAX_ROWS)
                if repeats.all() and int(repeats.sum()) + added <= _MAX_ROWS:
                    return Join(np.repeat(self.shared, repeats), repeats, pa.nulls(added, pa.int64()))
        raise ValueError("it is not a layout of the shared rows")

    def write(self, context: Context, parameters: IntersectionParameters, table: Scan) -> None:
        name = table.head.id_column
        own = pa.table({name: table.column(name)})
        shared = Table(own.take(self.shared))
        if parameters.new_sample_id and len(self.shared) > len(self.repeats):
            shared = numbered(shared)
        added = numbered(Table(own.take(self.added)), f"unmatched_{context.seed:x}_")
        keys = Table(pa.concat_tables([shared.rows, added.rows]))
        context.write_batches([keys] if parameters.only_output_key else self._rows(table, keys.ids))

    def _rows(self, table: Scan, ids: pa.ChunkedArray) -> Iterator[Table]:
        for batch in table.take(pa.concat_arrays([pa.array(self.shared, pa.int64()), self.added])):
            yield batch.with_rows(batch.rows.set_column(0, batch.id_column, ids[: len(batch)]))
            ids = ids[len(batch) :]
            del batch  # or it would be held while the next is read
