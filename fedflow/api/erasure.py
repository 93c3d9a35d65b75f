"""Routes that delete a table."""

from pydantic import Field

from fedflow.api.presenting import member_view
from fedflow.api.routing import route
from fedflow.api.views import Member, View
from fedflow.services.lifecycle import erasure, erasure_survey
from fedflow.services.site import Site
from fedflow.spec.module import TableName


class ErasedVersion(View):
    namespace: str
    name: str
    version: str
    rows: int
    job_id: str | None = Field(description="The job that saved it, if it was not uploaded.")


class ErasedJob(View):
    job_id: str
    initiator: Member
    stopped: bool = Field(description="It had not ended, so the deletion stops it.")


class ErasedGrant(View):
    grant_id: str
    party_id: int


class KeptModel(View):
    job_id: str
    components: list[str]
    deployments: list[str]
    model_tags: list[str]


class Erasure(View):
    versions: list[ErasedVersion] = Field(description="Of the table, and of the tables that were saved from it.")
    jobs: list[ErasedJob] = Field(description="Their outputs, checkpoints, results and logs go. Their records stay.")
    grants: list[ErasedGrant] = Field(description="They are revoked.")
    models: list[KeptModel] = Field(description="They were trained on the table, and stay.")
    bytes: int
    erased: bool = Field(description="Every file has gone. False while a task is being stopped or a backup runs.")


@route("GET", "tables/<namespace>/<name>/erasure", needs="admin")
def preview_erasure(site: Site, namespace: str, name: str) -> Erasure:
    """Show what deleting a table would erase."""
    return _erasure(erasure_survey.survey(site, TableName(namespace, name)), erased=False)


@route("DELETE", "tables/<namespace>/<name>", needs="admin")
def delete_table(site: Site, namespace: str, name: str) -> Erasure:
    """Erase every version of a table, and what was derived from it at this site.

    Open jobs that draw on it are stopped, and its grants are revoked. Models stay.
    """
    return _erasure(*erasure.delete(site, TableName(namespace, name)))


def _erasure(found: erasure_survey.Survey, erased: bool) -> Erasure:
    return Erasure(
        versions=[
            ErasedVersion(**v.table._asdict(), version=v.id, rows=v.rows, job_id=v.job_id) for v in found.versions
        ],
        jobs=[
            ErasedJob(job_id=j.id, initiator=member_view(j.plan.initiator), stopped=j.status.outcome is None)
            for j in found.jobs
        ],
        grants=[ErasedGrant(grant_id=grant.id, party_id=grant.party) for grant in found.grants],
        models=[
            KeptModel(job_id=m.job_id, components=m.components, deployments=m.deployments, model_tags=m.tags)
            for m in found.models
        ],
        bytes=found.size,
        erased=erased,
    )
