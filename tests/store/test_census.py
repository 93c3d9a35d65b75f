from fedflow.store import census
from fedflow.store.schema import JobRow


def test_open_jobs_are_counted_by_state_and_held_ones_are_not_in_line(db):
    kinds = ["waiting parked", "waiting active", "waiting aside", "running active", "success closed", "failed active"]
    rest = dict.fromkeys(("version", "coordinator", "created", "deadline"), 0)
    rest |= dict.fromkeys(("job_type", "keywords", "lane", "note", "status"), "")
    with db.writing():
        for number, (state, phase) in enumerate(map(str.split, kinds)):
            db.change(JobRow.insert(id=str(number), state=state, phase=phase, **rest))
    assert census.take(db) == census.Census({"waiting": 3, "running": 1, "suspended": 0}, 2)
