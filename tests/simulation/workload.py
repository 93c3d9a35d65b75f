"""Random jobs: a plan for the scheduler, and a script for each of its fake tasks."""

from dataclasses import dataclass, field, replace

from fedflow.spec.members import Member
from fedflow.spec.plan import Component, Condition, Metric, Part, Plan, Policy, Quorum, Source

SCORE = 0.5  # what every task reports


@dataclass
class Order:
    """One run of a submitted job, with the truth about it that no site is told."""

    plan: Plan
    scripts: dict  # by component and member; each line is a method of `Task` and its arguments
    sound: "Order | None" = None  # as it was before any flaw
    refused_by: int | None = None
    table_missing_at: int | None = None
    tables_due: dict = field(default_factory=dict)  # by party: when its late table is there
    held: bool = False
    excuses: set = field(default_factory=set)  # the codes that it may end with, other than success

    def change(self, **fields):
        self.plan = self.plan.model_copy(update=fields)

    def change_component(self, name, **fields):
        self.change(
            components=tuple(c.model_copy(update=fields) if c.name == name else c for c in self.plan.components)
        )

    def copy(self):
        scripts = {key: list(script) for key, script in self.scripts.items()}
        return replace(self, scripts=scripts, tables_due={}, held=False, excuses=set(self.excuses))


def random_order(rng, coordinator, parties, sizes=(1, 1, 1, 2, 2, 3, 4)):
    others = [party for party in parties if party != coordinator]
    others = rng.sample(others, min(len(others), rng.choice([0, 1, 1, 1, 2, 2, 4])))
    members = [Member("guest", coordinator), *(Member("host", party) for party in others)]
    if rng.random() < 0.2:
        members.append(Member("arbiter", rng.choice(parties)))
    components, scripts = [], {}
    for index in range(rng.choice(sizes)):
        sources = tuple(Source(component=c.name, output="data") for c in components if rng.random() < 0.6)
        when = None
        if components and rng.random() < 0.2:
            metric = Metric(component=rng.choice(components).name, name="auc")
            when = Condition(metric=metric, operator=">=", value=rng.choice([0, 1]))
        policy = Policy(retries=rng.choice([0, 1, 2]), retry_delay=rng.choice([0, 2, 8]))
        parts = _parts(rng, members)
        components.append(
            _component(f"c{index}", parts, {"data": sources} if sources else {}, when=when, policy=policy)
        )
        scripts |= _conversation(rng, components[-1])
    plan = Plan(
        initiator=members[0],
        members=tuple(members),
        components=tuple(components),
        cores=rng.choice([1, 1, 2, 4]),
        parallelism=rng.choice([None, 1, 2]),
        priority=rng.choice([0, 0, 0, -1, 1, 3]),
        reuse=rng.random() < 0.2,
    )
    return Order(plan, scripts)


def small_order(coordinator, other, **fields):
    members = (Member("guest", coordinator), Member("host", other))
    component = _component("c0", tuple(Part(member=member) for member in members), {})
    plan = Plan(initiator=members[0], members=members, components=(component,), **fields)
    return Order(plan, {("c0", member): [("work", 4)] for member in members})


def quorum_order(rng, coordinator, parties):
    """A component that can lose hosts, between two whose members work alone."""
    members = (Member("guest", coordinator), *(Member("host", party) for party in parties if party != coordinator))
    parts = tuple(Part(member=member) for member in members)
    quorum = Quorum(parties=rng.randint(2, len(members) - 1), patience=rng.choice([1, 5, 20]))
    after = [{"data": (Source(component=name, output="data"),)} for name in ("c0", "c1")]
    components = (
        _component("c0", parts, {}, independent=True),
        _component("c1", parts, after[0], quorum=quorum, policy=Policy(retries=rng.choice([0, 0, 1]))),
        _component("c2", parts, rng.choice(after), independent=True),
    )
    scripts = {(name, member): [("work", rng.choice([0, 3]))] for name in ("c0", "c2") for member in members}
    scripts |= {key: [("work", 6), *script] for key, script in _conversation(rng, components[1]).items()}
    return Order(Plan(initiator=members[0], members=members, components=components), scripts)


def change_runners(rng, order):
    """As a rerun with another `need_run` does."""
    name = rng.choice(order.plan.components).name
    order.change_component(name, parts=_parts(rng, order.plan.members), independent=False, quorum=None)
    order.scripts = {key: script for key, script in order.scripts.items() if key[0] != name}
    order.scripts |= _conversation(rng, order.plan.component(name))


def bypassed(plan):
    found = [component.name for component in plan.components if component.when and component.when.value > SCORE]
    return plan.downstream(found)


def _component(name, parts, inputs, **fields):
    return Component(name=name, module="Fake", module_version=1, inputs=inputs, parts=parts, **fields)


def _parts(rng, members):
    return tuple(Part(member=member, run=rng.random() < 0.9) for member in members)


def _conversation(rng, component):
    """Every script follows one order of all the messages, so that they cannot deadlock."""
    runners = component.runners
    scripts = {member: [("work", rng.choice([0, 0, 0, 1, 5]))] for member in runners}
    pairs = []
    for _ in range(rng.randint(1, len(runners) + 1) if len(runners) > 1 else 0):
        for script in scripts.values() if rng.random() < 0.5 else ():
            script += [("work", rng.choice([0, 0, 2])), ("checkpoint",)]
        sender, receiver = pair = rng.sample(runners, 2)
        scripts[sender].append(("send", receiver, pairs.count(pair)))
        scripts[receiver] += [("receive", sender, pairs.count(pair)), ("work", rng.choice([0, 0, 0, 4]))]
        pairs.append(pair)
    return {(component.name, member): script for member, script in scripts.items()}
