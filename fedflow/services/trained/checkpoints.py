"""List and read the checkpoints that a training job kept at this site."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fedflow.scheduler.assign import kept_by
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.services.trained import model_shares
from fedflow.spec import model_file
from fedflow.spec.errors import NotFound
from fedflow.spec.findings import show
from fedflow.spec.job import Job
from fedflow.spec.members import Role
from fedflow.spec.plan import Json

STEP_NAME = "step_name"  # what FATE's modules call every one of their checkpoints


@dataclass(frozen=True)
class Checkpoint:
    step: int
    created: float
    path: Path


def training_job(site: Site, version: str, model_id: str | None = None) -> Job:
    """In whatever state: a job that failed or was stopped has checkpoints too."""
    job = model_shares.locate(site, version).job
    if model_id and model_id != job.plan.model_id:
        raise NotFound(f"Version {version} belongs to the model_id {job.plan.model_id}, not {show(model_id)}.")
    return job


def find_task(site: Site, job: Job, component: str, role: Role | None, party: int | None) -> tasks.Task:
    task = tasks.find(site, job.id, component, role, party)
    if not task.local:
        raise NotFound(f"The checkpoints of {task.member} stay at that party's site. Ask there.")
    return task


def listing(site: Site, task: tasks.Task) -> list[Checkpoint]:
    kept, found = kept_by(site.home, task.job, task.component.name, task.member), []
    for step in kept.steps():
        with suppress(FileNotFoundError):  # a running task drops its oldest
            found.append(Checkpoint(step, kept.path(step).stat().st_mtime, kept.path(step)))
    return found


def read(site: Site, task: tasks.Task, step: int | None) -> tuple[Checkpoint, Json]:
    """The checkpoint at that step, or else the newest, and its model."""
    found = listing(site, task)
    for checkpoint in reversed(found):
        if step in (None, checkpoint.step):
            with suppress(FileNotFoundError):
                return checkpoint, model_file.document(checkpoint.path.read_bytes())
    raise NotFound(f"{task.component.name} on {task.member} {why_absent([c.step for c in found], step)}.")


def why_absent(steps: list[int], wanted: int | None) -> str:
    if not steps:
        return "kept no checkpoints; train with ModelCheckpoint in callback_param.callbacks"
    return f"kept no checkpoint at step {wanted}; it has {', '.join(map(str, steps))}"
