"""Joins a predict job's scores back onto its input, so that no row is lost without a word."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fedflow.runtime.table import read_parquet

REASON_COLUMN = "not_scored"
_BATCH_ROWS = 65_536


def write(source: Path, steps: Sequence[tuple[Path, str]], target: IO[bytes]) -> None:
    """One row for each id of `source`, in its order, with the columns of the last step.

    Each step is a table on the way to the scores, and the reason to give for an id that is first missing there.
    """
    scores = read_parquet(steps[-1][0]).rows
    key = scores.column_names[0]
    ids = _ids(source, key)
    places = _places(ids, scores.column(0).cast(pa.string()).combine_chunks())
    unscored = pc.is_null(places)
    lost = ids.filter(unscored)
    causes = pa.nulls(len(lost), pa.int32())
    for number, (path, _) in enumerate(steps if len(lost) else ()):
        absent = pc.invert(pc.is_in(lost, value_set=_ids(path, key)))
        causes = pc.coalesce(causes, pc.if_else(absent, pa.scalar(number, pa.int32()), None))
    causes = pc.replace_with_mask(pa.nulls(len(ids), pa.int32()), unscored, causes)
    reasons = pa.array([reason for _, reason in steps], pa.string())

    name = "id" if scores.column_names[0] == REASON_COLUMN else scores.column_names[0]
    values = scores.remove_column(0).combine_chunks()
    schema = pa.schema([(name, pa.string()), *values.schema, (REASON_COLUMN, pa.string())])
    with pq.ParquetWriter(target, schema) as writer:
        for start in range(0, len(ids), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            columns = [ids[rows], *values.take(places[rows]).columns, reasons.take(causes[rows])]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _places(ids: pa.Array, among: pa.Array) -> pa.Array:
    """A match id may repeat. Its rows keep their order, so the second of them gets the second score."""
    if pc.count_distinct(ids).as_py() < len(ids):
        ids, among = _counted(ids), _counted(among)
    return pc.index_in(ids, value_set=among)


def _counted(ids: pa.Array) -> pa.Array:
    earlier = pc.subtract(pc.rank(ids, tiebreaker="first"), pc.rank(ids, tiebreaker="min"))
    return pc.binary_join_element_wise(earlier.cast(pa.string()), ids, ":")


def _ids(path: Path, key: str) -> pa.Array:
    """Until a match id has replaced the id, it is another column."""
    with pq.ParquetFile(path) as file:
        names = file.schema_arrow.names
        column = file.read([key if key in names else names[0]], use_threads=False).column(0)
    return column.cast(pa.string()).combine_chunks()
