"""The limits that a keeper holds its task to: time, memory, what it logs, and doing something at all."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from fedflow.executors.log_watch import LogWatch
from fedflow.runtime.assignment import Assignment
from fedflow.spec.attempt import Exit

_LATE = 2.0  # the scheduler ends a late attempt first; the keeper does so when no server is there


class Limits:
    def __init__(self, assignment: Assignment) -> None:
        self.interval = 0.1 if assignment.memory_mb or assignment.log_pattern or assignment.timeout_seconds else 1.0
        self._counted, self._looked = 0.0, time.monotonic()
        self._log = assignment.log_pattern and LogWatch(assignment.site.log(assignment.key), assignment.log_pattern)
        self._assignment = assignment
        self._deadline = time.monotonic() + assignment.remaining_seconds + _LATE
        self._activity: list[object] = []
        self._idle_checks = 0  # counted, not timed: a machine that was paused has not stalled

    def breach(self) -> Exit | None:
        """Call it once every `interval`."""
        if time.monotonic() >= self._deadline:
            return Exit("lost", "the job ran out of time")
        if (timeout := self._assignment.timeout_seconds) and self._count_time() >= timeout:
            return Exit("task_timeout", f"the attempt was still running after its timeout of {timeout:g} s")
        if self._log and (matched := self._log.look()):
            return matched
        megabytes, activity = self._measure()
        self._idle_checks = self._idle_checks + 1 if activity == self._activity else 0
        self._activity = activity
        limit, patience = self._assignment.memory_mb, self._assignment.stall_seconds
        if limit and megabytes > limit:
            return Exit("out_of_memory", f"the task held {megabytes:.0f} MB, and this site's limit is {limit} MB")
        if self._idle_checks * self.interval >= patience:
            return Exit("stalled", f"the task used no processor time, and waited for no message, for {patience:g} s")
        return None

    def last_match(self, is_stopped: Callable[[], bool]) -> Exit | None:
        """Search the rest of the log of a task that has ended."""
        while self._log:
            if (matched := self._log.look()) or not self._log.behind:
                return matched
            if is_stopped() or time.monotonic() >= self._deadline:
                return Exit("lost", "it was stopped")
        return None

    def _count_time(self) -> float:
        earlier, self._looked = self._looked, time.monotonic()
        if not self._assignment.site.standby(self._assignment.key).exists():
            self._counted += self._looked - earlier
        return self._counted

    def _measure(self) -> tuple[float, list[object]]:
        held = 0
        activity: list[object] = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error), process.oneshot():
                held += self._memory(process)
                activity.append((process.pid, process.cpu_times()[:2], process.num_ctx_switches()))
        return held / 2**20, activity

    def _memory(self, process: psutil.Process) -> int:
        """A task's workers share its pages. Counting those once is slow, so it is done only where it could matter."""
        resident = int(process.memory_info().rss)
        if self._assignment.memory_mb and process.ppid() != os.getpid():
            return int(process.memory_full_info().uss)
        return resident
