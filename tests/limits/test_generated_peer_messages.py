"""Whatever a peer sends, the scheduler goes on, and what it refuses changes nothing."""

import json
import math
import shutil
from collections import Counter
from contextlib import suppress

import pytest

from fedflow.federation import letters
from fedflow.scheduler.exchange import Exchange
from fedflow.scheduler.protocol import Report, Snapshot
from fedflow.scheduler.tick import Scheduler
from fedflow.server import election
from fedflow.services.operation import answers
from fedflow.services.running import control, jobs
from fedflow.spec import frames
from fedflow.spec.attempt import Exit
from fedflow.spec.errors import FedflowError
from fedflow.store import events, lifecycle
from fedflow.store import jobs as stored
from fedflow.store.schema import JobRow
from tests.limits.generating import chances, example, mutate, picture, seeded

KEYS = ("ending", "origin", "gates", "sent", "awaits", "code", "run", "when", "on_success", "trained_by", "after")


class Ticking:
    """A site's real scheduler. Its attempts succeed at once, and its messages go into a list."""

    def __init__(self, site, peer):
        self.site, self.peer, self.sent = site, peer, []
        given = (site.db, site.home, site.settings, site.modules, election.win(site.db, lambda: None))
        self.exchange = Exchange(*given, lambda _, header: self.sent.append(header))
        self.scheduler = Scheduler(*given, "boot", self, self.exchange, lambda: frozenset([peer]), lambda *_: None)

    def launch(self, assignment):
        pass

    def poll(self, key):
        return Exit()

    def pending(self, key):
        return None

    def stop(self, key, force):
        pass

    def take(self, *headers):
        for header in headers:
            self.exchange.receive(self.peer, frames.parse(json.dumps(header).encode()))
        self.scheduler.tick()
        sent, self.sent = self.sent, []
        return sent

    def settle(self):
        """Remove every job, so that it is no part of the next example."""
        self.take()
        for job in self.site.db.rows(JobRow.select(JobRow.id)):  # or each picture would take longer than the last
            lifecycle.delete_job(self.site.db, stored.get(self.site.db, job["id"]).id, 0)  # it must still load
        events.prune(self.site.db, math.inf)
        shutil.rmtree(self.site.home.root / "jobs", ignore_errors=True)


@pytest.fixture
def talk(pair):
    """Both schedulers, and what each sent the other during a whole job."""
    guest, host = Ticking(pair[0], 10000), Ticking(pair[1], 9999)
    job_id = jobs.submit(guest.site, **example("probe")).job.id
    snapshots, reports, answered = [], [], []
    for _ in range(30):
        snapshots += (told := guest.take(*answered))
        reports += (answered := host.take(*told))
    assert stored.get(host.site.db, job_id).status.state == "success"
    return guest, host, snapshots, reports


def is_malformed(model, header):
    try:
        model.model_validate(header)
    except ValueError:
        return True
    return False


def deliver(side, model, header, seen):
    before = picture(side.site)
    sent = side.take(header)
    refused = any(reply["op"] == "report" and reply["closed"] and reply["stamp"] == [0, 0] for reply in sent)
    if refused or is_malformed(model, header):
        assert picture(side.site) == before
    seen["refused" if refused else "malformed" if is_malformed(model, header) else "taken"] += 1


def test_mutated_snapshots(talk):
    _, host, snapshots, _ = talk
    seen = Counter()

    @seeded(40, chances())
    def send(chance):
        job_id, place = str(chance.randrange(10**24, 10**25)), chance.choice([0, chance.randrange(len(snapshots))])
        for index, snapshot in enumerate(snapshots[: place + 2]):
            header = snapshot | {"job_id": job_id}
            if index == place:
                while host.take() or host.scheduler.count_running():
                    pass
                deliver(host, Snapshot, mutate(chance, header, KEYS) | {"op": "snapshot"}, seen)
            else:
                host.take(header)
        host.settle()

    send()
    assert len(seen) == 3, seen


def test_mutated_reports(talk):
    guest, _, _, reports = talk
    seen = Counter()

    @seeded(20, chances())
    def send(chance):
        job_id, place = jobs.submit(guest.site, **example("probe")).job.id, chance.randrange(len(reports))
        for report in reports[:place]:
            guest.take()
            guest.take(report | {"job_id": job_id})
        while guest.take() or guest.scheduler.count_running():
            pass
        deliver(guest, Report, mutate(chance, reports[place] | {"job_id": job_id}, KEYS) | {"op": "report"}, seen)
        control.stop_all(guest.site, [job_id])
        guest.settle()

    send()
    assert seen["malformed"] and seen["taken"], seen


def test_mutated_questions_are_answered_or_refused_and_change_nothing(pair):
    guest, host = pair
    plan = jobs.check(guest, **example("hetero_lr")).documents.plan.for_party(10000).model_dump(mode="json")
    before, answered = picture(host), []

    @seeded(200, chances())
    def ask(chance):
        body = json.loads(json.dumps(mutate(chance, {"plan": plan}, KEYS)))
        with suppress(FedflowError):  # the topic "link" dials, and reads no body
            answered.append(json.dumps(answers.answer(host, 9999, chance.choice(["check"] * 8 + ["grants", ""]), body)))

    ask()
    assert answered and picture(host) == before


def test_a_letters_address_is_refused_or_names_one_file_in_its_box():
    address, taken = ["1" * 25, "lr", 0, ["guest", 9999], ["host", 10000], "gradient", 3], []

    @seeded(300, chances())
    def parse(chance):
        with suppress(frames.FrameError):
            taken.append(letter := letters.parse(mutate(chance, address)))
            assert letters.from_path(letter.box, letter.file) == letter
            assert not {"/", "\0"} & set(letter.box + letter.file)

    parse()
    assert taken
