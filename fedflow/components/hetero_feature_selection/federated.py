"""A pass in which the guest judges the hosts' columns together with its own.

1. Each host tells the positions of the columns that it still has: in its table, and in the tables that the consulted
   components read. For a tree filter it also tells each one's importance.
2. The guest looks up their IVs and correlations, which it holds already, and tells each host which columns stay.

No column's name or value crosses. A host learns which of its columns pass, and so something of their IVs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fedflow.components.hetero_feature_selection.evidence import Evidence, Places
from fedflow.components.hetero_feature_selection.judging import Flags, best_first, passing, uncorrelated
from fedflow.components.hetero_feature_selection.rules import BINNING, PEARSON, Rule
from fedflow.components.hetero_pearson import anonymous_name
from fedflow.components.receiving import receive, typed
from fedflow.components.training.matrix import Floats
from fedflow.runtime.context import Context
from fedflow.spec.members import Member


@dataclass(frozen=True)
class Verdict:
    """On one member's columns."""

    member: Member
    names: Sequence[str]
    values: Floats
    kept: Flags


@dataclass(frozen=True)
class _Candidates:
    member: Member
    names: Sequence[str]
    values: Floats
    threshold: float
    correlated: Places = ()


def ask_guest(context: Context, evidence: Evidence, rule: Rule, columns: dict[str, int]) -> Verdict:
    """`columns` gives each one's position in the table."""
    names = list(columns)
    places = {} if rule.sends_importance else {module: evidence.places(module, names) for module in rule.sources}
    context.send(context.guest, "candidates", {"positions": list(columns.values()), "places": places})
    if rule.sends_importance:
        context.send(context.guest, "importances", evidence.values(rule, names).tolist())
    kept = receive(context, context.guest, "kept", partial(_read_list, bool, len(names)))
    return Verdict(context.member, names, np.full(len(names), np.nan), np.array(kept, bool))


def judge(context: Context, evidence: Evidence, rule: Rule, names: Sequence[str], values: Floats) -> list[Verdict]:
    """The verdict on this member's columns, and then those on the hosts' if the rule is federated."""
    sides = [_Candidates(context.member, names, values, rule.threshold)]
    for index, host in enumerate(context.hosts if rule.scope == "federated" else ()):
        if side := _hear(context, evidence, rule, host, rule.host_threshold(index)):
            sides.append(side)
    ranked = shown = np.concatenate([side.values for side in sides])
    sizes = [len(side.names) for side in sides]
    if rule.method == "correlation_filter":
        correlations = evidence.correlations(names, {side.member: side.correlated for side in sides[1:]})
        kept, shown = uncorrelated(ranked, correlations, rule.threshold)
    else:
        kept = passing(rule, ranked, np.repeat([side.threshold for side in sides], sizes))

    verdicts, cuts = [], np.cumsum(sizes)[:-1]
    for side, own_values, own_kept in zip(sides, np.split(shown, cuts), np.split(kept, cuts), strict=True):
        if side.names and not own_kept.any():
            best = best_first(side.values, rule.take_high)[0]
            own_kept[best] = True
            context.log.warning("No column of %s passes %s, so %r stays", side.member, rule.title, side.names[best])
        if side.member != context.member:
            context.send(side.member, "kept", own_kept.tolist())
        verdicts.append(Verdict(side.member, side.names, own_values, own_kept))
    return verdicts


def _hear(context: Context, evidence: Evidence, rule: Rule, host: Member, threshold: float) -> _Candidates | None:
    """None if nothing is known of the host's columns. It has then been told to keep them."""

    def read(sent: Any) -> tuple[list[str], dict[str, Places]]:
        names = [anonymous_name(host, typed(position, int)) for position in sent["positions"]]
        wanted = () if rule.sends_importance else rule.sources
        return names, {module: _read_list(int | None, len(names), sent["places"][module]) for module in wanted}

    names, places = receive(context, host, "candidates", read)
    if rule.sends_importance:
        importances = receive(context, host, "importances", partial(_read_list, float, len(names)))
        return _Candidates(host, names, np.array(importances, np.float64), threshold)
    if (ivs := evidence.host_ivs(rule, host, places[BINNING])) is None:
        context.log.warning("The binning has no IVs for %s, so %s leaves its columns alone", host, rule.title)
        context.send(host, "kept", [True] * len(names))
        return None
    if unbinned := int(np.isnan(ivs).sum()):
        context.log.warning("%d columns of %s were not binned, so they rank last in %s", unbinned, host, rule.title)
    return _Candidates(host, names, ivs, threshold, places.get(PEARSON, ()))


def _read_list(kind: Any, count: int, sent: Any) -> list[Any]:
    if len(typed(sent, list)) != count or not all(isinstance(item, kind) for item in sent):
        raise ValueError(f"it does not describe {count} columns")
    return list(sent)
