"""The values that columns are judged by, read from the table or from other modules' models."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.hetero_feature_selection.rules import BINNING, PEARSON, Merge, Rule, providers
from fedflow.components.training.matrix import Floats, some_names
from fedflow.runtime.context import Consulted, Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

Places = Sequence[int | None]  # where columns stood in the table that a consulted component read

_MERGE: dict[Merge, Callable[[list[float]], float]] = {"average": fmean, "max": max, "min": min}


class Evidence:
    def __init__(self, context: Context) -> None:
        self._member = context.member
        self._models = {consulted.module: consulted for consulted in context.read_consulted()}

    def values(self, rule: Rule, names: Sequence[str]) -> Floats:
        """Of this member's own columns."""
        if not names:
            return np.empty(0)
        assert rule.source
        source = self._find(rule.source)
        if rule.metric == "feature_importance":
            known = source.model["importance"]
        elif rule.source == BINNING:
            known = {name: _iv(rule, column) for name, column in source.model["columns"].items() if "iv" in column}
        else:
            known = {name: row[rule.metric] for name, row in source.model["columns"].items() if rule.metric in row}
        _check_covers(source, rule.metric, known, names)
        return np.array([known[name] for name in names], np.float64)

    def places(self, module: str, names: Sequence[str]) -> Places:
        header = {name: place for place, name in enumerate(self._find(module).model["header"])}
        return [header.get(name) for name in names]

    def host_ivs(self, rule: Rule, host: Member, places: Places) -> Floats | None:
        """None if the binning left this host out."""
        columns = self._find(BINNING).model["hosts"].get(str(host.party))
        if not columns:
            return None
        known = {column["position"]: _iv(rule, column) for column in columns}
        return np.array([known.get(place) for place in places], np.float64)

    def correlations(self, names: Sequence[str], hosts: Mapping[Member, Places]) -> Floats:
        """Among the guest's columns and then each host's. Between two columns of hosts, none is known: it is 0."""
        source = self._find(PEARSON)
        index = {name: row for row, name in enumerate(source.model["names"])}
        _check_covers(source, "correlation", index, names)
        rows = [index[name] for name in names]
        size = len(rows) + sum(map(len, hosts.values()))
        matrix = np.zeros((size, size))
        matrix[: len(rows), : len(rows)] = _block(source.model["local"], rows, rows)
        start = len(rows)
        for host, places in hosts.items():
            shared = source.model["others"].get(str(host), {"positions": [], "correlations": []})
            columns = {place: column for column, place in enumerate(shared["positions"])}
            if not columns.keys() >= set(places):
                advice = "set its cross_parties and columns to cover them, or set select_federated to false"
                raise TaskError("bad_parameters", f"{source.component} lacks correlations of {host}; {advice}")
            block = _block(shared["correlations"], rows, [columns[place] for place in places])
            matrix[: len(rows), start : start + len(places)] = block
            matrix[start : start + len(places), : len(rows)] = block.T
            start += len(places)
        return matrix

    def _find(self, module: str) -> Consulted:
        for name in providers(module):
            if name in self._models:
                return self._models[name]
        advice = "connect one to isometric_model, and let it run there (need_run) without cross-validation"
        raise TaskError("bad_input", f"{self._member} has no model of {module} to filter by; {advice}")


def commonest_count(column: pa.ChunkedArray) -> int:
    """How many rows share the commonest value. Being missing counts as a value."""
    if pa.types.is_floating(column.type):
        column = pc.add(pc.round(column, 8), 0.0)  # the sum makes -0.0 and 0.0 one value
    return int(pc.max(pc.value_counts(column).field("counts")).as_py() or 0)


def _iv(rule: Rule, column: Mapping[str, Any]) -> float:
    return _MERGE[rule.merge](column["ivs"])


def _block(matrix: list[list[float | None]], rows: list[int], columns: list[int]) -> Floats:
    cells = [matrix[row][column] or 0.0 for row in rows for column in columns]
    return np.array(cells, np.float64).reshape(len(rows), len(columns))


def _check_covers(source: Consulted, metric: str, known: Mapping[str, Any], names: Sequence[str]) -> None:
    if absent := [name for name in names if name not in known]:
        advice = "have it compute that, or judge only the other columns (select_col_indexes, select_names)"
        raise TaskError("bad_parameters", f"{source.component} gives no {metric} for {some_names(absent)}; {advice}")
