"""A handle on one job at one site."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from fedflow.client import documents, drawing
from fedflow.client.progress import display
from fedflow.rest import Rest, has_ended
from fedflow.spec.errors import FedflowError

if TYPE_CHECKING:
    from pandas import DataFrame

_PATIENCE_SECONDS = 120  # for a server that is being restarted


class JobFailed(FedflowError):
    """A job that was waited for failed, was canceled or timed out. The message gives the cause."""

    code = "job_failed"


class Job:
    """Comes from a `Client`. It keeps only the id: each property and method asks the site."""

    def __init__(self, rest: Rest, job_id: str) -> None:
        self._rest, self._id = rest, job_id

    @property
    def id(self) -> str:
        return self._id

    @property
    def state(self) -> str:
        """waiting, running, suspended, success, failed, canceled or timeout."""
        return str(self.details()["state"])

    def details(self) -> dict[str, Any]:
        """All that the API says of the job: its name, cause, components, model version and more."""
        return self._rest.get("jobs", self.id)

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Self:
        """Wait for success. Raises JobFailed at any other end, and TimeoutError after `timeout` seconds.

        Neither a timeout nor an interrupt stops the job.
        """
        started = time.monotonic()
        patience = _PATIENCE_SECONDS if timeout is None else min(timeout, _PATIENCE_SECONDS)
        with display(progress) as show:
            for job in self._rest.watch(self.id, patience=patience):
                show(job)
                if timeout is not None and time.monotonic() - started >= timeout and not has_ended(job):
                    why = f" ({job['reason']})" if job["reason"] else ""
                    raise TimeoutError(f"Job {self.id} has not ended after {timeout:g} s: it is {job['state']}{why}.")
        if job["state"] != "success":
            raise JobFailed(f"Job {self.id} ended as {job['state']}. {drawing.explanation(job)}".strip())
        return self

    def stop(self, *, force: bool = False) -> Self:
        """Stop the job on every party; with `force`, without the grace period. One that has ended stays as it is."""
        return self._ask("stop", force=force)

    def suspend(self) -> Self:
        """Suspend the job at its next checkpoint or component boundary, or hold it if it has not started."""
        return self._ask("suspend")

    def resume(self) -> Self:
        """Resume a suspended job, or release a held one."""
        return self._ask("resume")

    def rerun(self, component: str | None = None, *, parameters: Mapping[str, Any] | None = None) -> Self:
        """Run an ended job again, from what failed or from `component`, with `parameters` as in `Client.submit`."""
        return self._ask("rerun", component=component, parameters=documents.plain(parameters or {}, "parameters"))

    def output(
        self, component: str, name: str = "data", *, role: str | None = None, party_id: int | None = None
    ) -> "DataFrame":
        """A table that a component made at this site. By default it is the initiator's, or the first local member's."""
        from fedflow.client import frames

        return frames.output(self._rest, self.id, component, name, role=role, party_id=party_id)

    def predictions(self, component: str | None = None) -> "DataFrame":
        """A predict job's scores: one row for each input row, in order. `not_scored` says why a row has none."""
        from fedflow.client import frames

        return frames.download(self._rest, "predictions", self.id, component=component)

    def metrics(self) -> "DataFrame":
        """A row for each score, such as an AUC, that a task at this site has reported."""
        from fedflow.client import frames

        return frames.metrics(self._rest, self.id)

    def curves(self) -> "DataFrame":
        """A row for each point of each curve, such as the loss, that a task at this site has reported."""
        from fedflow.client import frames

        return frames.curves(self._rest, self.id)

    def bins(self) -> "DataFrame":
        """A row for each count and each value, such as a WOE, of each bin that a task at this site has reported."""
        from fedflow.client import frames

        return frames.bins(self._rest, self.id)

    def trees(self) -> "DataFrame":
        """A row for each node of each tree that a task at this site has reported."""
        from fedflow.client import frames

        return frames.trees(self._rest, self.id)

    def logs(self) -> "DataFrame":
        """A row for each message of each attempt at this site, oldest first."""
        from fedflow.client import frames

        return frames.logs(self._rest, self.id)

    def _ask(self, action: str, **body: object) -> Self:
        self._rest.post("jobs", self.id, action, body=body)
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Job) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<fedflow.Job {self.id}>"

    def _repr_html_(self) -> str:
        return drawing.html(self.details())
