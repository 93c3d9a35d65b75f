"""A trained model as the API shows it."""

from datetime import datetime

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.services.site import Site
from fedflow.services.trained import model_shares
from fedflow.spec.job import Job
from fedflow.store import deployments, labels, lineage, model_tags


class ModelSummary(views.View):
    job_id: str = Field(description="The job that trained the model. It is also the model's first version.")
    model_id: str
    name: str | None = Field(description="The job's.")
    trained_at: datetime
    initiator: views.Member
    members: list[views.Member]
    modules: list[str] = Field(description="Those that saved a model.")
    deployments: list[str] = Field(description="The versions that were deployed from it at this site.")
    model_tags: list[str]
    job_tags: list[str]
    horizontal: list[str] = Field(description="The components whose weights can be downloaded here.")


class ImportedModel(ModelSummary):
    new: bool = Field(description="False if the site had all of it already.")


class ModelComponent(views.Member):
    component: str
    module: str
    bytes: int


class ModelTable(views.View):
    namespace: str
    name: str
    columns: list[str]


class ModelScore(views.Member):
    component: str
    subject: str
    split: str
    name: str
    value: float


class Model(ModelSummary):
    model_version: str = Field(description="The version that was asked for, or that the tag stands for.")
    components: list[ModelComponent] = Field(description="The models that this site holds.")
    tables: list[ModelTable] = Field(description="This site's tables that went into it.")
    scores: list[ModelScore] = Field(description="Of this site's members.")


def summary(site: Site, job: Job) -> ModelSummary:
    plan, labelled = job.plan, labels.read(site.db, [job.id]).get(job.id, labels.Labels())
    whole = (p.component for p in model_shares.pieces(site, job) if model_shares.is_whole(site, p.module))
    return ModelSummary(
        job_id=job.id,
        model_id=plan.model_id,
        name=labelled.name,
        trained_at=presenting.moment(job.status.ended or job.created),
        initiator=presenting.member_view(plan.initiator),
        members=list(map(presenting.member_view, plan.members)),
        modules=list(dict.fromkeys(c.module for c in plan.components if c.model_output and c.runners)),
        deployments=deployments.of_job(site.db, job.id),
        model_tags=[tag.name for tag in model_tags.of_job(site.db, job.id)],
        job_tags=list(labelled.tags),
        horizontal=list(dict.fromkeys(whole)),
    )


def detail(site: Site, held: model_shares.Held) -> Model:
    job = held.job
    return Model(
        **dict(summary(site, job)),
        model_version=held.version,
        components=[
            ModelComponent(
                role=p.member.role, party_id=p.member.party, component=p.component, module=p.module, bytes=p.size
            )
            for p in model_shares.pieces(site, job)
        ],
        tables=[
            ModelTable(namespace=table.namespace, name=table.name, columns=sorted(columns))
            for table, columns in sorted(lineage.of_job(site.db, job.id).items())
        ],
        scores=[
            ModelScore(role=a.member.role, party_id=a.member.party, component=a.component, **vars(score))
            for a in model_shares.last_attempts(job)
            if job.hosts(a.member.party)
            for score in a.scores
        ],
    )
