"""Routes for trained models: their versions, archives, weights and tags."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field
from pydantic_core import to_json

from fedflow.api import model_views, presenting, views
from fedflow.api.routing import Download, Paging, RawBody, route
from fedflow.services.arguments import Arguments, Label, check
from fedflow.services.site import Site
from fedflow.services.trained import model_shares, model_transfer, models
from fedflow.spec import model_file
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.plan import Json
from fedflow.store import jobs, model_tags, trained


class DeployChoice(Arguments):
    components: list[str] | None = Field(None, description="Those of the training job to predict with.")
    dsl: Any = Field(None, description="The DSL to predict with, instead of `components`.")


class TagName(Arguments):
    name: Label


class TagTarget(Arguments):
    model_version: str = Field(description="A training job's id or name, a deployed version, or another tag.")


class ModelFilter(Paging):
    tag: Label | None = Field(None, description="A tag of the training job.")


class WeightsChoice(Arguments):
    component: str | None = Field(None, description="Needed if the job trained several horizontal models.")
    format: Literal["csv", "json", "npz"] = Field("csv", description="A model that is made of arrays needs npz.")


class Deployment(views.View):
    model_id: str
    model_version: str
    job_id: str = Field(description="The job that trained the model.")
    dsl: Json


class ModelTag(views.View):
    name: str
    model_version: str
    job_id: str = Field(description="The job that trained the model.")
    moved_at: datetime


@route("GET", "models", needs="viewer")
def list_models(site: Site, query: ModelFilter) -> views.Page[model_views.ModelSummary]:
    """List the trained models, newest first, whichever party initiated their jobs."""
    ids, total = trained.newest(site.db, query.offset, query.limit, query.tag)
    found = jobs.load(site.db, ids)
    return query.page([model_views.summary(site, found[job_id]) for job_id in ids if job_id in found], total)


@route("GET", "models/<version>", needs="viewer")
def get_model(site: Site, version: str) -> model_views.Model:
    """Describe a model, by its training job, a deployed version or a model tag."""
    return model_views.detail(site, model_shares.get(site, version))


@route("GET", "models/<version>/archive", media_types=("application/zip",), needs="submitter")
def export_model(site: Site, version: str) -> Download:
    """Download this site's share of a model, as an archive to import."""
    archive = model_transfer.export(site, version)
    return Download(archive.name, "application/zip", [archive.content])


@route("PUT", "model-archive", statuses=(201, 200), needs="admin")
def import_model(site: Site, body: RawBody) -> tuple[model_views.ImportedModel, int]:
    """Import this site's share of a model.

    The body is the archive itself. A share that the site has already gets 200. A refused one changes nothing.
    """
    job, new = model_transfer.store(site, *model_transfer.check(site, body))
    return model_views.ImportedModel(**dict(model_views.summary(site, job)), new=new), 201 if new else 200


@route(
    "GET",
    "models/<version>/weights",
    media_types=("text/csv", "application/json", "application/zip"),
    needs="submitter",
    shows="download",
)
def download_weights(site: Site, version: str, query: WeightsChoice) -> Download:
    """Download a horizontal model's weights, as one table or as arrays."""
    job = model_shares.get(site, version).job
    piece, grid = model_shares.weights(site, job, query.component)
    name = f"{job.id}_{piece.component}_weights.{query.format}"
    if piece.path.suffix == model_file.NPZ:
        if query.format != "npz":
            raise Invalid(f"The weights of {piece.component} are arrays. Save them as npz, such as weights.npz.")
        return Download(name, "application/zip", [model_file.only_arrays(piece.read())])
    if query.format == "npz":
        raise Invalid(f"The weights of {piece.component} are a table. Save them as csv or json.")
    if query.format == "csv":
        from fedflow.store import export  # it loads pyarrow, which an idle site does without

        return Download(name, "text/csv", [export.csv_of([grid.columns, *grid.rows])])
    rows = [dict(zip(grid.columns, row, strict=True)) for row in grid.rows]
    document = {"job_id": job.id, "component": piece.component, "module": piece.module, "weights": rows}
    return Download(name, "application/json", [to_json(document, indent=2)])


@route("POST", "models/<version>/deploy", statuses=(201,), needs="submitter")
def deploy_model(site: Site, version: str, body: DeployChoice) -> Deployment:
    """Make a model version to predict with, from the id of a training job."""
    if body.components is not None and body.dsl is not None:
        raise Invalid("Give `components` or `dsl`, not both.")
    deployment, model = models.deploy(site, None, version, body.components, body.dsl)
    return Deployment(
        model_id=model.trained.plan.model_id,
        model_version=deployment.version,
        job_id=deployment.job_id,
        dsl=deployment.dsl,
    )


@route("DELETE", "models/<version>", needs="submitter")
def undeploy_model(site: Site, version: str) -> model_views.Model:
    """Remove a deployed version. The reply describes the training job's model, which stays."""
    return model_views.detail(site, model_shares.get(site, models.undeploy(site, version).job_id))


@route("GET", "model-tags", needs="viewer")
def list_model_tags(site: Site, query: Paging) -> views.Page[ModelTag]:
    """List the model tags."""
    return query.page_of([_tag(tag) for tag in model_tags.listing(site.db)])


@route("PUT", "model-tags/<name>", needs="submitter")
def move_model_tag(site: Site, name: str, body: TagTarget) -> ModelTag:
    """Point a tag at a model. A predict job's `model_version` may name the tag."""
    return _tag(models.move_tag(site, check(TagName, {"name": name}, "name").name, body.model_version))


@route("DELETE", "model-tags/<name>", needs="submitter")
def remove_model_tag(site: Site, name: str) -> ModelTag:
    """Remove a tag. Its model stays."""
    with site.db.writing():
        if (tag := model_tags.find(site.db, check(TagName, {"name": name}, "name").name)) is None:
            raise NotFound(f"There is no model tag {name} at this site.")
        model_tags.remove(site.db, name)
    return _tag(tag)


def _tag(tag: model_tags.ModelTag) -> ModelTag:
    moved = presenting.moment(tag.moved)
    return ModelTag(name=tag.name, model_version=tag.version, job_id=tag.job_id, moved_at=moved)
