from dataclasses import replace

import pytest

from fedflow.components import catalog
from fedflow.spec import planning
from fedflow.spec.job import Documents, new_job
from fedflow.spec.states import State
from fedflow.store import jobs, labels, tags, trained
from fedflow.store.migrate import migrate


def add(db, state=State.SUCCESS, model=True):
    conf = {
        "dsl_version": 2,
        "initiator": {"role": "guest", "party_id": 1},
        "role": {"guest": [1]},
        "component_parameters": {"common": {"reader": {"table": {"namespace": "a", "name": "b"}}}},
    }
    components = {"reader": {"module": "Reader", "output": {"data": ["data"]}}}
    if model:
        wires = {"input": {"data": {"data": ["reader.data"]}}, "output": {"model": ["model"]}}
        components["transform"] = {"module": "DataTransform", **wires}
    dsl = {"components": components}
    plan = planning.plan_job(conf, dsl, modules=catalog.installed(), local_party=None, peers=(), seed=0).plan
    job = new_job(jobs.new_id(db, 1000.0), plan, None, 1000.0, 60)
    job = replace(job, status=replace(job.status, state=state))
    jobs.insert(db, job, Documents(plan=plan, dsl=dsl, conf=conf, pipeline_dsl={}))
    return job


def test_models_are_listed_also_after_an_upgrade_and_follow_a_renamed_tag(db):
    older, _, _, newer = add(db), add(db, State.FAILED), add(db, model=False), add(db)
    assert trained.newest(db, 0, 10) == ([newer.id, older.id], 2)

    db.engine.execute_sql("UPDATE job SET has_model = NULL")
    db.engine.execute_sql("DELETE FROM migration WHERE number = 4")
    with db.engine.migrating():
        migrate(db.engine)
    assert trained.newest(db, 1, 10) == ([older.id], 2)

    labels.write(db, older, labels.Labels(tags=("best", "Best")))
    tags.declare(db, "unused", "for later")
    tags.retire(db, "best", "good")
    assert tags.descriptions(db) == {"Best": None, "good": None, "unused": "for later"}
    assert trained.newest(db, 0, None, "good") == ([older.id], 1)


@pytest.mark.parametrize("database_url", [None])
def test_listing_models_reads_no_other_job(db):
    add(db)

    def steps():
        counted = []
        db.engine.connection().set_progress_handler(lambda: counted.append(1), 1)
        trained.newest(db, 0, 10)
        db.engine.connection().set_progress_handler(None, 1)
        return len(counted)

    steps()  # the first also prepares the statements
    alone = steps()
    with db.writing():
        for _ in range(30):
            add(db, model=False)
    assert steps() < alone + 30
