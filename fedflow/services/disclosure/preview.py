"""What will leave each party in a job, and what the receiver can learn, from the modules' declarations."""

from collections.abc import Iterator
from dataclasses import dataclass

from fedflow.services.site import Site
from fedflow.spec.flows import Flow, contributors, flows
from fedflow.spec.plan import Component, Plan


@dataclass(frozen=True)
class Entry:
    component: Component
    flow: Flow
    sealed: bool  # it passes through the coordinator, which cannot read it


@dataclass(frozen=True)
class Preview:
    messages: list[Entry]
    warnings: list[str]
    scheduler: list[str]  # what the sites tell each other, whatever the modules


def messages(site: Site, plan: Plan) -> Preview:
    entries, warnings = [], []
    for component in plan.components:
        module = site.modules.get(component.module)
        if module is None or module.version != component.module_version:
            wanted = f"{component.module} version {component.module_version}"
            warnings.append(f"{component.name}: this site has no {wanted}, so its messages are not listed.")
            continue
        sent = list(flows(component, module))
        entries += [Entry(component, flow, _is_relayed(site, plan, flow)) for flow in sent]
        if (sums := sorted({flow.message.kind for flow in sent if flow.message.summed})) and contributors(
            component
        ) < 3:
            warnings.append(
                f"{component.name}: with only two parties a sum hides nothing. "
                f"The receiver can work out the other party's own values from: {', '.join(sums)}."
            )
    return Preview(entries, warnings, list(_scheduler(plan, any(entry.sealed for entry in entries))))


def _is_relayed(site: Site, plan: Plan, flow: Flow) -> bool:
    return not site.settings.standalone and plan.initiator.party not in (flow.sender.party, flow.receiver.party)


def _scheduler(plan: Plan, relays: bool) -> Iterator[str]:
    if len(plan.parties) == 1:
        return
    coordinator = f"party {plan.initiator.party}"
    yield (
        f"Each other party gets from {coordinator}: the members, the DSL, the common parameters and its own, "
        "the job's seed, priority and time limit, and the state of the job and of each component."
    )
    yield (
        f"Each other party tells {coordinator}: whether it has slots, whether it waits for a table or an approval, "
        "whether its machine restarted, its tasks' states and timings, how many messages they sent and which they "
        "wait for, and the reason that its owner gives for a rejection."
    )
    yield "A failure reaches every party as a code and a place. Logs, tracebacks and metrics stay where they are."
    yield "Paired sites tell each other how many slots they have, how many are free, and whether the queue is open."
    if relays:
        yield f"Of each sealed message, {coordinator} sees the sender, receiver, kind, size and time."
