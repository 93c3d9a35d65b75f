import hashlib
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from fedflow.components import catalog
from fedflow.federation import letters
from fedflow.federation.border import Border
from fedflow.federation.letters import Letter, Route
from fedflow.federation.mailboxes import Mailboxes
from fedflow.home import Home
from fedflow.spec.causes import TaskError
from fedflow.spec.frames import FrameError
from fedflow.spec.members import Member
from fedflow.spec.planning import plan_job
from fedflow.store.settings import Settings
from tests.sites import probe_job

JOB = "2026010100000000000000001"
GUEST, HOST, OTHER = Member("guest", 1), Member("host", 2), Member("host", 3)
KEYS = {party: X25519PrivateKey.generate() for party in (1, 2, 3)}


def site(folder, party, open_from=0):
    plan = plan_job(*probe_job(1, (2, 3)), modules=catalog.installed(), local_party=1, peers=(2, 3), seed=0).plan
    plan = plan.model_copy(update={"seal_keys": {p: k.public_key().public_bytes_raw().hex() for p, k in KEYS.items()}})
    (folder / str(party)).mkdir(exist_ok=True)
    border = Border(Home(folder / str(party)), Settings(party_id=party), catalog.installed(), refuse=None)
    mailboxes = Mailboxes(folder / str(party) / "mail", party, KEYS[party], border)
    mailboxes.set_routes({JOB: Route(plan, {"probe_0": open_from})})
    return mailboxes


def hand(mailboxes, letter, carrier, body=b"hello", step=7):
    """What the site then holds of the letter."""
    draft = mailboxes.draft(letter, carrier)
    for start in range(0, len(body), step):
        draft.write(body[start : start + step])
    mailboxes.post(letter, draft)
    path = Path(mailboxes.path(letter))
    return path.read_bytes() if path.exists() else None


def letter(sender, receiver, attempt=0):
    return Letter(JOB, "probe_0", attempt, sender, receiver, "ping", 0)


def test_a_letter_counts_only_if_its_carrier_is_its_sender(tmp_path):
    coordinator = site(tmp_path, 1)
    assert hand(coordinator, letter(HOST, GUEST), carrier=3) is None
    assert hand(coordinator, letter(Member("host", 4), GUEST), carrier=4) is None
    assert hand(coordinator, letter(Member("arbiter", 2), GUEST), carrier=2) is None
    assert hand(coordinator, letter(HOST, GUEST), carrier=None) is None
    assert hand(coordinator, letter(HOST, GUEST), carrier=2) == b"hello"


def test_a_letter_is_kept_through_a_restart_until_its_next_holder_has_it(tmp_path):
    hand(site(tmp_path, 1), letter(GUEST, HOST), carrier=None)
    restarted = site(tmp_path, 1)
    restarted.delivered(letter(GUEST, HOST), 3)
    assert list(restarted.bound_for(2)) == [letter(GUEST, HOST)]
    restarted.delivered(letter(GUEST, HOST), 2)
    assert not list(restarted.bound_for(2))


def test_a_task_cannot_swap_the_bytes_of_a_letter_that_waits_to_leave(tmp_path):
    mailboxes = site(tmp_path, 1)
    hand(mailboxes, letter(GUEST, HOST), carrier=None)
    assert hand(mailboxes, letter(GUEST, HOST), carrier=None, body=b"other") == b"hello"


def test_letters_are_dropped_once_their_attempt_is_over(tmp_path):
    hand(site(tmp_path, 1), letter(HOST, GUEST), carrier=2)
    later = site(tmp_path, 1, open_from=1)
    assert hand(later, letter(HOST, GUEST), carrier=2) is None
    assert hand(later, letter(HOST, GUEST, attempt=1), carrier=2) == b"hello"


