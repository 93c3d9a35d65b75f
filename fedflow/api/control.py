"""Routes that stop, suspend, resume and rerun jobs."""

from typing import Any

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import route
from fedflow.services.arguments import Arguments, Label
from fedflow.services.automation import sweeps
from fedflow.services.running import control, references, reruns
from fedflow.services.site import Site
from fedflow.spec.states import State


class Force(Arguments):
    force: bool = Field(False, description="Kill the tasks at once, without the grace period.")


class Choice(Arguments):
    """The jobs that meet all that is given."""

    jobs: tuple[str, ...] = Field((), max_length=10_000, description="Names, ids, or unique starts or ends of ids.")
    states: tuple[State, ...] = ()
    tag: Label | None = None
    sweep: str | None = Field(None, description="The id or name of a sweep, for its trials' jobs.")

    def select(self, site: Site) -> references.Selection:
        return references.select(site, self.jobs, self.states, self.tag, self.sweep)


class StopChoice(Force, Choice):
    pass


class Rerun(Arguments):
    component: str | None = Field(None, description="Run this one and all after it again, even if they succeeded.")
    parameters: dict[str, Any] = Field(
        default_factory=dict, description='Changes, such as {"lr.alpha": 0.1} or {"host[0].reader.table.name": "b"}.'
    )


class Stopped(views.View):
    job: views.Job
    stopped: bool = Field(description="False if the job's end was already decided.")
    message: str


class Outcome(views.View):
    job_id: str
    done: bool
    message: str


class Outcomes(views.View):
    items: list[Outcome]
    unknown: dict[str, str] = Field(description="Each name that fits no one job, and why.")


@route("POST", "jobs/<job_id>/stop", needs="submitter")
def stop_job(site: Site, job_id: str, body: Force) -> Stopped:
    """Stop a job on every party.

    A job that has ended keeps its state.
    """
    job, stopped = control.stop(site, job_id, force=body.force)
    message = control.describe_stop(job, stopped)
    return Stopped(job=presenting.job_detail(site, job), stopped=stopped, message=message)


@route("POST", "jobs/stop", needs="submitter")
def stop_jobs(site: Site, body: StopChoice) -> Outcomes:
    """Stop several jobs.

    A name that fits no job is reported, and the rest are stopped. `sweep` alone ends the sweep too.
    """
    trials = []
    if body.sweep is not None and not (body.jobs or body.states or body.tag):
        trials = sweeps.stop(site, body.sweep, force=body.force)
    selection = body.select(site)
    rest = control.stop_all(site, list(set(selection.ids) - {job.id for job, _ in trials}), force=body.force)
    items = [
        Outcome(job_id=job.id, done=stopped, message=control.describe_stop(job, stopped))
        for job, stopped in sorted([*trials, *rest], key=lambda pair: pair[0].id)
    ]
    return Outcomes(items=items, unknown=selection.unknown)


@route("POST", "jobs/<job_id>/suspend", needs="submitter")
def suspend_job(site: Site, job_id: str) -> views.Job:
    """Suspend a job at its next checkpoint or component boundary, and free its slots.

    A job that has not started is held.
    """
    return presenting.job_detail(site, control.suspend(site, job_id))


@route("POST", "jobs/<job_id>/resume", needs="submitter")
def resume_job(site: Site, job_id: str) -> views.Job:
    """Resume a suspended job, or release a held one."""
    return presenting.job_detail(site, control.resume(site, job_id))


@route("POST", "jobs/<job_id>/rerun", needs="submitter")
def rerun_job(site: Site, job_id: str, body: Rerun) -> views.Submitted:
    """Run a job that has ended again, keeping what succeeded and has not changed."""
    named = [] if body.component is None else [body.component]
    return presenting.submitted(site, reruns.start(site, job_id, named, body.parameters))
