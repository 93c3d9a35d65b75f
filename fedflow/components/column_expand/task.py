"""There is no model: a predict job inherits the parameters. Nothing is sent."""

from itertools import cycle

import pyarrow as pa

from fedflow.components.column_expand import ColumnExpandParameters
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


def run(context: Context, parameters: ColumnExpandParameters) -> None:
    table = context.read()
    values = parameters.fill_value if isinstance(parameters.fill_value, tuple) else (parameters.fill_value,)
    rows = table.rows
    for name, value in zip(parameters.append_header, cycle(values)):
        if name in rows.column_names:
            raise TaskError("bad_input", f"append_header lists {name!r}, which the table already has")
        rows = rows.append_column(name, pa.repeat(value, len(table)))
    context.write(table.with_rows(rows))
    context.summarize({"count": len(table), "appended": list(parameters.append_header)})
