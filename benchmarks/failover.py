"""Time how long a standby server takes to schedule, and to be linked to a peer again, when the other one fails."""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.databases import database_name, database_server
from tests.failover import frozen, scheduling_first, twins
from tests.sites import probe_job, wait_for

TARGET = 10.0


def kill(leader, mysql, stack):
    leader.kill()


def freeze(leader, mysql, stack):
    stack.enter_context(frozen(leader.own_processes()))


def freeze_in_transactions(leader, mysql, stack):
    """The scheduler and the API are both frozen while they queue for the writers' lock, and get it in turn."""
    processes, before = leader.own_processes(), mysql.lock_waits()
    with mysql.connect(database_name(leader.settings["database_url"])) as blocker, blocker.cursor() as cursor:
        blocker.begin()
        cursor.execute("SELECT id FROM site FOR UPDATE")
        wait_for(lambda: mysql.lock_waits() > before, "a renewal to wait")
        pool = stack.enter_context(ThreadPoolExecutor(8))
        for _ in range(8):
            pool.submit(leader.submit, *probe_job(hosts=[]))
        wait_for(lambda: mysql.lock_waits() > before + 1, "a submit to wait")
        stack.enter_context(frozen(processes))


def measure(fault, folder, mysql):
    with twins(folder, mysql.new_url()) as site, ExitStack() as stack:
        leader, standby = scheduling_first(site)
        standby.wait(standby.submit(*probe_job()))
        fault(leader, mysql, stack)
        began = time.perf_counter()
        standby.wait_until_scheduling()
        scheduling = time.perf_counter() - began
        standby.wait_for_links()
        return scheduling, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs, missed = parser.parse_args().runs, False
    with tempfile.TemporaryDirectory() as folder, database_server(Path(folder) / "database") as mysql:
        for fault in (kill, freeze, freeze_in_transactions):
            times = [measure(fault, Path(folder) / f"{fault.__name__}{run}", mysql) for run in range(runs)]
            scheduling, linked = (f"{min(each):.1f} to {max(each):.1f} s" for each in zip(*times, strict=True))
            print(f"{fault.__name__}: scheduling after {scheduling}, linked after {linked} ({runs} runs)", flush=True)
            missed |= max(times)[0] > TARGET
    sys.exit(missed)


if __name__ == "__main__":
    main()
