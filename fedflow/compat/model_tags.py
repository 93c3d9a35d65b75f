"""model/tag and model/model_tag.

FATE's tag is a label that many models may carry, so it is served by the tags of the jobs that trained them, and not
by model tags, which point at one version each.
"""

from dataclasses import replace

from flask import Response
from pydantic import Field

from fedflow.compat import envelope
from fedflow.compat.models import size_in_kb
from fedflow.compat.routes import Routes
from fedflow.services.arguments import Arguments, Label
from fedflow.services.running.jobs import MAX_TAGS
from fedflow.services.site import Site
from fedflow.services.trained import model_shares
from fedflow.spec.errors import Conflict, Invalid, NotFound
from fedflow.spec.findings import show
from fedflow.store import jobs, labels, tags, trained


class Named(Arguments):
    tag_name: Label


class NewTag(Named):
    tag_desc: str | None = None


class Change(Named):
    new_tag_name: Label | None = None
    new_tag_desc: str | None = None


class Query(Arguments):
    tag_name: str
    with_model: bool = False


class Limit(Arguments):
    limit: int = Field(10, ge=0)


class OfModel(Arguments):
    job_id: str


class Tagging(OfModel, Named):
    pass


def create(site: Site) -> Response:
    given = envelope.read(NewTag)
    with site.db.writing():
        _refuse_existing(site, given.tag_name)
        tags.declare(site.db, given.tag_name, given.tag_desc)
    return envelope.success(f"Created the tag {given.tag_name}.")


def update(site: Site) -> Response:
    given = envelope.read(Change)
    if given.new_tag_name is None and given.new_tag_desc is None:
        raise Invalid("Give new_tag_name, new_tag_desc or both.")
    name = given.new_tag_name or given.tag_name
    with site.db.writing():
        description = _description(site, given.tag_name)
        if name != given.tag_name:
            _refuse_existing(site, name)
            tags.retire(site.db, given.tag_name, name)
        tags.declare(site.db, name, description if given.new_tag_desc is None else given.new_tag_desc)
    return envelope.success(f"Updated the tag {name}.")


def destroy(site: Site) -> Response:
    name = envelope.read(Named).tag_name
    with site.db.writing():
        _description(site, name)
        tags.retire(site.db, name)
    return envelope.success(f"Deleted the tag {name}. Its models stay.")


def listing(site: Site) -> Response:
    first = list(tags.descriptions(site.db).items())[: envelope.read(Limit).limit]
    found = [
        {"name": name, "description": description, "model_count": trained.newest(site.db, 0, 0, name)[1]}
        for name, description in first
    ]
    return envelope.success(data={"tags": found})


def retrieve(site: Site) -> Response:
    given = envelope.read(Query)
    if not given.with_model:
        known, part = tags.descriptions(site.db), given.tag_name.casefold()
        if not (found := [{"name": name, "description": known[name]} for name in known if part in name.casefold()]):
            raise NotFound(f"No tag has {show(given.tag_name)} in its name.")
        return envelope.success(data={"tags": found})
    _description(site, given.tag_name)
    models = [
        {
            "model_id": job.plan.model_id,
            "model_version": job.id,
            "model_size": size_in_kb(site, job, member),
            "role": member.role,
            "party_id": str(member.party),
        }
        for _, job in sorted(jobs.load(site.db, trained.newest(site.db, 0, None, given.tag_name)[0]).items())
        for member in job.own_members
    ]
    return envelope.success(data={"models": models, "count": len(models)})


def tag_model(site: Site) -> Response:
    given = envelope.read(Tagging)
    with site.db.writing():
        job = model_shares.get(site, given.job_id).job
        old = labels.read(site.db, [job.id])[job.id]
        if len(carried := {*old.tags, given.tag_name}) > MAX_TAGS:
            raise Conflict(f"Job {job.id} has {MAX_TAGS} tags, which is the most. Remove one first.")
        tags.declare(site.db, given.tag_name, tags.descriptions(site.db).get(given.tag_name))
        labels.write(site.db, job, replace(old, tags=tuple(sorted(carried))))
    return envelope.success(f"The model of job {job.id} has the tag {given.tag_name}.")


def untag_model(site: Site) -> Response:
    given = envelope.read(Tagging)
    with site.db.writing():
        job = model_shares.get(site, given.job_id).job
        old = labels.read(site.db, [job.id])[job.id]
        if given.tag_name not in old.tags:
            raise NotFound(f"The model of job {job.id} does not have the tag {given.tag_name}.")
        labels.write(site.db, job, replace(old, tags=tuple(tag for tag in old.tags if tag != given.tag_name)))
    return envelope.success(f"The model of job {job.id} no longer has the tag {given.tag_name}.")


def tags_of_model(site: Site) -> Response:
    job, known = model_shares.get(site, envelope.read(OfModel).job_id).job, tags.descriptions(site.db)
    found = [{"name": name, "description": known.get(name)} for name in labels.read(site.db, [job.id])[job.id].tags]
    return envelope.success(data={"count": len(found), "tags": found})


def _description(site: Site, name: str) -> str | None:
    if name not in (known := tags.descriptions(site.db)):
        raise NotFound(f"There is no tag {show(name)} at this site.")
    return known[name]


def _refuse_existing(site: Site, name: str) -> None:
    if name in tags.descriptions(site.db):
        raise Conflict(f"The tag {name} exists already.")


ROUTES: Routes = {
    ("POST", "model/tag/create"): ("submitter", create),
    ("POST", "model/tag/update"): ("submitter", update),
    ("POST", "model/tag/destroy"): ("submitter", destroy),
    ("POST", "model/tag/list"): ("viewer", listing),
    ("POST", "model/tag/retrieve"): ("viewer", retrieve),
    ("POST", "model/model_tag/create"): ("submitter", tag_model),
    ("POST", "model/model_tag/remove"): ("submitter", untag_model),
    ("POST", "model/model_tag/retrieve"): ("viewer", tags_of_model),
}
