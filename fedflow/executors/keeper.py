"""The small parent of an attempt. It outlives the server, ends the attempt when it must, and records the exit.

The keeper leads a session of its own. The task is its child, and leads a process group in that session.
"""

import ctypes
import logging
import os
import resource
import select
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import psutil

from fedflow import __version__, doorbell
from fedflow.executors import record, task
from fedflow.executors.limits import Limits
from fedflow.runtime.assignment import SCRATCH, Assignment
from fedflow.runtime.line import Pass
from fedflow.spec.attempt import Cost, Exit
from fedflow.spec.module import Module

log = logging.getLogger("fedflow.task")
_OUTSIDE_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_CAUGHT = (signal.SIGTERM, record.FORCE, signal.SIGCHLD)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def in_child(body: Callable[[], None]) -> NoReturn:
    """Run the rest of a forked process, which must never return into its parent's code."""
    status = 1
    try:
        body()
        status = 0
    except BaseException:  # noqa: BLE001 - reported, and then the process ends
        traceback.print_exc()
    finally:
        os._exit(status)


def adopt_orphans() -> None:
    """So that descendants that leave their group or session can still be found."""
    if _prctl:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_at_parents_death(number: int) -> None:
    if _prctl:
        _prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def keep(assignment: Assignment, module: Module | None, remote: Pass | None = None) -> None:
    os.setsid()
    home, folder = assignment.site, assignment.site.attempt(assignment.key)
    signals = _catch_signals()
    _redirect(assignment)
    claimed = record.claim(folder, shared=remote is not None)
    if claimed is None:
        return
    adopt_orphans()
    result, result_end = os.pipe()

    def run_task() -> None:
        claimed.close()
        os.setpgid(0, 0)
        os.chdir(folder)
        signal.set_wakeup_fd(-1)
        for number in _CAUGHT:
            signal.signal(number, signal.SIG_DFL)
        exit = task.run(assignment, module, remote)
        with suppress(OSError):
            sys.stdout.flush()
        with os.fdopen(result_end, "wb") as pipe:
            pipe.write(record.EXIT.dump_json(exit) + b"\n")

    if (pid := os.fork()) == 0:
        in_child(run_task)
    with suppress(OSError):  # whichever of the two runs first makes the group
        os.setpgid(pid, pid)

    exit = _watch(pid, signals, result, assignment)
    _signal_group(pid, signal.SIGKILL)
    kill_descendants()
    shutil.rmtree(folder / SCRATCH, ignore_errors=True)
    record.close(claimed, exit)
    doorbell.ring(home.socket)


def _catch_signals() -> int:
    """A descriptor that yields the number of each signal that is caught."""
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    for number in _CAUGHT:
        signal.signal(number, lambda *_: None)
    return read_end


def _redirect(assignment: Assignment) -> None:
    file = os.open(assignment.site.log(assignment.key), os.O_WRONLY | os.O_APPEND)
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (file, 1), (file, 2)):
        os.dup2(source, target)


def _watch(pid: int, signals: int, result: int, assignment: Assignment) -> Exit:
    limits, said = Limits(assignment), b""
    reason: Exit | None = None  # why the keeper is ending the task
    next_look = time.monotonic() + limits.interval
    while True:
        ready = select.select([signals, result], [], [], max(0.0, next_look - time.monotonic()))[0]
        if result in ready:
            said += os.read(result, 65_536)
            continue
        caught = os.read(signals, 256) if signals in ready else b""
        told = signal.SIGTERM in caught
        ended, status, usage = os.wait4(pid, os.WNOHANG)
        if ended:
            while select.select([result], [], [], 0)[0]:
                said += os.read(result, 65_536)
            exit = _exit(os.waitstatus_to_exitcode(status), usage, reason, said)
            # Whether a line counts must not depend on how soon after it the task ended.
            seen = reason if reason and reason.code in ("log_pattern", "bad_parameters") else None
            matched = exit.code is None and (seen or limits.last_match(lambda: _is_told_to_stop(signals)))
            return replace(matched, cost=exit.cost) if matched else exit
        due = time.monotonic() >= next_look
        if due:
            next_look = time.monotonic() + limits.interval
        if record.FORCE in caught or (reason and due):
            reason = reason or Exit("lost", "it was stopped")
            _signal_group(pid, signal.SIGKILL)
        elif not reason and (reason := Exit("lost", "it was stopped") if told else limits.breach() if due else None):
            log.warning("Ending the task, because %s. Its stack follows.", reason.detail)
            _signal_group(pid, signal.SIGTERM)
            _signal_group(pid, signal.SIGCONT)
            next_look = time.monotonic() + assignment.grace_seconds


def _is_told_to_stop(signals: int) -> bool:
    caught = os.read(signals, 256) if select.select([signals], [], [], 0)[0] else b""
    return signal.SIGTERM in caught or record.FORCE in caught


def _signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def kill_descendants() -> None:
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        for descendant in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                descendant.kill()
        time.sleep(0.005)


def _exit(code: int, usage: resource.struct_rusage, reason: Exit | None, said: bytes) -> Exit:
    if said.endswith(b"\n"):
        exit = record.EXIT.validate_json(said)
    elif reason or -code in _OUTSIDE_KILLS:
        exit = reason or Exit("lost", "the task's process was killed")
    elif code < 0:
        exit = Exit("crashed", f"the task's process died of signal {-code} ({signal.strsignal(-code)})")
    else:
        exit = Exit("crashed", f"the task's process exited with status {code} and no result")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cost = replace(exit.cost or Cost(), cpu_seconds=usage.ru_utime + usage.ru_stime, peak_memory_mb=megabytes)
    return replace(exit, cost=replace(cost, release=__version__))
