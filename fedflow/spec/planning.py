"""Turns a submitted conf and DSL into a plan, or into the list of everything that is wrong with them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pydantic_core import to_json

from fedflow.spec import limits
from fedflow.spec.conditions import why_unreadable
from fedflow.spec.conf import KEYS, Block, Roster, check_version, read_initiator, read_roster
from fedflow.spec.dsl import read_dsl
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.findings import Findings, show
from fedflow.spec.job_parameters import Inheritance, JobParameters, read_job_parameters
from fedflow.spec.module import Module
from fedflow.spec.on_success import read_on_success
from fedflow.spec.parts import blocks_by_component, read_parts
from fedflow.spec.plan import Json, Plan
from fedflow.spec.policies import read_policy
from fedflow.spec.predicting import Trained, inherited_parameters, predict_dsl
from fedflow.spec.upstream import Upstream
from fedflow.spec.variants import with_variants
from fedflow.spec.wiring import Node


@dataclass(frozen=True)
class Planned:
    plan: Plan
    dsl: Json  # the one that will run
    notes: tuple[Remark, ...]
    inheritance: Inheritance | None  # for the caller to check against that job


def plan_job(
    conf: object,
    dsl: object | None,
    *,
    modules: Mapping[str, Module],
    local_party: int | None,
    peers: Collection[int],
    seed: int,
    trained: Trained | None = None,
    deployed_dsl: Json | None = None,
) -> Planned:
    """`local_party` is None in standalone mode. Raises Invalid with every fault."""
    found = Findings()
    document = found.block(found.storable(conf, "conf"), "conf")
    if not check_version(document, found):
        raise found.refuse("The job")
    found.block(document, "conf", KEYS)
    roster = read_roster(document, found, local_party, peers)
    initiator = read_initiator(document, roster, found, local_party)
    job = read_job_parameters(document, roster, initiator, found)
    predicting = job.job_type == "predict"
    trained = _usable(trained, job, roster, found) if predicting else None

    graph, root = _choose_dsl(document, dsl, found)
    if graph is None and trained:
        graph = deployed_dsl or _derive_dsl(trained, modules, found)
    elif graph is None and not predicting:
        found.fault("dsl.components", 'the job has no DSL; give one, or put it in the conf under "dsl"')
    graph = with_variants(graph, document, modules, found)
    trained_plan = trained.plan if trained else None
    nodes = [] if graph is None else read_dsl(graph, root, modules, found, predicting=predicting, trained=trained_plan)

    blocks = blocks_by_component(document, [node.name for node in nodes], roster, found)
    _refuse_excess(roster, blocks, trained_plan, found)
    readable, upstream = [], Upstream(nodes)
    for node in nodes:
        if module := node.module:
            given = bool(blocks[node.name])
            inherited = inherited_parameters(trained_plan, node.name, module, configured=given) if trained_plan else {}
            if inherited and module.reads_table:
                found.note(node.path, "it is given no table, so it reads the held-out table of the training job")
            parts, agreed = read_parts(node, module, blocks[node.name], inherited, roster, upstream, found)
            readable.append((node, parts, read_policy(node.body, node.path, job.policy, found), agreed))
    if found.faults or initiator is None or not isinstance(graph, dict):
        raise found.refuse("The job")

    plan = Plan(
        initiator=initiator,
        members=tuple(roster.indexes),
        components=tuple(n.component(parts, policy, p.quorum() if p else None) for n, parts, policy, p in readable),
        job_type=job.job_type,
        trained_by=trained.job_id if trained else None,
        timeout=job.timeout,
        cores=job.cores,
        parallelism=job.parallelism,
        seed=seed,
        waits_for_tables=job.waits_for_tables,
    )
    _check_across_sites(plan, nodes, local_party, found)
    on_success = read_on_success(job.on_success, job.paths["on_success"], plan, modules, local_party, found)
    if found.faults:
        raise found.refuse("The job")
    return Planned(plan.model_copy(update={"on_success": on_success}), graph, tuple(found.notes), job.inheritance)


def wanted_model(conf: object) -> tuple[str | None, str] | None:
    """The model_id and model_version, if this is a predict job that names a version."""
    ignored = Findings()
    document = ignored.block(ignored.storable(conf, "conf"), "conf")
    roster = read_roster(document, ignored, None, ())
    job = read_job_parameters(document, roster, read_initiator(document, roster, ignored, None), ignored)
    return (job.model_id, job.model_version) if job.job_type == "predict" and job.model_version else None


def _refuse_excess(roster: Roster, blocks: Mapping[str, list[Block]], trained: Plan | None, found: Findings) -> None:
    """Before each member gets its own copy of the parameters, which can make a huge plan of a small conf."""
    members = len(roster.indexes)
    if excess := limits.shape_excess(len(blocks), len({member.party for member in roster.indexes}), members):
        found.fault("conf.role", excess)
        raise found.refuse("The job")
    copies = [(to_json(block.values), len(block.members)) for group in blocks.values() for block in group]
    inherited = (c for c in trained.components if c.name in blocks) if trained else ()
    copies += [(to_json(part.parameters), 1) for component in inherited for part in component.parts]
    copies.append((b"null,", len(blocks) * members + 1))  # at most this stands around each in a plan
    size = sum(len(text) * count for text, count in copies)
    if excess := limits.parameter_excess(size, sum(limits.count_values(text) * count for text, count in copies)):
        found.fault("conf.component_parameters", excess)
        raise found.refuse("The job")


def _check_across_sites(plan: Plan, nodes: list[Node], local_party: int | None, found: Findings) -> None:
    for node, component in zip(nodes, plan.components, strict=True):
        if node.when and (problem := why_unreadable(node.when.metric, plan, local_party)):
            found.fault(f"{node.path}.when", problem)
        if component.policy.retry_on_log and any(local_party not in (None, m.party) for m in component.runners):
            found.note(f"{node.path}.retry_on_log", "another site watches its log only if it sets peer_log_patterns")


def _choose_dsl(conf: Json, dsl: object, found: Findings) -> tuple[object, str]:
    """The DSL that the user gave, and its path. FATE's client sends an empty one when it has none."""
    embedded = conf.get("dsl")
    if dsl in (None, {}):
        return (None, "dsl") if embedded in (None, {}) else (embedded, "conf.dsl")
    given = found.storable(dsl, "dsl")
    if embedded and embedded != given:
        found.note("conf.dsl", "is not used, because another DSL came with the job")
    return given, "dsl"


