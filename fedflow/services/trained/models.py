"""Find and deploy trained models.

Each party's share of a model stays with the job that trained it. A deployment only names that job and a DSL, so
it is kept at the coordinator alone, and needs no peer to be up.
"""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from fedflow.services.running import references
from fedflow.services.site import Site
from fedflow.services.trained import model_shares
from fedflow.spec import predicting
from fedflow.spec.errors import Invalid, NotFound, Remark
from fedflow.spec.ids import JOB_ID
from fedflow.spec.plan import Json
from fedflow.store import deployments, jobs, model_tags


@dataclass(frozen=True)
class Model:
    version: str  # never a tag
    trained: predicting.Trained
    dsl: Json | None  # None: the version is the training job's own


def find(site: Site, model_id: str | None, version: str, path: str = "model_version") -> Model | None:
    """The model of a deployment's version, of a training job's id, or of a model tag."""
    version, deployment = references.model_version(site, version)
    if not (version.isascii() and version.isdigit()):
        return None
    job_id = deployment.job_id if deployment else version
    job = jobs.find(site.db, job_id)
    if job is None:
        return None
    problem = model_shares.why_unusable(model_shares.Held(job, deployment), model_id)
    if not job.coordinating:
        problem = f"party {job.coordinator} initiated job {job.id}, and only it can use that model"
    if problem:
        raise Invalid("That model cannot be used.", [Remark(path, problem)])
    return Model(version, predicting.Trained(job.id, job.plan), deployment.dsl if deployment else None)


def find_by_reference(site: Site, reference: str, path: str = "model_version") -> Model | None:
    """Like `find`, but also by anything else that stands for the training job, such as its name."""
    with suppress(NotFound):
        return find(site, None, reference, path) or find(site, None, references.resolve(site, reference), path)
    return None


def deploy(
    site: Site, model_id: str | None, version: str, components: Sequence[str] | None = None, dsl: object | None = None
) -> tuple[deployments.Deployment, Model]:
    """Make a new version that predicts with the given DSL, or with these components of the training job."""
    with site.db.writing():  # so that no removal or rerun comes between
        model = find(site, model_id, version)
        if model is None:
            raise NotFound(f"There is no model with the version {version!r}. Use the id of the job that trained it.")
        if dsl is None:
            dsl = predicting.predict_dsl(model.trained.plan, site.modules, components)
        predicting.check_predict_dsl(dsl, model.trained.plan, site.modules)
        assert isinstance(dsl, dict)  # or the check would have refused it
        now = time.time()
        implied = tuple(name for name in dsl["components"] if components is not None and name not in components)
        deployment = deployments.Deployment(jobs.new_id(site.db, now), model.trained.job_id, dsl, now, implied)
        deployments.add(site.db, deployment)
    return deployment, model


def undeploy(site: Site, version: str) -> deployments.Deployment:
    """The training job keeps its model. A predict job that has been submitted has its own copy of the DSL."""
    with site.db.writing():
        deployment = deployments.find(site.db, version) if re.fullmatch(JOB_ID, version) else None
        if deployment is None:
            raise NotFound(f"There is no deployed version {version!r}. `fedflow model show JOB` lists a job's.")
        if tags := [tag.name for tag in model_tags.listing(site.db) if tag.version == version]:
            raise Invalid(f"Version {version} has the model tag {tags[0]}. Move or remove that first.")
        deployments.remove(site.db, version)
    return deployment


def move_tag(site: Site, name: str, version: str) -> model_tags.ModelTag:
    """`version` may be another tag, whose version is then taken, or else anything that stands for a job."""
    with site.db.writing():
        if (model := find_by_reference(site, version)) is None:
            raise NotFound(f"There is no model with the version {version!r}. Use the id of the job that trained it.")
        tag = model_tags.ModelTag(name, model.version, model.trained.job_id, time.time())
        model_tags.put(site.db, tag)
    return tag
