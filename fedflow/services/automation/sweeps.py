"""Move sweeps: read their trials' results, submit the next, and stop what is left at the end.

`spec/sweep.py` decides. Each change is made in one transaction with the reads that it rests on.
"""

import time
from dataclasses import replace

from fedflow.services import waiting
from fedflow.services.running import control, jobs, reasons, references
from fedflow.services.site import Site
from fedflow.spec import overrides
from fedflow.spec.errors import Conflict, Invalid, NotFound
from fedflow.spec.health import Health
from fedflow.spec.job import Job
from fedflow.spec.states import State
from fedflow.spec.sweep import Sweep, Trial, conclude, count, next_trial, observe, why_ended
from fedflow.store import jobs as stored_jobs
from fedflow.store import sweeps as stored

_PATIENCE = 2.0


def advance(site: Site, epoch: int, now: float) -> None:
    """The duty. It takes the write lock only when there is something to write."""
    for sweep in stored.running(site.db):
        reviewed, changed, _ = _review(site, sweep, now)
        if changed or reviewed != sweep:
            with site.fenced(epoch):
                sweep, _ = _settle(site, sweep.id, now)
            site.wake()
        for _ in range(sweep.search.max_running):  # refused trials take no room, and must not hold up other sweeps
            if next_trial(sweep, now) is None:
                break
            with site.fenced(epoch):
                sweep = _submit_next(site, sweep.id, now)
            site.wake()


def stop(site: Site, reference: str, *, force: bool = False) -> list[tuple[Job, bool]]:
    """Gives what `control.stop_all` gave for the open trials. A sweep that has ended keeps its state."""
    with site.db.writing():
        _, stopped = _settle(site, reference, time.time(), stop=True, force=force)
    site.wake()
    return stopped


def settled(site: Site, reference: str) -> Sweep:
    """The sweep, once it has ended or a moment has passed."""
    return waiting.until(lambda: references.sweep(site, reference), lambda s: s.state.ended, _PATIENCE, pause=0.05)


def reason(site: Site, sweep: Sweep, health: Health) -> str | None:
    """Why the sweep has ended, or why none of its trials is moving."""
    if ended := why_ended(sweep):
        return ended if sweep.state.ended else f"{ended}; its last trials are being stopped"
    if health.problem:
        return health.problem
    first = None
    for trial, job in _open_trials(site, sweep.id):
        why = job and reasons.reason(site, job, health)
        if not why:
            return None
        first = first or f"trial {trial.number}: {why}"
    return first


def _open_trials(site: Site, sweep_id: str) -> list[tuple[Trial, Job | None]]:
    trials = stored.trials(site.db, sweep_id, only_open=True)
    found = stored_jobs.load(site.db, [trial.job_id for trial in trials if trial.job_id])
    return [(trial, found.get(trial.job_id or "")) for trial in trials]


def _review(site: Site, sweep: Sweep, now: float, *, stop: bool = False) -> tuple[Sweep, list[Trial], list[str]]:
    """The sweep as it should be, its trials that have changed, and the jobs of those that are still open."""
    changed, still_open = [], []
    for before, job in _open_trials(site, sweep.id):
        if (trial := observe(sweep.search, before, job)) != before:
            sweep = count(sweep, before, trial)
            changed.append(trial)
        if job and not trial.state.ended:
            still_open.append(job.id)
    return conclude(sweep, now, stop=stop), changed, still_open


def _settle(
    site: Site, reference: str, now: float, *, stop: bool = False, force: bool = False
) -> tuple[Sweep, list[tuple[Job, bool]]]:
    sweep, changed, still_open = _review(site, references.sweep(site, reference), now, stop=stop)
    for trial in changed:
        stored.save_trial(site.db, sweep.id, trial)
    stored.save(site.db, sweep)
    if sweep.status.ending is None:
        return sweep, []
    return sweep, control.stop_all(site, still_open, force=force, why=f"its sweep ended ({sweep.status.ending})")


def _submit_next(site: Site, sweep_id: str, now: float) -> Sweep:
    sweep = references.sweep(site, sweep_id)
    if (trial := next_trial(sweep, now)) is None:
        return sweep
    definition = sweep.definition
    options = jobs.Options(tags=definition.tags, priority=definition.priority, reuse=definition.reuse)
    try:
        conf = overrides.apply(definition.conf, trial.parameters, definition.dsl["components"])
        trial = replace(trial, job_id=jobs.submit(site, conf, definition.dsl, options=options).job.id)
    except (Invalid, NotFound, Conflict) as error:
        problem = "; ".join(map(str, error.faults)) or error.message
        trial = replace(trial, state=State.FAILED, reason=f"its job was refused: {problem}")
    sweep = count(sweep, None, trial)
    stored.add_trial(site.db, sweep.id, trial)
    stored.save(site.db, sweep)
    return sweep
