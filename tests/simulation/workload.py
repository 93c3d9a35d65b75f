"""Random jobs: a plan for the scheduler, and a script for each of its fake tasks."""

from dataclasses import dataclass, field

from fedflow.spec.members import Member
from fedflow.spec.plan import DEFAULT_TIMEOUT, Component, Part, Plan, Source


@dataclass
class Order:
    """A submitted job, with the truth about it that no site is told."""

    plan: Plan
    scripts: dict  # by component and member: ("work", seconds), ("send", to, n), ("receive", from, n), ("exit", code)
    refused_by: int | None = None
    table_missing_at: int | None = None
    excuses: set = field(default_factory=set)  # the codes that it may end with, other than success
    doomed: bool = False  # it must not succeed


def random_order(rng, coordinator, parties):
    others = [party for party in parties if party != coordinator]
    others = rng.sample(others, min(len(others), rng.choice([0, 1, 1, 1, 2, 2, 4])))
    members = [Member("guest", coordinator), *(Member("host", party) for party in others)]
    if rng.random() < 0.2:
        members.append(Member("arbiter", rng.choice(parties)))
    components, scripts = [], {}
    for index in range(rng.choice([1, 1, 2, 2, 3, 4])):
        name = f"c{index}"
        sources = tuple(Source(component=c.name, output="data") for c in components if rng.random() < 0.5)
        parts = tuple(Part(member=member, run=rng.random() < 0.9) for member in members)
        component = Component(name=name, module="Fake", module_version=1, inputs={"data": sources}, parts=parts)
        components.append(component)
        scripts |= {(name, member): script for member, script in _conversation(rng, component.runners).items()}
    plan = Plan(
        initiator=members[0],
        members=tuple(members),
        components=tuple(components),
        timeout=DEFAULT_TIMEOUT,
        cores=rng.choice([1, 1, 2, 4]),
        parallelism=rng.choice([None, 1, 2]),
    )
    return Order(plan, scripts)


def _conversation(rng, runners):
    """Every script follows one order of all the messages, so that they cannot deadlock."""
    scripts = {member: [("work", rng.choice([0, 0, 0, 1, 5]))] for member in runners}
    pairs = []
    for _ in range(rng.randint(1, len(runners) + 1) if len(runners) > 1 else 0):
        sender, receiver = pair = rng.sample(runners, 2)
        scripts[sender].append(("send", receiver, pairs.count(pair)))
        scripts[receiver] += [("receive", sender, pairs.count(pair)), ("work", rng.choice([0, 0, 0, 4]))]
        pairs.append(pair)
    return scripts
