"""The filters run in order, each on the columns that are left. The model lists the features that are `kept`."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fedflow.components.columns.choice import present_columns
from fedflow.components.hetero_feature_selection.evidence import Evidence, commonest_count
from fedflow.components.hetero_feature_selection.federated import Verdict, ask_guest, judge
from fedflow.components.hetero_feature_selection.parameters import SelectionParameters
from fedflow.components.hetero_feature_selection.rules import Rule
from fedflow.components.hetero_pearson import anonymous_name
from fedflow.components.training.matrix import some_names
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.plan import Json
from fedflow.spec.results import Grid


def run(context: Context, parameters: SelectionParameters) -> None:
    table = context.read()
    model = context.read_model()
    summary: Json = {}
    if model is None:
        model, summary = _Selection(context, parameters, table).fit()
    else:
        context.log.info("The input model decides which columns are kept; parameters are not consulted")
    kept, features = model["kept"], set(table.features)
    if absent := [name for name in kept if name not in features]:
        raise TaskError("bad_input", f"the table lacks columns that were selected in training: {some_names(absent)}")
    dropped = features.difference(kept)
    context.write(table.with_rows(table.rows.select([n for n in table.rows.column_names if n not in dropped])))
    context.write_model(model)
    context.summarize({**summary, "all": _counts(len(features), kept)})


class _Selection:
    def __init__(self, context: Context, parameters: SelectionParameters, table: Table) -> None:
        self._context = context
        self._parameters = parameters
        self._table = table
        self._evidence = Evidence(context)
        self._positions = {name: position for position, name in enumerate(table.features)}

    def fit(self) -> tuple[Json, Json]:
        """The model and the summary."""
        context, parameters, features = self._context, self._parameters, self._table.features
        listed = self._real(parameters.select_names)
        left = present_columns(context, features, "to judge", parameters.select_col_indexes, listed)
        dropped: dict[str, str] = {}
        passes: dict[str, list[Verdict]] = {}
        summary: Json = {}
        for number, rule in enumerate(parameters.rules, 1):
            title = f"{rule.title}_{number}" if rule.title in passes else rule.title
            passes[title] = verdicts = self._apply(rule, left)
            count = len(features) - len(dropped)
            dropped |= {name: title for name, kept in zip(left, verdicts[0].kept, strict=True) if not kept}
            left = [name for name in left if name not in dropped]
            summary[title] = _counts(count, left)
        context.report(_grid(context.member, features, passes))
        return {"kept": [name for name in features if name not in dropped], "dropped_by": dropped}, summary

    def _apply(self, rule: Rule, names: list[str]) -> list[Verdict]:
        context = self._context
        if context.member.role == "host" and rule.scope == "federated":
            return [ask_guest(context, self._evidence, rule, {name: self._positions[name] for name in names})]
        if context.member.role == "host" and rule.scope == "guest":
            return [Verdict(context.member, names, np.full(len(names), np.nan), np.ones(len(names), bool))]
        if rule.method == "manually":
            unwanted = self._unwanted()
            values = np.array([name in unwanted for name in names], np.float64)
        elif rule.method == "percentage_value":
            values = np.array([commonest_count(self._table.rows[name]) for name in names], np.float64)
            most = math.ceil(len(self._table) * self._parameters.percentage_value_param.upper_pct)
            rule = replace(rule, threshold=most)
        else:
            values = self._evidence.values(rule, names)
        return judge(context, self._evidence, rule, names, values)

    def _unwanted(self) -> set[str]:
        given, context, features = self._parameters.manually_param, self._context, self._table.features
        if given.left_col_indexes or given.left_col_names:
            wanted = present_columns(
                context, features, "to keep", given.left_col_indexes, self._real(given.left_col_names)
            )
            return set(features).difference(wanted)
        names = self._real(given.filter_out_names)
        return set(present_columns(context, features, "to drop", given.filter_out_indexes, names))

    def _real(self, listed: Collection[str]) -> Collection[str]:
        if not self._parameters.use_anonymous:
            return listed
        real = {anonymous_name(self._context.member, position): name for name, position in self._positions.items()}
        if absent := [name for name in listed if name not in real]:
            self._context.log.warning("None of this party's features has the anonymous name %s", some_names(absent))
        return [real[name] for name in listed if name in real]


def _counts(before: int, left: Sequence[str]) -> Json:
    return {"last_col_nums": before, "left_col_nums": len(left), "left_col_names": list(left)}


def _grid(member: Member, features: list[str], passes: dict[str, list[Verdict]]) -> Grid:
    """Each column's value in each pass that judged it."""
    rows: dict[tuple[Member, str], Json] = {(member, name): {} for name in features}
    for title, verdicts in passes.items():
        for verdict in verdicts:
            for name, value, kept in zip(verdict.names, verdict.values.tolist(), verdict.kept, strict=True):
                row = rows.setdefault((verdict.member, name), {})
                row[title] = value if math.isfinite(value) else None
                if not kept:
                    row["dropped by"] = title
    titles = ["dropped by", *passes]
    cells = [[name, *map(row.get, titles)] for (_, name), row in rows.items()]
    return Grid(name="selection", columns=["column", *titles], rows=cells)
