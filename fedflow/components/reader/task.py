"""Hands on the table that the site pinned for this job."""

from fedflow.components.reader import ReaderParameters
from fedflow.runtime.context import Context


def run(context: Context, parameters: ReaderParameters) -> None:
    table = context.scan("table")
    context.pass_on("table")
    context.summarize(
        {
            "table": str(parameters.source_table()),
            "count": len(table),
            "id_column": table.head.id_column,
            "column_count": table.head.rows.num_columns,
        }
    )
