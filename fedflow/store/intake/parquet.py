"""Reads a Parquet file a batch at a time. Its columns have types already, so nothing is inferred."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.store.intake.options import Options
from fedflow.store.intake.rows import Batch, Rows, SizeCheck

_BATCH_BYTES = 8 << 20
_UNNAMED_INDEX = "__index_level_0__"  # as pandas writes it


def read_parquet(source: Path, options: Options, check_size: SizeCheck) -> Rows:
    options.refuse(
        "a Parquet file", "delimiter", "encoding", "decimal", "sheet", "form", "with_label", "value_delimiter"
    )
    if options.head is False:
        raise Invalid("A Parquet file names its own columns. Leave out `head`.")
    with _opened(source) as file:
        schema, count = file.schema_arrow, file.metadata.num_rows
        stated = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    check_size(stated)
    if "" in schema.names:
        raise Invalid(f"Column {schema.names.index('') + 1} has no name. Name it, or remove it.")
    for name, times in Counter(schema.names).items():
        if times > 1:
            raise Invalid(f"Two columns are called {show(name)}. Rename one of them.")
    names, notes = schema.names, []
    numbered = _UNNAMED_INDEX in names and pa.types.is_integer(schema.field(_UNNAMED_INDEX).type)
    if numbered and options.id_column != _UNNAMED_INDEX:
        names.remove(_UNNAMED_INDEX)
        notes.append("Skipped the row numbers that pandas saved with the table.")
    if not (names and count):
        raise Invalid("The file has no rows of data.")
    size = max(1, min(100_000, _BATCH_BYTES // max(stated // count, 8 * len(schema))))

    def batches() -> Iterator[Batch]:
        first, unpacked = 1, 0
        with _opened(source) as file:
            for batch in file.iter_batches(size, use_threads=False):
                check_size(unpacked := unpacked + batch.nbytes)
                batch.validate(full=True)  # the reader takes text for UTF-8 without looking
                yield Batch(range(first, first + len(batch)), [batch.column(name) for name in names])
                first += len(batch)

    return Rows(tuple(names), batches, tuple(notes), "row")


@contextmanager
def _opened(source: Path) -> Iterator[pq.ParquetFile]:
    try:
        # Without a buffer size, each column of a row group is read whole.
        with pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if getattr(error, "errno", None):  # the disk's fault, and not the file's
            raise
        raise Invalid(f"The Parquet file is damaged or cut short: {show(str(error))}. Write it again.") from None
