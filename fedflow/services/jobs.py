"""Submit and stop jobs."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from fedflow.federation import identity
from fedflow.scheduler.enrol import enrol
from fedflow.services import models
from fedflow.services.site import Site
from fedflow.spec import planning
from fedflow.spec.causes import Cause
from fedflow.spec.errors import Conflict, Invalid, Remark
from fedflow.spec.job import Documents, Job, halt, new_job
from fedflow.spec.plan import Json
from fedflow.spec.states import State
from fedflow.store import job_folders, jobs


@dataclass(frozen=True)
class Checked:
    documents: Documents
    notes: tuple[Remark, ...]


@dataclass(frozen=True)
class Submitted:
    job: Job
    notes: tuple[Remark, ...]
    repeated: bool  # the idempotency key was seen before, and this is that job


def check(site: Site, conf: object, dsl: object | None) -> Checked:
    """Validate a job without storing it. Raises Invalid with every fault."""
    wanted = planning.wanted_model(conf)
    model = models.find(site, *wanted, "conf.job_parameters.common.model_version") if wanted else None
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
    conf = {key: value for key, value in conf.items() if key != "dsl"}
    seal_keys = {party: card.seal_key for party, card in cards.items() if party in planned.plan.parties}
    plan = planned.plan.model_copy(update={"seal_keys": seal_keys})
    documents = Documents(plan=plan, dsl=planned.dsl, conf=conf, pipeline_dsl=_pipeline(site, conf, planned))
    return Checked(documents, (*planned.notes, *_scaled_down(site, planned)))


def submit(site: Site, conf: object, dsl: object | None, idempotency_key: str | None = None) -> Submitted:
    checked = check(site, conf, dsl)
    idempotency = None if idempotency_key is None else jobs.Idempotency(_digest(idempotency_key), _digest([conf, dsl]))
    plan = checked.documents.plan
    with site.db.writing():
        if idempotency and (earlier := jobs.submitted_with(site.db, idempotency.key)):
            if earlier[1] != idempotency.request:
                raise Conflict(f"That idempotency key belongs to job {earlier[0]}, which has another conf or DSL.")
            return Submitted(jobs.get(site.db, earlier[0]), checked.notes, repeated=True)
        now = time.time()
        job = new_job(jobs.new_id(site.db, now), plan, site.settings.party_id, now, plan.timeout)
        job = enrol(site.db, job, checked.documents, site.modules, idempotency)
    site.wake()
    job_folders.write_if_possible(site.db, site.home, job, checked.documents)
    return Submitted(job, checked.notes, repeated=False)


def stop(site: Site, job_id: str, patience: float = 2.0) -> tuple[Job, bool]:
    """Gives the job, and whether this call stopped it. Waits a moment, so that the job usually shows its end."""
    with site.db.writing():
        job = jobs.get(site.db, job_id)
        stopping = job.status.outcome is None
        if stopping:
            cause = Cause("stopped", job.own_party)
            job = jobs.save(site.db, job, halt(job, State.CANCELED, cause), time.time())
    site.wake()
    give_up = time.monotonic() + patience
    while not job.shown_state.ended and time.monotonic() < give_up:
        time.sleep(0.02)
        job = jobs.get(site.db, job_id)
    return job, stopping


def describe_stop(job: Job, stopped: bool) -> str:
    """Takes what `stop` gave."""
    state = job.shown_state
    if stopped:
        return f"Job {job.id} is {state if state.ended else 'being stopped'}."
    if state.ended:
        return f"Job {job.id} had already ended, so its state stays {state}."
    return f"Job {job.id} was already ending, so nothing was changed."


def board_url(site: Site, job: Job) -> str:
    member = job.plan.initiator if job.coordinating else next(m for m in job.plan.members if job.hosts(m.party))
    query = urlencode({"job_id": job.id, "role": member.role, "party_id": member.party})
    return f"{site.settings.base_url}/index.html#/dashboard?{query}"


def _pipeline(site: Site, conf: Json, planned: planning.Planned) -> Json:
    if planned.plan.job_type == "predict":
        return planned.dsl
    try:
        return planning.predict_dsl(planning.Trained("", conf, planned.dsl, planned.plan), site.modules, None)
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
