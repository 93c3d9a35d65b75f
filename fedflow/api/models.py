"""Routes for trained models: deployments and model tags."""

from typing import Any

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services import models
from fedflow.services.arguments import Arguments, Label, check
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, NotFound
from fedflow.store import model_tags


class DeployChoice(Arguments):
    components: list[str] | None = Field(None, description="Those of the training job to predict with.")
    dsl: Any = Field(None, description="The DSL to predict with, instead of `components`.")


class TagName(Arguments):
    name: Label


class TagTarget(Arguments):
    model_version: str = Field(description="A training job's id or name, a deployed version, or another tag.")


@route("POST", "models/<version>/deploy", statuses=(201,), needs="submitter")
def deploy_model(site: Site, version: str, body: DeployChoice) -> views.Deployment:
    """Make a model version to predict with, from the id of a training job."""
    if body.components is not None and body.dsl is not None:
        raise Invalid("Give `components` or `dsl`, not both.")
    deployment, model = models.deploy(site, None, version, body.components, body.dsl)
    return views.Deployment(
        model_id=model.trained.plan.model_id,
        model_version=deployment.version,
        job_id=deployment.job_id,
        dsl=deployment.dsl,
    )


@route("GET", "model-tags", needs="viewer")
def list_model_tags(site: Site, query: Paging) -> views.Page[views.ModelTag]:
    """List the model tags."""
    return query.page_of([_tag(tag) for tag in model_tags.listing(site.db)])


@route("PUT", "model-tags/<name>", needs="submitter")
def move_model_tag(site: Site, name: str, body: TagTarget) -> views.ModelTag:
    """Point a tag at a model. A predict job's `model_version` may name the tag."""
    return _tag(models.move_tag(site, check(TagName, {"name": name}, "name").name, body.model_version))


@route("DELETE", "model-tags/<name>", needs="submitter")
def remove_model_tag(site: Site, name: str) -> views.ModelTag:
    """Remove a tag. Its model stays."""
    with site.db.writing():
        if (tag := model_tags.find(site.db, check(TagName, {"name": name}, "name").name)) is None:
            raise NotFound(f"There is no model tag {name} at this site.")
        model_tags.remove(site.db, name)
    return _tag(tag)


def _tag(tag: model_tags.ModelTag) -> views.ModelTag:
    moved = presenting.moment(tag.moved)
    return views.ModelTag(name=tag.name, model_version=tag.version, job_id=tag.job_id, moved_at=moved)