def _derive_dsl(trained: Trained, modules: Mapping[str, Module], found: Findings) -> Json | None:
    try:
        return predict_dsl(trained.plan, modules, None)
    except Invalid as error:
        for fault in error.faults:
            found.fault(fault.path, fault.message)
        return None


def _usable(trained: Trained | None, job: JobParameters, roster: Roster, found: Findings) -> Trained | None:
    path, advice = (
        job.paths["model_version"],
        "use the id of a training job that succeeded, a deployed version or a model tag",
    )
    if trained is None:
        problem = f"this site has no model {show(job.model_version)}" if job.model_version else "is missing"
        found.fault(path, f"{problem}; {advice}")
        return None
    plan = trained.plan
    if plan.job_type != "train":
        found.fault(path, f"job {trained.job_id} is a predict job; {advice}")
        return None
    if job.model_id not in (None, plan.model_id):
        found.fault(job.paths["model_id"], f"that version belongs to {plan.model_id}, not {show(job.model_id)}")
    is_alone = tuple(roster.indexes) == (plan.initiator,)  # a horizontal model scores with no partner
    if roster.whole and not is_alone and roster.indexes != Roster.of(plan.members).indexes:
        members = ", ".join(map(str, plan.members))
        found.fault("conf.role", f"must list the members that trained the model, in their order: {members}")
    if any(part.parameters is None for component in plan.components for part in component.parts):
        party = plan.initiator.party
        found.fault(path, f"party {party} coordinated the training and holds its parameters; submit the job there")
        return None
    return trained
