"""model/deploy, query, export and import, and a model's predict DSL and conf."""

import json
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from flask import Response, request
from pydantic import Field, field_validator

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services import arguments
from fedflow.services.arguments import Arguments
from fedflow.services.site import Site
from fedflow.services.trained import model_archive, model_shares, model_transfer, models
from fedflow.spec import predicting
from fedflow.spec.conf import frame
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.findings import unknown
from fedflow.spec.ids import JOB_ID
from fedflow.spec.job import Job
from fedflow.spec.members import Member, Role, by_role
from fedflow.spec.plan import Json, Plan
from fedflow.store import jobs, labels

_FORM_BYTES = 2**16  # what may stand around an archive in a form


class Version(Arguments):
    model_id: str | None = None
    model_version: str

    @field_validator("model_version")
    @classmethod
    def _is_whole(cls, version: str) -> str:
        """The native routes take part of a job's id, which FATE's scripts do not expect."""
        if version.isdigit() and not re.fullmatch(JOB_ID, version):
            raise ValueError("give the whole version, as the reply to the submit or the deploy has it")
        return version


class Deploy(Version):
    cpn_list: list[str] | None = None
    predict_dsl: Any = None
    dsl: Any = None  # the command line's name for it
    components_checkpoint: Any = None

    @field_validator("components_checkpoint")
    @classmethod
    def _is_empty(cls, value: object) -> None:
        if value:
            raise ValueError("a checkpoint cannot be deployed; leave this empty to deploy the final model")


class Document(Version):
    filename: str | None = Field(None, pattern=r"^[\w.-]{1,200}$")
    output_path: str | None = None  # where the client saves it


class OfMember(Version):
    role: Role | None = None
    party_id: int | None = None
    local: Any = None  # the client repeats the two above in it

    def members(self, site: Site, plan: Plan) -> list[Member]:
        """Those of this site that fit."""
        local = [member for member in plan.members if site.settings.party_id in (None, member.party)]
        if fitting := [m for m in local if self.role in (None, m.role) and self.party_id in (None, m.party)]:
            return fitting
        raise NotFound(f"Of that model, this site holds only the share of {', '.join(map(str, local))}.")


class Query(OfMember):
    query_filters: list[str] | None = None


class Export(OfMember):
    output_path: str | None = None
    conf_path: str | None = None  # the client's own file, as below


class Import(OfMember):
    file: str | None = None
    conf_path: str | None = None
    force_update: bool = False


def deploy(site: Site) -> Response:
    given = envelope.read(Deploy)
    if len([choice for choice in (given.cpn_list, given.predict_dsl, given.dsl) if choice]) > 1:
        raise Invalid("Give cpn_list or predict_dsl, not both.")
    dsl = given.predict_dsl or given.dsl or None
    dsl = arguments.parse_json(dsl) if isinstance(dsl, str) else dsl
    try:
        deployment, model = models.deploy(site, given.model_id, given.model_version, given.cpn_list or None, dsl)
    except (Invalid, NotFound) as error:  # a pipeline script shows `data` as the cause
        reply = envelope.refusal(error)
        reply.set_data(json.dumps({**json.loads(reply.data), "data": str(error)}))
        return reply
    plan = model.trained.plan
    data: Json = {"model_id": plan.model_id, "model_version": deployment.version, "detail": {}}
    for role, party in plan.members:
        data.setdefault(role, {})[str(party)] = 0
        data["detail"].setdefault(role, {})[str(party)] = {"retcode": 0, "retmsg": "success"}
    return envelope.success(data=data)


def query(site: Site) -> Response:
    given = envelope.read(Query)
    held = model_shares.get(site, given.model_version, given.model_id)
    job, plan, deployment = held.job, held.job.plan, held.deployment
    documents = jobs.documents(site.db, job.id)
    created = deployment.created if deployment else job.status.ended or job.created
    shared = {
        "create_date": f"{datetime.fromtimestamp(created, UTC):%Y-%m-%d %H:%M:%S}",
        "create_time": round(created * 1000),
        "description": labels.read(site.db, [job.id])[job.id].note or None,
        "job_id": job.id,
        "model_id": plan.model_id,
        "model_version": held.version,
        "loaded_times": 0,  # into FATE-Serving
        "parent": deployment is None,
        "parent_info": {"parent_model_id": plan.model_id, "parent_model_version": job.id} if deployment else {},
        "roles": by_role(plan.members),
        "initiator_role": plan.initiator.role,
        "initiator_party_id": str(plan.initiator.party),
        "train_dsl": documents.dsl,
        "train_runtime_conf": documents.conf,
        "inference_dsl": deployment.dsl if deployment else documents.pipeline_dsl,
    }
    rows = [
        {**shared, "role": member.role, "party_id": str(member.party), "size": size_in_kb(site, job, member)}
        for member in given.members(site, plan)
    ]
    wanted = given.query_filters or list(rows[0])
    if strangers := [name for name in wanted if name not in rows[0]]:
        raise Invalid(f"query_filters: {unknown('field', strangers[0], list(rows[0]))}")
    return envelope.success(data=[{f"f_{name}": row[name] for name in wanted if row[name] is not None} for row in rows])


