"""A map with a lender that behaves well or badly. tests/executors/test_ray.py has the real one."""

import os
import pickle
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Client, Listener

import pytest

from fedflow.runtime import borrowing, workers
from fedflow.runtime.borrowing import Lender, run_chunk
from fedflow.runtime.workers import map_in_forks
from fedflow.spec.causes import TaskError

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@contextmanager
def lending(answer):
    """Yields a lender, and the indexes that it has been sent. If `answer(function, chunk)` is None, it says nothing."""
    asked = []

    def serve():
        with listener.accept() as connection, suppress(EOFError, OSError):
            function = connection.recv_bytes()
            while True:
                index, chunk = connection.recv()
                asked.append(index)
                if (said := answer(function, chunk)) is not None:
                    connection.send((index, said))

    with tempfile.TemporaryDirectory() as folder, Listener(f"{folder}/lender") as listener:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield Lender(2, listener.address), asked
        finally:
            Client(listener.address).close()
            thread.join()


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(workers, "_SMALL_MAP", 0)


def square(batch):
    return batch * batch


def hang_in_a_fork(parent, batch):
    while batch and os.getpid() != parent:
        time.sleep(1)
    return batch


def hang_up(function, chunk):
    raise EOFError


def test_a_map_that_is_soon_done_borrows_nothing(monkeypatch):
    monkeypatch.setattr(workers, "_SMALL_MAP", 100)
    with lending(run_chunk) as (lender, asked):
        assert map_in_forks(square, range(9), 1, lender) == [square(batch) for batch in range(9)]
    assert asked == []


def test_a_worker_that_repeats_a_lent_chunk_is_not_waited_for(at_once):
    with lending(run_chunk) as (lender, asked):
        assert map_in_forks(partial(hang_in_a_fork, os.getpid()), range(3), 1, lender) == [0, 1, 2]
    assert asked == [2, 1]


@pytest.mark.parametrize("answer", [lambda *_: None, lambda *_: "a node died", hang_up])
def test_the_task_does_the_batches_that_do_not_come_back(at_once, answer):
    with lending(answer) as (lender, asked):
        assert map_in_forks(square, range(9), 1, lender) == [square(batch) for batch in range(9)]
    assert asked[0] == 8


def test_a_function_that_cannot_be_shipped_runs_here_with_one_warning(at_once, caplog):
    with lending(run_chunk) as (lender, asked):
        for _ in range(2):
            assert map_in_forks(lambda batch: -batch, range(4), 1, lender) == [0, -1, -2, -3]
    assert asked == []
    assert caplog.text.count("the task runs them itself") == 1


def refuse_three(batch):
    if batch == 3:
        raise TaskError("bad_input", "batch 3")


def test_a_lent_batchs_error_reaches_the_task_as_itself(at_once):
    with lending(lambda *_: "TaskError: batch 3") as (lender, asked), pytest.raises(TaskError) as raised:
        map_in_forks(refuse_three, range(4), 1, lender)
    assert (asked[0], raised.value.code) == (3, "bad_input")


def test_a_node_with_another_release_runs_no_batch():
    function = pickle.dumps(("0.0.0", [], pickle.dumps(square)))
    with pytest.raises(RuntimeError, match=f"a node has fedflow {borrowing.__version__}"):
        run_chunk(function, pickle.dumps([1]))
