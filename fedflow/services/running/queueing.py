"""Show and steer this site's queue."""

import time
from collections import Counter
from contextlib import nullcontext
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
    next: list[Job]
    counts: dict[State, int]  # of the jobs that have not ended
    drained: bool  # nothing holds a slot, and nothing that has been let in waits for one


def overview(site: Site) -> Overview:
    controls = queue.controls(site.db)
    draining = controls.mode == "draining"
    with site.db.writing() if draining else nullcontext():  # or a job that moves between two reads could be missed
        found = jobs.load(site.db, {*queue.active(site.db), *queue.first_waiting(site.db, _SHOWN)}).values()
        coming = draining and (queue.has_parked(site.db, controls.since) or queue.with_ended_prerequisite(site.db))
    counts = {state: history.page(site.db, history.Search([state]), 0, 0)[1] for state in State if not state.ended}
    holders = sorted((job for job in found if job.status.slots), key=lambda job: job.id)
    ready = [job for job in found if job.status.outcome is None and not job.gates]
    let_in = any(job.status.state is State.RUNNING or job.arrived <= controls.admits_until for job in ready)
    line = _in_turns([job for job in ready if job.status.state is State.WAITING and not job.status.slots], holders)
    drained = controls.mode != "open" and not (holders or let_in or coming)
    return Overview(controls, controls.slots or site.settings.slots, holders, line[:_SHOWN], counts, drained)


def _in_turns(waiting: list[Job], holders: list[Job]) -> list[Job]:
    """A forecast: each initiator's jobs by rank, and the initiators in turn, from the one that holds least."""
    shares, turns = Counter[int](), {}
    for job in [*holders, *sorted(waiting, key=lambda job: (job.rank, job.id))]:
        turns[job.id] = shares[job.coordinator]
        shares[job.coordinator] += job.status.slots or job.plan.cores
    return sorted(waiting, key=lambda job: (turns[job.id], job.arrived))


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