def predict_dsl(site: Site, held: model_shares.Held) -> Json:
    """Without a Reader that the deploy did not list, because a pipeline script puts its own in that place."""
    dsl, implied = _whole_dsl(site, held), held.deployment.implied if held.deployment else ()
    return {**dsl, "components": {name: body for name, body in dsl["components"].items() if name not in implied}}


def _whole_dsl(site: Site, held: model_shares.Held) -> Json:
    return held.deployment.dsl if held.deployment else predicting.predict_dsl(held.job.plan, site.modules, None)


def predict_conf(site: Site, held: model_shares.Held) -> Json:
    """A template, in which each member's tables are left to be filled in."""
    plan, own = held.job.plan, dict[str, Any]()
    modules = {name: site.modules.get(body["module"]) for name, body in _whole_dsl(site, held)["components"].items()}
    readers = {n: m for n, m in modules.items() if m and m.reads_table}
    for number, (name, module) in enumerate(readers.items()):
        table = {"name": f"name_to_be_filled_{number}", "namespace": f"namespace_to_be_filled_{number}"}
        for role, parties in by_role(plan.members).items():
            for index in range(len(parties)) if role in module.roles else ():
                own.setdefault(role, {}).setdefault(str(index), {})[name] = {"table": table}
    return {
        **frame(plan.initiator, plan.members),
        "job_parameters": {"common": {"job_type": "predict", "model_id": plan.model_id, "model_version": held.version}},
        "component_parameters": {"role": own},
    }


def document(make: Callable[[Site, model_shares.Held], Json], site: Site) -> Response:
    given = envelope.read(Document)
    if given.filename:
        envelope.expect_file()
    made = make(site, model_shares.get(site, given.model_version, given.model_id))
    return envelope.document(made, given.filename)


def export(site: Site) -> Response:
    envelope.expect_file()
    given = envelope.read(Export)
    job = model_shares.get(site, given.model_version, given.model_id).job
    given.members(site, job.plan)
    archive = model_transfer.export(site, job.id)
    return envelope.file(archive.name, "application/zip", archive.content)


def import_model(site: Site) -> Response:
    model_archive.refuse_oversize((request.content_length or 0) - _FORM_BYTES)
    request.max_content_length = model_archive.MAX_BYTES + _FORM_BYTES
    if request.mimetype != "multipart/form-data" or (file := request.files.get("file")) is None:
        raise Invalid("Send the archive as the part `file` of a multipart form.")
    given = arguments.check(Import, arguments.once_each(request.form.items(multi=True)), "key")
    share, files = model_transfer.check(site, arguments.chunks(file.stream, None))
    plan = share.training.documents.plan
    versions = [share.training.job_id, *(deployment.version for deployment in share.deployments)]
    if given.model_id not in (None, plan.model_id) or given.model_version not in versions:
        raise Invalid(f"The archive holds another model: {plan.model_id}, as version {', '.join(versions)}.")
    given.members(site, plan)
    job, new = model_transfer.store(site, share, files)  # which replaces nothing, whatever force_update says
    return envelope.success("success" if new else "This site had that model already.", jobId=job.id)


def size_in_kb(site: Site, job: Job, member: Member) -> int:
    return math.ceil(sum(piece.size for piece in model_shares.pieces(site, job) if piece.member == member) / 1024)


ROUTES: Routes = {
    ("POST", "model/deploy"): ("submitter", deploy),
    ("POST", "model/query"): ("viewer", query),
    ("POST", "model/get/predict/dsl"): ("viewer", partial(document, predict_dsl)),
    ("POST", "model/get/predict/conf"): ("viewer", partial(document, predict_conf)),
    ("GET", "model/export"): ("submitter", export),
    ("POST", "model/import"): ("admin", import_model),
}
