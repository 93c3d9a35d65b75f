"""What this site holds of trained models, whoever initiated their jobs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fedflow.services.running import references, tasks
from fedflow.services.site import Site
from fedflow.spec import model_file
from fedflow.spec.attempt import Attempt
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.findings import show
from fedflow.spec.job import Job
from fedflow.spec.members import Member
from fedflow.spec.results import Grid
from fedflow.spec.states import State
from fedflow.store import deployments, jobs


@dataclass(frozen=True)
class Held:
    job: Job
    deployment: deployments.Deployment | None = None  # if the version asked for is one

    @property
    def version(self) -> str:
        return self.deployment.version if self.deployment else self.job.id


@dataclass(frozen=True)
class Piece:
    """One local member's model of one component."""

    component: str
    module: str
    member: Member
    path: Path

    def read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            raise NotFound(f"The model of {self.component} on {self.member} is missing from this site.") from None

    @property
    def size(self) -> int:
        with suppress(FileNotFoundError):
            return self.path.stat().st_size
        return 0


def get(site: Site, version: str, model_id: str | None = None) -> Held:
    """`version` is a model tag, a deployed version, or anything that stands for a training job."""
    try:
        held = locate(site, version)
    except NotFound:
        raise NotFound(
            f"There is no model with the version {show(version)} at this site. Use the id of the job that trained "
            "it: deployed versions and model tags are known only at its initiator's site."
        ) from None
    if problem := why_unusable(held, model_id):
        raise Invalid(f"{problem[0].upper()}{problem[1:]}.")
    return held


def locate(site: Site, version: str) -> Held:
    """Like `get`, whether or not that job has made a model."""
    version, deployment = references.model_version(site, version)
    return Held(jobs.get(site.db, deployment.job_id if deployment else references.resolve(site, version)), deployment)


def why_unusable(held: Held, model_id: str | None) -> str | None:
    job = held.job
    if job.plan.job_type != "train":
        return f"job {job.id} is a predict job; its model was trained by job {job.plan.trained_by}"
    if job.status.state is not State.SUCCESS:
        return f"job {job.id} has the state {job.shown_state}, and only a job that succeeded has a model"
    if job.party in job.dropped:
        return f"job {job.id} went on without this site, which so has no model. Its initiator can rerun it"
    if model_id and model_id != job.plan.model_id:
        return f"version {held.version} belongs to the model_id {job.plan.model_id!r}, not {show(model_id)}"
    return None


def last_attempts(job: Job) -> list[Attempt]:
    """Of each task that this site knows, in the plan's order."""
    return [task.attempt for task in tasks.listing(job)]


def pieces(site: Site, job: Job) -> list[Piece]:
    modules = {component.name: component.module for component in job.plan.components}
    return [
        Piece(attempt.component, modules[attempt.component], attempt.member, site.home.root / output.path)
        for attempt in last_attempts(job)
        for output in attempt.outputs
        if output.kind == "model" and job.hosts(attempt.member.party)
    ]


def is_whole(site: Site, module: str) -> bool:
    """Whether each member holds all of such a model, as after horizontal training."""
    return module in site.modules and site.modules[module].weights is not None


def weights(site: Site, job: Job, component: str | None) -> tuple[Piece, Grid]:
    whole = {piece.component: piece for piece in reversed(pieces(site, job)) if is_whole(site, piece.module)}
    if not whole:
        raise Invalid(
            f"Job {job.id} has no horizontal model at this site. A vertical model is split among its parties: "
            "export this party's share instead."
        )
    if component is None:  # those that only applied a model saved a copy of it
        fitted = [c.name for c in job.plan.components if c.name in whole and "train_data" in c.inputs]
        component = fitted[0] if len(fitted) == 1 else None
    if component not in whole:
        raise Invalid(f"Give `component`, as one of job {job.id}'s horizontal models: {', '.join(sorted(whole))}.")
    piece = whole[component]
    lay_out = site.modules[piece.module].weights
    assert lay_out  # or the piece would not be whole
    return piece, lay_out(model_file.document(piece.read()))
