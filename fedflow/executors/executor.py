"""What the scheduler needs from whatever runs attempts."""

from typing import Protocol

from fedflow.home import AttemptKey
from fedflow.runtime.assignment import Assignment
from fedflow.spec.attempt import Exit


class Executor(Protocol):
    """No call waits for an attempt. `poll` and `stop` also work on attempts that an earlier server launched."""

    def wait_until_ready(self) -> None: ...

    def launch(self, assignment: Assignment) -> None: ...

    def poll(self, key: AttemptKey) -> Exit | None:
        """None while the attempt may be running. An Exit promises that nothing of it runs, or ever will."""

    def pending(self, key: AttemptKey) -> str | None:
        """Why the attempt had not started when it was last polled, if it waits for a machine."""

    def stop(self, key: AttemptKey, *, force: bool) -> None:
        """Ask the attempt to end, with the code `lost`; with `force`, it gets no grace period. May be repeated."""

    def revive(self) -> None:
        """Replace whatever of the executor itself has died. Called before each tick."""

    def close(self) -> None:
        """Attempts go on; the next server adopts them."""
