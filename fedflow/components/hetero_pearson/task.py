"""The model names this member's chosen columns, and holds their correlations and variance inflation factors.

`header` lists all of its features, so that a later component can tell the position by which others know one.
"""

import numpy as np

from fedflow.components.binning.splits import column_values
from fedflow.components.columns.choice import Lists, choose_columns
from fedflow.components.hetero_pearson import HeteroPearsonParameters, anonymous_name
from fedflow.components.hetero_pearson.exchange import correlate
from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.alignment import check_alignment
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid

_SMALLEST_EIGENVALUE = 1e-12  # so a column that others determine has a huge factor, and not an infinite one

_Cells = list[list[float | None]]


def run(context: Context, parameters: HeteroPearsonParameters) -> None:
    source = "train_data" if context.read_all("train_data") else "data"
    table = context.read(source)
    if not len(table):
        raise TaskError("bad_input", "the table has no rows")
    lists: Lists = {"column_indexes": parameters.positions, "column_names": parameters.column_names}
    names = choose_columns(context, table.features, lists)
    units = np.empty((len(table), len(names)), order="F")
    for column, name in enumerate(names):
        units[:, column] = _unit(context, table, name)
    varies = np.asarray(units.any(axis=0))
    local = (units.T @ units).clip(-1, 1)
    cells = _cells(np.where(np.outer(varies, varies), local, np.nan))
    model: Json = {"header": table.features, "names": names, "local": cells, "columns": {}, "others": {}}
    summary: Json = {"num_local_features": len(names), "local_corr": cells}
    context.report(_grid("correlations", names, names, cells))

    if parameters.calc_local_vif:
        factors = np.full((len(names), 1), np.nan)
        factors[varies, 0] = _inflation(local[np.ix_(varies, varies)])
        model["columns"] = {name: {"vif": vif} for name, (vif,) in zip(names, _cells(factors), strict=True)}
        context.report(_grid("variance inflation", names, ["vif"], _cells(factors)))

    if parameters.cross_parties:
        check_alignment(context, {"train": table})
        place = {name: position for position, name in enumerate(table.features)}
        is_guest, blocks = context.member == context.guest, []
        for other in context.hosts if is_guest else [context.guest]:
            shared = correlate(context, other, [place[name] for name in names], units)
            blocks.append(np.where(varies[:, None], shared.correlations, np.nan))
            model["others"][str(other)] = {"positions": shared.positions, "correlations": _cells(blocks[-1])}
            theirs = [anonymous_name(other, position) for position in shared.positions]
            context.report(_grid(f"correlations with {other}", names, theirs, _cells(blocks[-1])))
        joined = np.hstack(blocks)
        summary |= {"num_remote_features": joined.shape[1], "corr": _cells(joined if is_guest else joined.T)}

    context.pass_on(source)
    context.write_model(model)
    context.summarize(summary)


def _unit(context: Context, table: Table, name: str) -> Floats:
    """The column, centred and of length 1; all 0 if it is constant. A missing value counts as the mean."""
    values = column_values(table, name)
    if np.isinf(values).any():
        raise TaskError("bad_input", f"the column {name!r} holds infinity; replace those values")
    known, unit = ~np.isnan(values), np.zeros(len(values))
    present = values[known]
    if len(present) < len(values):
        context.log.warning("The column %r has missing values, which count as its mean", name)
    if len(present) and present.min() < present.max():
        present = present / np.abs(present).max()  # so that no square overflows
        unit[known] = present - present.mean()
        unit /= np.linalg.norm(unit) or 1
    return unit


def _inflation(correlations: Floats) -> Floats:
    """The diagonal of the inverse."""
    values, vectors = np.linalg.eigh(correlations)
    return np.asarray((vectors**2 / values.clip(min=_SMALLEST_EIGENVALUE)).sum(axis=1))


def _cells(matrix: Floats) -> _Cells:
    return [[None if cell != cell else cell for cell in row] for row in matrix.tolist()]  # NaN differs from itself


def _grid(title: str, names: list[str], columns: list[str], cells: _Cells) -> Grid:
    return Grid(name=title, columns=["column", *columns], rows=[[n, *row] for n, row in zip(names, cells, strict=True)])
