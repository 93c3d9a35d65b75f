"""What goes wrong. Each function gives False if it found nothing to act on."""

import math

from fedflow.spec.attempt import Exit
from tests.simulation.network import Cut

NEVER_SENT = 99


def crash_server(world, machine):
    if machine.server is None:
        return False
    machine.server, machine.down_until = None, world.clock + _outage(world.rng)
    return True


def crash_after_storing(world, machine):
    if machine.server is None:
        return False
    machine.server.crash_before = world.rng.choice(["tell", "launch"])
    return True


def reboot(world, machine):
    crash_server(world, machine)
    machine.boots += 1
    machine.tasks.clear()
    machine.letters.clear()
    for job in machine.store.jobs.values() if world.rng.random() < 0.5 else ():
        for attempt in job.running_here:  # its exit may not have reached the disk
            machine.exits.pop((job.id, *attempt.key), None)


def reboot_holding_letters(world, machine):
    """The worst moment: its tasks may have succeeded, with their last letters still here."""
    machine.before_forwarding = lambda: reboot(world, machine)


def freeze_scheduler(world, machine):
    """Links and letters go on, as they do while the database is away."""
    if machine.server is None:
        return False
    machine.server.frozen_until = world.clock + 2 + _outage(world.rng)
    return True


def kill_task(world, machine):
    if not machine.tasks:
        return False
    machine.end(world.rng.choice(list(machine.tasks)), Exit("lost"))
    return True


def cut_one_way(world, machine):
    world.network.cuts[machine.party, world.rng.choice(_peers(world, machine))] = _cut(world)


def cut_link(world, machine):
    peer = world.rng.choice(_peers(world, machine))
    world.network.cuts |= dict.fromkeys([(machine.party, peer), (peer, machine.party)], _cut(world))


def isolate(world, machine):
    cut = _cut(world)
    for peer in _peers(world, machine):
        world.network.cuts |= dict.fromkeys([(machine.party, peer), (peer, machine.party)], cut)


def step_clock(world, machine):
    machine.latest = max(machine.latest, machine.now)
    machine.skew += world.rng.choice([-3600, -20, -1, 1, 20, 3600])


def site_down_for_long(world, machine):
    machine.server, machine.down_until = None, math.inf


def links_cut_for_long(world, machine):
    peers, cut = _peers(world, machine), Cut(world.clock + 4, math.inf)
    for peer in world.rng.sample(peers, world.rng.randint(1, len(peers))):
        world.network.cuts |= dict.fromkeys([(machine.party, peer), (peer, machine.party)], cut)


def lost_message(rng):
    return []


def repeated_message(rng):
    return [0.0, rng.uniform(0, 20)]


def delayed_message(rng):
    return [rng.uniform(0, 10)]


def short_timeout(rng, order):
    order.change(timeout=rng.uniform(1, 30))
    order.excuses.add("timeout")


def failing_task(rng, order):
    return _plant(rng, order, "module_error")


def flaky_task(rng, order):
    return _plant(rng, order, "module_error", rng.randint(1, 2))


def hanging_task(rng, order):
    if not order.scripts:
        return False
    name, member = rng.choice(list(order.scripts))
    order.scripts[name, member].append(("work", math.inf))
    order.change_component(name, policy=order.plan.component(name).policy.model_copy(update={"timeout": 6}))
    return _excuse(order, "task_timeout")


def always_lost_task(rng, order):
    return _plant(rng, order, "lost")


def deadlocked_tasks(rng, order):
    talking = [component for component in order.plan.components if len(component.runners) > 1]
    if not talking:
        return False
    component = rng.choice(talking)
    pair = rng.sample(component.runners, 2)
    for member, sender in [pair, pair[::-1]][: rng.randint(1, 2)]:
        script = order.scripts[component.name, member]
        script.insert(rng.randint(0, len(script)), ("receive", sender, NEVER_SENT))
    return _excuse(order, "deadlock")


def missing_table(rng, order):
    order.table_missing_at = rng.choice(order.plan.parties)
    return _excuse(order, "table_missing")


def refusing_site(rng, order):
    others = [party for party in order.plan.parties if party != order.plan.initiator.party]
    if not others:
        return False
    order.refused_by = rng.choice(others)
    return _excuse(order, "refused")


# (world, machine), with how often each is chosen
FAULTS = {
    crash_server: 2,
    crash_after_storing: 1,
    reboot: 1,
    reboot_holding_letters: 2,
    freeze_scheduler: 1,
    kill_task: 3,
    cut_one_way: 1,
    cut_link: 1,
    isolate: 1,
    step_clock: 1,
}
ABSENCES = {site_down_for_long: 1, links_cut_for_long: 1}  # these last until all other jobs have ended
MISHAPS = [lost_message, repeated_message, delayed_message]  # (rng): the delay of each copy that arrives
# (rng, order)
FLAWS = [
    short_timeout,
    short_timeout,
    failing_task,
    flaky_task,
    hanging_task,
    always_lost_task,
    deadlocked_tasks,
    missing_table,
    refusing_site,
]


def _plant(rng, order, code, attempts=math.inf):
    if not order.scripts:
        return False
    script = rng.choice(list(order.scripts.values()))
    script.insert(rng.randint(0, len(script)) if code != "lost" else 0, ("fail", code, attempts))
    return _excuse(order, code)


def _excuse(order, code):
    order.excuses.add(code)
    return True


def _peers(world, machine):
    return [party for party in world.machines if party != machine.party]


def _outage(rng):
    return rng.choice([0, 2, 6, 25])


def _cut(world):
    return Cut(world.clock + world.rng.choice([0, 0, 4, 10]), world.clock + 2 + _outage(world.rng))
