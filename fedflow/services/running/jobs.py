"""Check and submit jobs."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from pydantic import Field

from fedflow.federation import identity
from fedflow.scheduler import gates
from fedflow.scheduler.enrol import enrol
from fedflow.services.arguments import Arguments, Label
from fedflow.services.operation import module_checks
from fedflow.services.running import inheritance, references
from fedflow.services.site import Site
from fedflow.services.trained import model_loading, models
from fedflow.spec import planning, predicting
from fedflow.spec.errors import Conflict, Invalid, Remark
from fedflow.spec.job import HELD, Documents, Job, new_job
from fedflow.spec.job_parameters import Inheritance
from fedflow.spec.plan import MAX_PRIORITY, Json
from fedflow.store import audit, job_folders, jobs, labels

MAX_TAGS = 20


class Options(Arguments):
    """How one submission is queued and labelled. Unlike the conf, it says nothing of the work."""

    name: Label | None = Field(None, description="Unique at this site. It stands for the job's id.")
    tags: tuple[Label, ...] = Field((), max_length=MAX_TAGS)
    priority: int = Field(0, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="A point is worth 10 minutes of waiting.")
    held: bool = Field(False, description="The job waits until it is released.")
    after: str | None = Field(None, description="A job that must succeed first. If it does not, this one is canceled.")
    reuse: bool = Field(False, description="Take over earlier outputs that were made the same way at every party.")


@dataclass(frozen=True)
class Checked:
    documents: Documents
    notes: tuple[Remark, ...]
    inheritance: Inheritance | None


@dataclass(frozen=True)
class Submitted:
    job: Job
    notes: tuple[Remark, ...]
    repeated: bool  # the idempotency key was seen before, and this is that job


def check(site: Site, conf: object, dsl: object | None) -> Checked:
    """Validate a job without storing it. Raises Invalid with every fault."""
    checked = _plan(site, conf, dsl)
    inheritance.origins(site, checked.documents.plan, checked.inheritance)
    return checked


def _plan(site: Site, conf: object, dsl: object | None) -> Checked:
    wanted = planning.wanted_model(conf)
    model = models.find(site, *wanted, "conf.job_parameters.common.model_version") if wanted else None
    try:
        return plan_with(site, conf, dsl, model)
    except Invalid as error:
        raise module_checks.with_failures(site, error) from None


def plan_with(site: Site, conf: object, dsl: object | None, model: models.Model | None) -> Checked:
    cards = identity.pinned(site.db)
    planned = planning.plan_job(
        conf,
        dsl,
        modules=site.modules,
        local_party=site.settings.party_id,
        peers=cards.keys(),
        seed=secrets.randbits(32),
        trained=model.trained if model else None,
        deployed_dsl=model.dsl if model else None,
    )
    assert isinstance(conf, dict)  # or plan_job would have refused it
    conf, planned = model_loading.connect(site, conf, planned)
    conf = {key: value for key, value in conf.items() if key != "dsl"}
    seal_keys = {party: card.seal_key for party, card in cards.items() if party in planned.plan.parties}
    trained_run = jobs.get(site.db, planned.plan.trained_by).status.run if planned.plan.trained_by else None
    keyed = planned.plan.model_copy(update={"seal_keys": seal_keys, "trained_run": trained_run})
    documents = Documents(plan=keyed, dsl=planned.dsl, conf=conf, pipeline_dsl=_pipeline(site, planned))
    notes = (*planned.notes, *_scaled_down(site, planned), *module_checks.shadowed(site, planned.plan))
    return Checked(documents, notes, planned.inheritance)


def submit(
    site: Site, conf: object, dsl: object | None, idempotency_key: str | None = None, options: Options | None = None
) -> Submitted:
    """May be called inside a transaction, which then holds the job too."""
    options, checked = options or Options(), _plan(site, conf, dsl)
    request = [conf, dsl, chosen] if (chosen := options.model_dump(exclude_defaults=True)) else [conf, dsl]
    idempotency = None if idempotency_key is None else jobs.Idempotency(_digest(idempotency_key), _digest(request))
    mismatches = module_checks.other_versions(site, checked.documents.plan)
    with site.db.writing():
        if idempotency and (earlier := jobs.submitted_with(site.db, idempotency.key)):
            if earlier[1] != idempotency.request:
                raise Conflict(f"That idempotency key belongs to job {earlier[0]}, which has another conf or DSL.")
            return Submitted(jobs.get(site.db, earlier[0]), checked.notes, repeated=True)
        if mismatches:
            raise Invalid("The job's parties do not have the same modules.", mismatches)
        after = None if options.after is None else references.resolve(site, options.after)
        queueing = {"priority": options.priority, "reuse": options.reuse, "after": after}
        documents = checked.documents.model_copy(update={"plan": checked.documents.plan.model_copy(update=queueing)})
        now = time.time()
        job = new_job(jobs.new_id(site.db, now), documents.plan, site.settings.party_id, now, documents.plan.timeout)
        job = inheritance.with_origins(job, inheritance.origins(site, job.plan, checked.inheritance))
        job = gates.close(job, [HELD] if options.held else [], now)
        job = enrol(site.db, site.home, site.settings, job, documents, site.modules, idempotency)
        audit.record_job(site.db, job, now)
        if options.name or options.tags:
            labels.write(site.db, job, labels.Labels(options.name, options.tags))
    site.wake()
    job_folders.write_if_possible(site.db, site.home, job, documents)
    return Submitted(job, checked.notes, repeated=False)


def board_url(site: Site, job: Job) -> str:
    member = job.first_member
    query = urlencode({"job_id": job.id, "role": member.role, "party_id": member.party})
    return f"{site.settings.base_url}/index.html#/dashboard?{query}"


def _pipeline(site: Site, planned: planning.Planned) -> Json:
    if planned.plan.job_type == "predict":
        return planned.dsl
    try:
        return predicting.predict_dsl(planned.plan, site.modules, None)
    except Invalid:  # the job has nothing to predict with
        return {}


def _scaled_down(site: Site, planned: planning.Planned) -> Iterator[Remark]:
    if planned.plan.cores == 1:
        return
    slots = {"this site": site.settings.slots}
    for party, link in site.health().links.items():
        if party in planned.plan.parties and link.load:
            slots[f"party {party}"] = link.load.slots
    for owner, count in slots.items():
        if count < planned.plan.cores:
            yield Remark("conf.job_parameters.common.task_cores", f"scaled down to the {count} slots of {owner}")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
