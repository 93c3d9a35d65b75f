"""HeteroFeatureSelection: drops columns by name, or by what other modules have found out about them."""

from collections.abc import Iterator

from fedflow.components.hetero_feature_selection import rules
from fedflow.components.hetero_feature_selection.parameters import GROUPS, SelectionParameters
from fedflow.components.hetero_feature_selection.rules import Rule
from fedflow.spec.errors import Remark
from fedflow.spec.module import Message, Module, Review, Usage
from fedflow.spec.plan import MODEL_LOADER


def _federated(parameters: SelectionParameters) -> list[Rule]:
    return [rule for rule in parameters.rules if rule.scope == "federated"]


def _exchanges(usage: Usage) -> int:
    """Any member's parameters will do: the review makes sure that all have the same federated passes."""
    return 0 if usage.has_model else len(_federated(usage.agreed))


def _importances(usage: Usage) -> int:
    return 0 if usage.has_model else sum(rule.sends_importance for rule in usage.agreed.rules)


def _review(usage: Usage) -> Review:
    if usage.has_model:
        return Review()
    return Review(faults=tuple(dict.fromkeys([*_unconnected(usage), *_uncomputed(usage), *_disagreements(usage)])))


def _unconnected(usage: Usage) -> Iterator[Remark]:
    if MODEL_LOADER in usage.consulted:
        return  # which module it stands for is not known yet
    for member, parameters in usage.parameters.items():
        for rule in parameters.rules:
            for source in () if member.role == "host" and rule.scope == "guest" else rule.sources:
                if usage.consulted.keys().isdisjoint(rules.providers(source)):
                    advice = "list a component that runs it under input.isometric_model"
                    yield Remark("filter_methods", f"{rule.method} needs a model of {source}; {advice}")


def _uncomputed(usage: Usage) -> Iterator[Remark]:
    described = usage.consulted.get(rules.STATISTICS, {})
    for member, parameters in usage.parameters.items():
        if member in described and (parameters.select_col_indexes or parameters.select_names):
            for rule in parameters.rules:
                if rule.source == rules.STATISTICS and rule.metric not in described[member].computed:
                    problem = f"{rule.method} needs {rule.metric}, which {rules.STATISTICS} does not compute"
                    yield Remark(GROUPS[rule.method], f'{problem} for {member}; add "{rule.metric}" to its statistics')


def _disagreements(usage: Usage) -> Iterator[Remark]:
    passes = {member: _federated(parameters) for member, parameters in usage.parameters.items()}
    if not any(passes.values()):
        return
    guests = [member for member in passes if member.role == "guest"]
    hosts = sum(member.role == "host" for member in passes)
    if len(guests) != 1 or len(passes) != hosts + 1:
        yield Remark("filter_methods", "a federated filter needs one guest to run it, and only hosts beside it")
        return
    wanted = [rule.method for rule in passes[guests[0]]]
    for member, own in passes.items():
        if (theirs := [rule.method for rule in own]) != wanted:
            problem = f"the federated passes are {wanted} for {guests[0]} but {theirs} for {member}"
            yield Remark("filter_methods", f"{problem}; set the filters and select_federated under common only")
    for rule in passes[guests[0]]:
        if len(rule.host_thresholds) not in (0, 1, hosts):
            problem = f"lists {len(rule.host_thresholds)} thresholds, but the hosts that run it are {hosts}"
            yield Remark(f"{GROUPS[rule.method]}.host_thresholds", problem)


MODULE = Module(
    name="HeteroFeatureSelection",
    summary="Drops columns by a series of filters, most of which read other modules' models at isometric_model. "
    "Given its own model, it keeps the same columns again, whatever its parameters are.",
    parameters=SelectionParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.hetero_feature_selection.task:run"),
    inputs=("data",),
    takes_model=True,
    consults=(
        *(rules.STATISTICS, rules.BINNING, rules.PEARSON, rules.PSI),
        *(rules.TREES, rules.FAST_TREES, rules.HOMO_TREES),
    ),
    gives_model=True,
    keeps_columns=True,
    members_may_skip=True,
    review=_review,
    messages=(
        Message(
            "candidates",
            "host",
            "guest",
            "the positions of the columns that the host's earlier filters have left, without their names",
            lambda usage: _exchanges(usage) > 0,
            _exchanges,
        ),
        Message(
            "importances",
            "host",
            "guest",
            "how many of the trees' splits use each of those columns",
            lambda usage: _importances(usage) > 0,
            _importances,
        ),
        Message(
            "kept",
            "guest",
            "host",
            "which of the host's columns pass a filter, such as a threshold on their IV",
            lambda usage: _exchanges(usage) > 0,
            _exchanges,
        ),
    ),
)
