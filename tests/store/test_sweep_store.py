from dataclasses import replace

import peewee
import pytest

from fedflow.spec.errors import Conflict
from fedflow.spec.plan import Metric
from fedflow.spec.states import State
from fedflow.spec.sweep import Definition, Status, Sweep, Trial, conclude, count
from fedflow.spec.sweep_search import Search
from fedflow.spec.sweep_space import Axis
from fedflow.store import sweeps


def test_a_sweep_is_read_as_written_and_takes_each_trial_once(db):
    search = Search(
        kind="grid",
        axes=(Axis(path="lr.alpha", kind="list", values=(1, 0.5, None, "é")),),
        trials=4,
        seed=None,
        metric=Metric(component="lr", name="loss"),
        maximize=False,
        goal=None,
        budget_seconds=None,
        max_running=1,
        max_failures=None,
    )
    definition = Definition(conf={}, dsl={}, search=search, tags=(), priority=0, reuse=True)
    first, second = (Sweep(digit * 25, name, definition, Status(1.5)) for digit, name in ("1a", "2A"))
    sweeps.insert(db, first)
    sweeps.insert(db, second)
    with pytest.raises(Conflict, match="already has the name a"):
        sweeps.insert(db, replace(first, id="3" * 25))

    trial = Trial(1, search.point(1), State.WAITING, "4" * 25)
    with db.writing():
        sweeps.add_trial(db, first.id, trial)
    with pytest.raises(peewee.IntegrityError), db.writing():
        sweeps.add_trial(db, first.id, replace(trial, job_id="5" * 25))
    assert sweeps.trials(db, first.id, only_open=True) == [trial]

    trial = replace(trial, state=State.SUCCESS, score=0.25)
    first = conclude(count(first, None, trial), 2.5, stop=True)
    with db.writing():
        sweeps.save_trial(db, first.id, trial)
        sweeps.save(db, first)
    assert (sweeps.trials(db, first.id), sweeps.trials(db, first.id, only_open=True)) == ([trial], [])
    assert sweeps.find(db, "a") == sweeps.find(db, first.id) == first
    assert (sweeps.running(db), sweeps.page(db, 1, 5)) == ([second], ([first], 2))
    assert (sweeps.job_ids(db, first.id), sweeps.reruns(db, [trial.job_id]), sweeps.reruns(db, [])) == ([], {}, {})
