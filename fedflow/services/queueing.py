"""Show and steer this site's queue."""

import time
from dataclasses import dataclass

from fedflow.services.site import Site
from fedflow.spec.health import QueueMode
from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.store import history, jobs, queue

_SHOWN = 50


@dataclass(frozen=True)
class Overview:
    controls: queue.Controls
    slots: int
    holders: list[Job]
    next: list[Job]  # by rank
    counts: dict[State, int]  # of the jobs that have not ended
    drained: bool  # nothing holds a slot, and nothing that has been let in waits for one


def overview(site: Site) -> Overview:
    controls = queue.controls(site.db)
    active = list(jobs.load(site.db, queue.active(site.db)).values())
    holders = sorted((job for job in active if job.status.slots), key=lambda job: job.id)
    waiting = jobs.load(site.db, queue.first_waiting(site.db, _SHOWN)).values()
    counts = {state: history.page(site.db, history.Search([state]), 0, 0)[1] for state in State if not state.ended}
    open_jobs = (job for job in [*active, *waiting] if job.status.outcome is None and not job.gates)
    let_in = any(job.status.state is State.RUNNING or job.arrived <= controls.admits_until for job in open_jobs)
    line = sorted((job for job in waiting if not job.status.slots), key=lambda job: (job.rank, job.id))
    return Overview(controls, controls.slots or site.settings.slots, holders, line, counts, not holders and not let_in)


def set_mode(site: Site, mode: QueueMode) -> None:
    with site.db.writing():
        if (controls := queue.controls(site.db)).mode != mode:
            queue.set_controls(site.db, controls.model_copy(update={"mode": mode, "since": time.time()}))
    site.wake()


def set_slots(site: Site, slots: int | None) -> None:
    """None goes back to the setting. Running jobs keep the slots that they hold."""
    with site.db.writing():
        queue.set_controls(site.db, queue.controls(site.db).model_copy(update={"slots": slots}))
    site.wake()
