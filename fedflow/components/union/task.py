"""Rows keep their order, so parties whose inputs are aligned get aligned outputs. Nothing is sent."""

import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.data_transform.cells import is_text
from fedflow.components.union import UnionParameters
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Grid


def run(context: Context, parameters: UnionParameters) -> None:
    tables = context.read_all("data")
    filled = {source: table for source, table in tables.items() if len(table)}
    first = next(iter(filled.values())) if filled else context.read()
    components = [source.partition(".")[0] for source in tables]
    texts = {name for table in filled.values() for name in table.rows.column_names[1:] if is_text(table.rows[name])}

    parts: list[pa.Table] = []
    seen = pa.array([], pa.string())
    for source, table in filled.items():
        _check_columns(source, table, first, allow_missing=parameters.allow_missing)
        ids = table.ids.cast(pa.string())
        if parameters.keep_duplicate:
            component = source.partition(".")[0]
            suffix = component if components.count(component) == 1 else source
            repeated = pc.is_in(ids, seen)
            renamed = pc.binary_join_element_wise(ids, suffix, "_")
            if pc.any(pc.is_in(renamed.filter(repeated), pa.concat_arrays([seen, *ids.chunks]))).as_py():
                raise TaskError("bad_input", f"an id that ends in _{suffix} is taken; rename that component")
            ids = pc.if_else(repeated, renamed, ids)
        columns = {first.id_column: ids}
        for name in table.rows.column_names[1:]:
            columns[name] = table.rows[name].cast(pa.string()) if name in texts else table.rows[name]
        parts.append(pa.table(columns).filter(pc.invert(pc.is_in(ids, seen))))
        seen = pa.concat_arrays([seen, *parts[-1].column(0).chunks])

    try:
        rows = pa.concat_tables(parts, promote_options="permissive") if parts else first.rows
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise TaskError("bad_input", f"a column's types cannot be joined: {error}") from error
    context.write(first.with_rows(rows))
    counts = {source: len(table) for source, table in tables.items()} | {"Total": len(rows)}
    context.summarize(counts)
    context.report(Grid(name="rows", columns=["table", "rows"], rows=[[*entry] for entry in counts.items()]))


def _check_columns(source: str, table: Table, first: Table, *, allow_missing: bool) -> None:
    if (table.label, table.weight) != (first.label, first.weight):
        raise TaskError("bad_input", f"{source} has another label or weight column than the first table")
    if first.id_column in table.rows.column_names[1:]:
        raise TaskError("bad_input", f"{first.id_column!r} is the first table's id, but another column in {source}")
    if not allow_missing and (odd := sorted(set(table.features) ^ set(first.features))):
        problem = f"only one of {source} and the first table has the column {odd[0]!r}"
        raise TaskError("bad_input", f"{problem}; give them the same columns, or set allow_missing to true")
