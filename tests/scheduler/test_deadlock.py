from fedflow.scheduler import deadlock
from fedflow.spec.attempt import Attempt, Traffic
from fedflow.spec.causes import Cause
from fedflow.spec.members import Member
from fedflow.spec.states import State

GUEST, HOST, ARBITER = Member("guest", 1), Member("host", 2), Member("arbiter", 3)


def attempt(member, state=State.RUNNING, traffic=None):
    return Attempt("train", member, 0, state, 0.0, traffic=traffic)


def waiting(member, sender, sequence=0, sent=()):
    return attempt(member, traffic=Traffic(tuple(sent), (sender, "sum", sequence)))


def finished(member, sent=()):
    return attempt(member, State.SUCCESS, Traffic(tuple(sent)))


def test_two_members_that_wait_for_each_other_are_named():
    detail = "nobody can go on: guest 1 waits for 'sum' from host 2; host 2 waits for 'sum' from guest 1"
    assert deadlock.find([waiting(GUEST, HOST), waiting(HOST, GUEST)]) == Cause("deadlock", 1, "guest", "train", detail)


def test_a_ring_of_three_is_a_deadlock():
    assert deadlock.find([waiting(GUEST, HOST), waiting(HOST, ARBITER), waiting(ARBITER, GUEST)])


def test_two_members_are_stuck_even_while_a_third_computes():
    cause = deadlock.find([attempt(GUEST), waiting(HOST, ARBITER), waiting(ARBITER, HOST)])
    assert (cause.role, cause.party) == HOST


def test_waiting_for_a_member_that_finished_without_sending_is_a_deadlock():
    cause = deadlock.find([waiting(GUEST, HOST, 1), finished(HOST, [(GUEST, "sum", 1)])])
    assert cause.detail.endswith("guest 1 waits for 'sum' from host 2, which has finished")


def test_a_message_on_its_way_is_no_deadlock():
    sent = [(GUEST, "sum", 2)]
    assert deadlock.find([waiting(GUEST, HOST, 1), waiting(HOST, GUEST, sent=sent)]) is None
    assert deadlock.find([waiting(GUEST, HOST, 1), finished(HOST, sent)]) is None


def test_messages_of_another_kind_or_to_another_member_do_not_help():
    sent = [(GUEST, "loss", 5), (ARBITER, "sum", 5)]
    assert deadlock.find([waiting(GUEST, HOST), waiting(HOST, GUEST, sent=sent)])


def test_a_chain_that_ends_at_a_member_that_computes_is_no_deadlock():
    assert deadlock.find([waiting(GUEST, HOST), waiting(HOST, ARBITER), attempt(ARBITER)]) is None


def test_a_finished_member_whose_traffic_is_unknown_may_have_sent():
    assert deadlock.find([waiting(GUEST, HOST), attempt(HOST, State.SUCCESS)]) is None


def test_nobody_waiting_is_no_deadlock():
    assert deadlock.find([]) is None
    assert deadlock.find([finished(GUEST), finished(HOST)]) is None
