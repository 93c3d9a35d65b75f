"""Routes for this site's queue."""

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import route
from fedflow.services.arguments import Arguments
from fedflow.services.running import queueing
from fedflow.services.site import Site
from fedflow.spec.health import QueueMode
from fedflow.spec.states import State


class QueueChange(Arguments):
    mode: QueueMode = Field("open", description="Paused: no job starts. Draining: only those that are here already.")
    slots: int | None = Field(None, ge=1, le=1_000_000, description="Null goes back to the site's setting.")


class SlotHolder(views.View):
    slots: int
    job: views.JobSummary
    components: list[str] = Field(description="Those that run at this site now.")


class Queue(views.View):
    mode: QueueMode
    slots: int
    free_slots: int
    drained: bool = Field(description="The queue is paused or draining, and no job holds a slot or is due one.")
    running: int
    waiting: int
    suspended: int
    holders: list[SlotHolder]
    next: list[views.JobSummary] = Field(description="The first 50 that queue, in their likely order.")


@route("GET", "queue", needs="viewer")
def get_queue(site: Site) -> Queue:
    """Show what holds each slot, and what comes next."""
    return _queue(site)


@route("PATCH", "queue", needs="admin")
def change_queue(site: Site, body: QueueChange) -> Queue:
    """Pause, drain or open the queue, or change the slots.

    What is left out stays as it is. Changes outlast a restart, and jobs are still accepted meanwhile.
    """
    if "mode" in body.model_fields_set:
        queueing.set_mode(site, body.mode)
    if "slots" in body.model_fields_set:
        queueing.set_slots(site, body.slots)
    return _queue(site)


def _queue(site: Site) -> Queue:
    seen = queueing.overview(site)
    holders = [
        SlotHolder(slots=job.status.slots, job=view, components=sorted({a.component for a in job.running_here}))
        for job, view in zip(seen.holders, presenting.job_summaries(site, seen.holders), strict=True)
    ]
    return Queue(
        mode=seen.controls.mode,
        slots=seen.slots,
        free_slots=max(0, seen.slots - sum(holder.slots for holder in holders)),
        drained=seen.drained,
        running=seen.counts[State.RUNNING],
        waiting=seen.counts[State.WAITING],
        suspended=seen.counts[State.SUSPENDED],
        holders=holders,
        next=presenting.job_summaries(site, seen.next),
    )
