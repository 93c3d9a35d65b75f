"""The part of a predict DSL that leads to one model's scores, and the conf that feeds it new tables."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedflow.spec.conf import Roster, frame
from fedflow.spec.dsl import read_dsl
from fedflow.spec.errors import Invalid
from fedflow.spec.findings import Findings, unknown
from fedflow.spec.graph import feeders
from fedflow.spec.members import Member
from fedflow.spec.module import Module, TableName
from fedflow.spec.plan import Json, Plan
from fedflow.spec.wiring import Node


@dataclass(frozen=True)
class Scoring:
    nodes: tuple[Node, ...]  # each after those that it reads from; the last one writes the scores
    member: Member  # whose rows are scored
    alone: bool  # whether it can do without the other members

    @property
    def dsl(self) -> Json:
        return {"components": {node.name: node.body for node in self.nodes}}


def read_scoring(dsl: Json, trained: Plan, modules: Mapping[str, Module], component: str | None) -> Scoring:
    """`component` writes the scores. By default that is the one model which the job trained."""
    found = Findings()
    nodes = read_dsl(dsl, "dsl", modules, found, predicting=True, trained=trained)
    if found.faults:
        raise found.refuse("The predict DSL")
    needed = {_last(nodes, component)}
    for node in reversed(nodes):
        if node.name in needed:
            needed |= feeders(node) | ({node.when.metric.component} if node.when else set())
            needed |= {node.model.component} if node.model and not node.model.trained else set()
    kept = tuple(node for node in nodes if node.name in needed)
    used = [node.module for node in kept if node.module]
    required, initiator = {role for module in used for role in module.required_roles}, trained.initiator
    if required <= {initiator.role} and all(initiator.role in module.roles for module in used):
        return Scoring(kept, initiator, alone=True)
    return Scoring(kept, next((member for member in trained.members if member.role == "guest"), initiator), alone=False)


def scoring_conf(
    scoring: Scoring, trained: Plan, version: str, own: TableName, others: Mapping[int, TableName]
) -> Json:
    """No table is ever taken from the training job."""
    readers = [(node.name, node.module) for node in scoring.nodes if node.module and node.module.reads_table]
    if len(readers) != 1:
        raise Invalid(
            f"This model reads {len(readers)} tables at each party, not one. Submit a predict conf that names them."
        )
    ((reader, module),) = readers
    members = (scoring.member,) if scoring.alone and not others else trained.members
    able = [member for member in members if member.role in module.roles]
    before = trained.component(reader)
    reading = [member for member in able if member != scoring.member and (not before or member in before.runners)]
    _check_parties(reading, others)

    given = {member: others[member.party] for member in reading} | {scoring.member: own}
    blocks: dict[str, Json] = {}
    for member, index in Roster.of(members).indexes.items():
        if member in able:
            parameters = {"table": given[member]._asdict()} if member in given else {"need_run": False}
            blocks.setdefault(member.role, {})[str(index)] = {reader: parameters}
    return {
        **frame(trained.initiator, members),
        "job_parameters": {"common": {"job_type": "predict", "model_version": version, "task_cores": trained.cores}},
        "component_parameters": {"role": blocks},
    }


def _check_parties(reading: list[Member], others: Mapping[int, TableName]) -> None:
    if strangers := sorted(others.keys() - {member.party for member in reading}):
        known = ", ".join(map(str, reading)) or "none"
        raise Invalid(f"This model takes no further table from party {strangers[0]}. Its other members: {known}.")
    if forgotten := [member for member in reading if member.party not in others]:
        raise Invalid(
            f"No table is given for {' and '.join(map(str, forgotten))}. "
            f"Name each other party's new table by its id: for `fedflow predict`, {forgotten[0].party}=NAMESPACE.NAME."
        )


def _last(nodes: list[Node], wanted: str | None) -> str:
    scored: dict[str, Node] = {}  # the models, and whatever carries on from their scores
    for node in nodes:
        module = node.module
        carries_on = module and module.when_predicting == "run" and feeders(node) & scored.keys()
        if node.data_outputs and module and (module.scores or carries_on):
            scored[node.name] = node
    if not scored:
        raise Invalid("This job has no component that scores rows and lists a data output, so it cannot predict.")
    if wanted is not None:
        if wanted not in scored:
            raise Invalid(f"`component` must write scores: {unknown('component', wanted, scored)}")
        return wanted
    read = {name for node in scored.values() for name in feeders(node)}
    ends = [node for node in scored.values() if node.name not in read]
    # A component that applied another's model to held-out rows would only repeat that one's scores.
    ends = [node for node in ends if node.model is None or node.model.component == node.name] or ends
    if len(ends) > 1:
        raise Invalid(f"Several components write scores: {', '.join(n.name for n in ends)}. Choose with `component`.")
    return ends[0].name
