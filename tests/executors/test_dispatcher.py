from contextlib import closing
from pathlib import Path

import pytest

from fedflow.executors.dispatcher import Dispatcher
from fedflow.executors.engine import Entry, Order
from fedflow.executors.slurm import SlurmEngine
from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store import settings
from tests.sites import wait_for


class Engine:
    """Its first answer to a submission is lost, before or after it takes the order."""

    title = "Mock"

    def __init__(self, takes_it):
        self.takes_it, self.silent, self.taken, self.surveys = takes_it, True, [], []

    def submit(self, order):
        silent, self.silent = self.silent, False
        if self.takes_it or not silent:
            self.taken.append(order.name)
        if silent:
            raise Unavailable("no answer")

    def survey(self, names):
        self.surveys.append(sorted(names))
        return [Entry(name, "1", "queued") for name in self.taken]

    def close(self):
        pass


@pytest.mark.parametrize("takes_it", [False, True])
def test_an_unanswered_submission_leaves_one_copy_and_one_survey_covers_all(takes_it):
    engine = Engine(takes_it)
    with closing(Dispatcher(engine, 0.01)) as dispatcher:
        cases = [dispatcher.follow(name, Order(name, ("true",), Path(), 1, None)) for name in "abc"]
        wait_for(lambda: all(case.entry for case in cases))
        seen = len(engine.surveys)
        wait_for(lambda: len(engine.surveys) > seen + 2)
    assert sorted(engine.taken) == engine.surveys[-1] == ["a", "b", "c"]
    assert dispatcher.problem is None


def test_settings_that_cannot_work_are_refused_by_name():
    with pytest.raises(Invalid, match="worker_address"):
        settings.check({"executor": "slurm", "worker_host": "0.0.0.0"})
    with pytest.raises(Invalid, match="slurm_options"):
        settings.check({"slurm_options": ["script.sh"]})
    for name in ("--array", "--arr", "--version", "--cpus-per-task", "--out"):
        with pytest.raises(Invalid, match=f"cannot hold {name}:"):
            SlurmEngine(settings.check({"slurm_options": ["--constraint=avx2", "--wait-all-nodes=1", f"{name}=2"]}))
