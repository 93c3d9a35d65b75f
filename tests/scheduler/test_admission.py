"""Who gets a site's slots, and what sites tell each other about that."""

import math
from dataclasses import replace

import pytest

from fedflow.scheduler import hearing, protocol, telling
from fedflow.scheduler.decide import World, decide
from fedflow.spec.attempt import Traffic
from fedflow.spec.causes import Cause
from fedflow.spec.job import APPROVAL, PRIORITY_SECONDS, Reservation, Step, halt, new_job, with_status, with_step
from fedflow.spec.members import Member
from fedflow.spec.plan import Component, Part, Plan
from fedflow.spec.states import State

HERE, NOW = 9, 10_000.0


def job_of(initiator, number, *, arrived=NOW, **fields):
    members = (Member("guest", initiator), Member("host", HERE))
    parts = tuple(Part(member=member) for member in members)
    graph = (Component(name="train", module="Probe", module_version=1, parts=parts),)
    plan = Plan(initiator=members[0], members=members, components=graph, **fields)
    return new_job(f"{number:020d}", plan, HERE, arrived, plan.timeout)


def asked(initiator, number, **fields):
    return with_status(job_of(initiator, number, **fields), reservation=Reservation(ready=True, asked=True))


def holding(initiator, number, **fields):
    reservation = Reservation(ready=True, asked=True, held=True)
    return with_status(job_of(initiator, number, **fields), reservation=reservation, slots=1)


def holders(jobs):
    return sorted(int(job.id) for job in jobs if job.status.slots)


def order_of_service(jobs):
    """With one slot, which each job gives back a second after it got it."""
    served = []
    while jobs:
        jobs = decide(jobs, World(NOW + len(served), slots=1))
        [number] = holders(jobs)
        served.append(number)
        jobs = [job for job in jobs if not job.status.slots]
    return served


def test_a_free_slot_goes_to_the_initiator_that_holds_the_fewest():
    jobs = [holding(1, 10), asked(1, 11, arrived=0), asked(2, 20)]
    assert holders(decide(jobs, World(NOW, slots=2))) == [10, 20]


def test_initiators_take_turns_whatever_priority_one_of_them_claims():
    jobs = [*(asked(1, number, priority=100) for number in (10, 11, 12)), asked(2, 20), asked(2, 21)]
    assert order_of_service(jobs) == [10, 11, 20, 12, 21]


@pytest.mark.parametrize(("head_start", "order"), [(-1, [11, 10]), (1, [10, 11])])
def test_a_job_overtakes_a_higher_priority_once_it_has_waited_long_enough(head_start, order):
    old = asked(1, 10, arrived=NOW - 2 * PRIORITY_SECONDS - head_start)
    assert order_of_service([old, asked(1, 11, priority=2)]) == order


def test_smaller_jobs_do_not_overtake_a_large_one_whose_turn_it_is():
    jobs = decide([holding(3, 30), asked(2, 20, cores=2)], World(NOW, slots=2))
    assert holders(decide([*jobs, asked(1, 10)], World(NOW + 1, slots=2))) == [30]


def test_a_freed_slot_waits_a_moment_for_a_smaller_share_to_be_asked_for():
    jobs = decide([holding(1, 10), asked(1, 11), job_of(2, 20)], World(NOW, slots=2))
    assert holders(jobs) == [10]
    assert holders(decide(jobs, World(NOW + 3, slots=2))) == [10, 11]


@pytest.mark.parametrize(("job", "state"), [(holding(1, 10), State.RUNNING), (job_of(1, 10), State.FAILED)])
def test_an_ordered_attempt_starts_only_if_the_site_holds_its_slots(job, state):
    [job] = decide([with_step(job, "train", Step(state=State.RUNNING))], World(NOW, slots=1))
    [attempt] = job.attempts
    assert attempt.state is state
    assert state is State.RUNNING or attempt.cause.code == "slot_released"


def test_a_paused_queue_bars_a_job_that_holds_slots_and_has_not_started():
    [job] = decide([holding(1, 10)], World(NOW, slots=1, admits_until=-math.inf))
    report = telling.outgoing(job)[1]
    assert (report.barred, report.ready) == (True, False)


def test_a_paused_queue_bars_a_resumed_job_whose_suspension_it_missed():
    job = with_status(job_of(1, 10), state=State.RUNNING, started=NOW)
    steps = {"train": protocol.Order(attempt=1, state=State.WAITING)}
    resumed = protocol.Snapshot(job_id=job.id, asked=True, started=True, state="waiting", steps=steps)
    job = hearing.take_snapshot(job, resumed, NOW)
    assert holders(decide([job], World(NOW, slots=1, admits_until=-math.inf))) == []
    assert hearing.take_snapshot(job, resumed, NOW).status.state is State.WAITING


@pytest.mark.parametrize(("other", "held"), [(State.WAITING, [10]), (State.SUCCESS, [])])
def test_a_long_back_off_frees_the_slots_only_if_no_other_component_can_start(other, held):
    members = (Member("guest", HERE),)
    graph = tuple(Component(name=n, module="Probe", module_version=1, parts=(Part(member=members[0]),)) for n in "ab")
    job = new_job(f"{10:020d}", Plan(initiator=members[0], members=members, components=graph), HERE, NOW, 1000)
    job = with_status(job, steps={"a": Step(not_before=NOW + 60), "b": Step(state=other)}, state=State.RUNNING)
    assert holders(decide([job], World(NOW, slots=1))) == held


@pytest.mark.parametrize(("quiet", "gives_way"), [({10}, True), ({10, 11}, False)])
def test_a_stranded_job_gives_way_only_to_one_whose_coordinator_is_heard(quiet, gives_way):
    [job] = decide([with_step(holding(1, 10), "train", Step(state=State.RUNNING))], World(NOW, slots=1))
    waiting = replace(job.attempts[0], traffic=Traffic(awaits=(job.plan.initiator, "sum", 0)))
    world = World(NOW, slots=1, reachable=frozenset({1}), unrenewed=frozenset(f"{n:020d}" for n in quiet))
    job, _ = decide([replace(job, attempts=(waiting,)), job_of(1, 11)], world)
    assert (job.attempts[0].cause is not None) == gives_way


def test_force_that_is_added_after_a_stop_was_confirmed_reaches_the_coordinator():
    job = with_status(halt(holding(1, 10), State.CANCELED, Cause("stopped", HERE)), confirmed=True)
    assert telling.outgoing(job)[1].ending is None
    assert telling.outgoing(halt(job, State.CANCELED, None, force=True))[1].ending.force


def test_a_site_that_removed_a_job_and_was_told_it_again_can_close_it():
    job = halt(new_job(f"{10:020d}", job_of(1, 10).plan, 1, NOW, 1000), State.CANCELED, None)
    for report in [{"stamp": (1, 5)}, {"stamp": (1, 1), "closed": True}]:
        job = hearing.take_report(job, HERE, protocol.Report(job_id=job.id, **report), NOW)
    assert job.status.followers[HERE].closed


def test_an_order_starts_nothing_while_the_job_waits_for_this_sites_approval():
    ordered = with_step(holding(1, 10), "train", Step(state=State.RUNNING))
    [allowed], [gated] = (decide([with_status(ordered, gates=g)], World(NOW, 1)) for g in (frozenset(), {APPROVAL}))
    assert [attempt.state for attempt in allowed.attempts] == [State.RUNNING]
    assert [(attempt.state, attempt.cause.code) for attempt in gated.attempts] == [(State.FAILED, "refused")]
