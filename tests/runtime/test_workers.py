import os

import pytest

from fedflow.runtime.workers import map_in_forks
from fedflow.spec.causes import TaskError

# The test process has threads, which a task's process has not.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def test_batches_run_in_other_processes_and_come_back_in_order():
    offset = 7
    results = map_in_forks(lambda batch: (batch + offset, os.getpid()), range(50), cores=2)
    assert [value for value, _ in results] == list(range(7, 57))
    assert os.getpid() not in {pid for _, pid in results}


def test_a_batchs_error_reaches_the_task():
    def refuse(batch):
        raise TaskError("bad_input", f"batch {batch}")

    with pytest.raises(TaskError, match="batch 0") as raised:
        map_in_forks(refuse, range(2), cores=2)
    assert raised.value.code == "bad_input"


def test_a_worker_that_dies_fails_the_task():
    with pytest.raises(TaskError, match="worker of the task was killed"):
        map_in_forks(os._exit, [1, 1], cores=2)
