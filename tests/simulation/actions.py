"""What users do, as `fedflow/services` does it. Each function gives False if it found nothing to act on."""

import math
from dataclasses import replace

from fedflow.scheduler import gates
from fedflow.scheduler.rerun import afresh
from fedflow.scheduler.rerun import order as order_rerun
from fedflow.services.running.inheritance import with_origins
from fedflow.spec.causes import Cause
from fedflow.spec.job import HELD, Origin, halt, new_job
from fedflow.spec.states import DONE, State
from fedflow.store.queue import Controls
from tests.simulation import workload
from tests.simulation.events import FLAWS
from tests.simulation.server import checked


def submit(world, machine):
    place(world, machine, _flawed(world, workload.random_order(world.rng, machine.party, list(world.machines))))


def submit_held(world, machine):
    order = _flawed(world, workload.random_order(world.rng, machine.party, list(world.machines)))
    order.held = True
    place(world, machine, order)


def submit_after(world, machine):
    if (earlier := _pick(world, machine, lambda job: True)) is None:
        return False
    order = _flawed(world, workload.random_order(world.rng, machine.party, list(world.machines)))
    order.change(after=earlier.id)
    order.held = world.rng.random() < 0.2
    return place(world, machine, order)


def submit_before_tables(world, machine):
    order = _flawed(world, workload.random_order(world.rng, machine.party, list(world.machines)))
    order.change(waits_for_tables=True)
    for party in world.rng.choices(order.plan.parties, k=2):
        order.tables_due[party] = world.clock + world.rng.choice([3, 15, 40, math.inf])
    place(world, machine, order)


def submit_with_quorum(world, machine):
    if len(world.machines) < 3:
        return False
    order = _flawed(world, workload.quorum_order(world.rng, machine.party, list(world.machines)))
    if world.rng.random() < 0.5:
        order.scripts["c1", world.rng.choice(order.plan.members)].append(("fail", "module_error", math.inf))
        order.excuses.add("module_error")
    return place(world, machine, order)


def submit_twins(world, machine):
    """As a sweep does. One may have to wait for what the other is making."""
    order = workload.random_order(world.rng, machine.party, list(world.machines), sizes=[2, 3])
    order.change(reuse=True, cores=1)
    for _ in range(2):
        place(world, machine, _flawed(world, order))


def submit_reusing(world, machine):
    if (earlier := _pick(world, machine, lambda job: job.coordinating and len(job.plan.components) > 1)) is None:
        return False
    order = world.order(earlier).sound.copy()
    order.change(reuse=True)
    if world.rng.random() < 0.4:
        replace_table(world, world.machines[world.rng.choice(order.plan.parties)])
    return place(world, machine, _flawed(world, order))


def submit_inheriting(world, machine):
    if (earlier := _pick(world, machine, lambda job: job.coordinating and job.progress)) is None:
        return False
    done = {name: step for name, step in earlier.status.steps.items() if step.state is State.SUCCESS}
    order = _flawed(world, world.order(earlier).sound.copy())
    order.excuses.add("changed")
    return place(world, machine, order, {n: Origin(earlier.id, s.attempt, required=True) for n, s in done.items()})


def stop(world, machine, force=False):
    if (job := _pick(world, machine, lambda job: not job.status.state.ended)) is None:
        return False
    world.order(job).excuses.add("stopped")
    return machine.store.save(job, halt(job, State.CANCELED, Cause("stopped", machine.party), force=force))


def stop_by_force(world, machine):
    return stop(world, machine, force=True)


def suspend(world, machine):
    started = world.rng.random() < 0.7
    job = _pick(world, machine, lambda job: _is_own_and_open(job) and (job.status.started or not started))
    if job is None:
        return False
    world.order(job).held = True
    return machine.store.save(job, gates.close(job, [HELD], machine.now))


def resume(world, machine):
    if (job := _pick(world, machine, lambda job: _is_own_and_open(job) and HELD in job.gates)) is None:
        return False
    world.order(job).held = False
    return machine.store.save(job, gates.open(job, HELD, machine.now))


def rerun(world, machine):
    if (ended := _pick(world, machine, lambda job: job.coordinating and job.status.phase == "closed")) is None:
        return False
    rng, last = world.rng, world.order(ended)
    if rng.random() < 0.25:  # its flaw is still there
        order = last.copy()
    else:
        order = (last.sound or last).copy()  # a stream's jobs are placed with no flaw
        if rng.random() < 0.3:
            workload.change_runners(rng, order)
        order = _flawed(world, order)
    order.change(after=last.plan.after)
    named = order.plan.downstream([rng.choice(order.plan.components).name] if rng.random() < 0.4 else [])
    if not afresh(ended, order.plan, named) and all(step.state in DONE for step in ended.status.steps.values()):
        return False
    world.orders[ended.id].append(order)
    if rng.random() < 0.5:
        world.network.repeat_old(ended.id)
    world.note("transition", f"rerun from {'a named component' if named else 'where it stopped'}", ended.id)
    if ended.status.run:
        world.note("transition", "rerun repeated", ended.id)
    return machine.store.save(ended, checked(machine, order_rerun(ended, order.plan, named, machine.now)))


def remove(world, machine):
    """A site keeps no trace of a removed job, so an introduction that is still on its way would bring it back."""
    job = _pick(world, machine, lambda job: not job.coordinating and job.status.phase == "closed")
    if job is None or world.network.is_introducing(job.id, machine):
        return False
    machine.store.remove(job.id)
    return True


def replace_table(world, machine):
    machine.table_version += 1


def change_slots(world, machine):
    machine.slots = world.rng.randint(1, 4)


def pause_queue(world, machine):
    machine.controls = Controls(mode="paused")


def drain_queue(world, machine):
    machine.controls = Controls(mode="draining", since=machine.now)


def open_queue(world, machine):
    was, machine.controls = machine.controls.mode, Controls()
    return was != "open"


# (world, machine), with how often each is chosen
SUBMITS = {
    submit: 5,
    submit_held: 1,
    submit_after: 2,
    submit_before_tables: 2,
    submit_reusing: 2,
    submit_inheriting: 1,
    submit_with_quorum: 2,
}
CONTROLS = {
    stop: 1,
    stop_by_force: 1,
    suspend: 6,
    resume: 6,
    rerun: 4,
    remove: 4,
    replace_table: 1,
    change_slots: 1,
    pause_queue: 1,
    drain_queue: 1,
    open_queue: 2,
}


def place(world, machine, order, origins=None):
    job_id, now = f"{len(world.orders):020d}", machine.now
    world.orders[job_id] = [order]
    world.trace(f"job {job_id}: {order.plan.cores} cores, priority {order.plan.priority}, {order.scripts}")
    job = with_origins(new_job(job_id, order.plan, machine.party, now, order.plan.timeout), origins or {})
    machine.store.insert(checked(machine, gates.close(job, [HELD] if order.held else [], now)))
    return job_id


def _flawed(world, sound):
    order = replace(sound.copy(), sound=sound)
    if world.rng.random() < 0.35:
        flaw = world.rng.choice(FLAWS)
        if flaw(world.rng, order) is not False:
            world.note("flaw", flaw.__name__)
    return order


def _is_own_and_open(job):
    return job.coordinating and job.status.outcome is None


def _pick(world, machine, fits):
    found = [job_id for job_id, job in machine.store.jobs.items() if fits(job)]
    return machine.store.load(world.rng.choice(found)) if found else None
