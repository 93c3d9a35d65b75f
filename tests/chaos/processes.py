"""Find a site's processes from outside, by its home in their command lines, and signal them."""

import os
import signal
from collections import defaultdict
from contextlib import suppress

import psutil

from tests.sites import is_gone, wait_for


def of(server):
    """Every live process of the site, whoever its parent is now."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if str(server.home.root) in process.cmdline():
                found.append(process)
    return found


def by_part(server):
    """Lists of processes by their part in the site. A process that plays none is a `stray`."""
    everything, parents, sessions, forked = {}, {}, {}, set()
    for process in of(server):
        with suppress(psutil.Error, OSError):
            parents[process.pid], sessions[process.pid] = process.ppid(), os.getsid(process.pid)
            if "fedflow.executors.fork_server" in process.cmdline():
                forked.add(process.pid)
            everything[process.pid] = process
    own, supervisor = everything.keys() - forked, server.process.pid
    fork_servers = {pid for pid in forked if parents[pid] in own}
    sites = {parents[pid] for pid in fork_servers}
    masters = {pid for pid in own - sites if parents[pid] == supervisor and any(parents[p] == pid for p in own)}
    tasks = {pid for pid in forked if sessions[pid] != pid and sessions[pid] not in fork_servers}
    parts = {
        "supervisor": {supervisor},
        "site process": sites,
        "API master": masters,
        "API worker": {pid for pid in own if parents[pid] in masters},
        "fork server": fork_servers,
        "keeper": {sessions[pid] for pid in tasks},
        "task": tasks,
    }
    found = defaultdict(list)
    for pid, process in everything.items():
        found[next((part for part, pids in parts.items() if pid in pids), "stray")].append(process)
    return found


def send(processes, number):
    """Whether the signal reached any."""
    reached = False
    for process in processes:
        with suppress(psutil.Error):
            if not is_gone(process.pid):
                process.send_signal(number)
                reached = True
    return reached


def kill_together(find):
    """Freeze them all first, so that none can react to another's death."""
    frozen = set()
    while new := set(find()) - frozen:
        send(new, signal.SIGSTOP)
        frozen |= new
    send(frozen, signal.SIGKILL)
    wait_for(lambda: all(is_gone(process.pid) for process in frozen), "killed processes to go")