@pytest.mark.parametrize("body", [b"", b"a secret between hosts" * 9])
def test_a_relayed_letter_opens_only_unchanged_and_at_its_own_address(tmp_path, body):
    address = letter(HOST, OTHER)
    sealed = hand(site(tmp_path, 2), address, None, body)
    assert b"secret" not in sealed
    assert hand(site(tmp_path, 1), address, 2, sealed) == sealed
    receiver = site(tmp_path, 3)
    changed = sealed[:-1] + bytes([sealed[-1] ^ 1])
    for wrong in [(address, changed), (address, sealed[:20]), (address._replace(sequence=1), sealed)]:
        with pytest.raises(TaskError, match="relayed"):
            hand(receiver, wrong[0], 1, wrong[1])
    assert hand(receiver, address, 1, sealed) == body


def test_a_letter_that_its_task_repeats_to_a_restarted_server_is_not_sealed_again(tmp_path):
    address = letter(HOST, OTHER)
    sealed = hand(site(tmp_path, 2), address, None)
    restarted = site(tmp_path, 2)
    assert hand(restarted, address, None) == sealed
    assert restarted.border.note_letter("out", 1, address, len(sealed), "digest")
    restarted.delivered(address, 1)
    assert hand(restarted, address, None) is None
    assert hand(site(tmp_path, 2), address, None) is None
    assert hand(restarted, address._replace(sequence=1), None)


@pytest.mark.parametrize(("address", "stored_first"), [(letter(HOST, GUEST), False), (letter(HOST, OTHER), True)])
def test_only_a_letter_that_its_task_could_repeat_exactly_leaves_before_it_is_stored(tmp_path, address, stored_first):
    host, left = site(tmp_path, 2), []
    host.forward = lambda party, _, contents: left.append((party, contents, host.stored(address) is not None))
    kept = hand(host, address, None)
    assert left == [(1, (len(kept), hashlib.sha256(kept).hexdigest(), kept), stored_first)]


def test_a_letter_that_reached_its_receiver_and_cannot_be_stored_is_not_acknowledged(tmp_path):
    guest, address, received = site(tmp_path, 1), letter(HOST, GUEST), []
    guest.expect(address, lambda _, contents: received.append(contents.body))
    Path(guest.path(address)).mkdir(parents=True)
    with pytest.raises(TaskError, match="could not be stored"):
        hand(guest, address, 2)
    assert received == [b"hello"]
    assert not list(tmp_path.glob("1/mail/*/*.partial"))


@pytest.mark.parametrize("size", [10, 1_000_000])
def test_a_letter_whose_attempt_ends_while_it_comes_in_leaves_nothing(tmp_path, size):
    guest = site(tmp_path, 1)
    draft = guest.draft(letter(HOST, GUEST), 2)
    guest.set_routes({})
    draft.write(bytes(size))
    guest.post(letter(HOST, GUEST), draft)
    assert not list(tmp_path.glob("1/mail/*"))


def test_a_pinned_key_wins_over_the_coordinators(tmp_path):
    sealed = hand(site(tmp_path, 2), letter(HOST, OTHER), None)
    receiver = site(tmp_path, 3)
    receiver.pinned_keys = {2: X25519PrivateKey.generate().public_key().public_bytes_raw().hex()}
    with pytest.raises(TaskError, match="pinned"):
        hand(receiver, letter(HOST, OTHER), 1, sealed)


@pytest.mark.parametrize("field", [0, 1, 5])
@pytest.mark.parametrize("text", ["../x", "a.b", "", "a\n", "a/b"])
def test_no_address_can_become_another_path(field, text):
    address = list(letter(HOST, GUEST))
    address[field] = text
    with pytest.raises(FrameError):
        letters.parse(address)


def test_a_standalone_site_that_has_a_key_passes_letters_between_hosts_as_they_are(tmp_path):
    plan = plan_job(*probe_job(1, (2, 3)), modules=catalog.installed(), local_party=None, peers=(), seed=0).plan
    border = Border(Home(tmp_path), Settings(), catalog.installed(), refuse=None)
    mailboxes = Mailboxes(tmp_path / "mail", None, KEYS[1], border)
    mailboxes.set_routes({JOB: Route(plan, {"probe_0": 0})})
    assert hand(mailboxes, letter(HOST, OTHER), None) == b"hello"
