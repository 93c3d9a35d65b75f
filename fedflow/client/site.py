"""A running site, as Python code sees it."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from fedflow.client import documents, predicting
from fedflow.client.documents import Document
from fedflow.client.job import Job
from fedflow.home import DEFAULT_HOME, Home
from fedflow.rest import Rest
from fedflow.spec.errors import Invalid
from fedflow.spec.ids import split_table_name

if TYPE_CHECKING:
    from pandas import DataFrame

    from fedflow.spec.events import Event

_log = logging.getLogger("fedflow")


class Client:
    """A site, by its `url` and `token` or by its `home`.

    With neither, it is the one that the command line would use: FEDFLOW_URL, or FEDFLOW_HOME, or ~/.fedflow.
    Whatever the site refuses, and any failure to reach it, is raised as a FedflowError.
    """

    def __init__(
        self, url: str | None = None, *, token: str | None = None, home: str | os.PathLike[str] | None = None
    ) -> None:
        if home is not None and url is not None:
            raise Invalid("Give `url` or `home`, not both.")
        if home is None and url is None:
            url = os.environ.get("FEDFLOW_URL") or None
        if url is not None:
            self._rest = Rest(url, (os.environ.get("FEDFLOW_TOKEN", "") if token is None else token).strip())
        elif token is not None:
            raise Invalid("`token` goes with `url`. A home has its own token.")
        elif home == "":
            raise Invalid("`home` is empty.")
        else:
            self._rest = Rest(Home.at(home or os.environ.get("FEDFLOW_HOME") or DEFAULT_HOME))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. Jobs keep running."""
        self._rest.close()

    def upload(self, frame: "DataFrame", table: str, *, id_column: str = "id", drop: bool = False) -> None:
        """Store a DataFrame as the table `namespace.name`; with `drop`, in place of one of that name.

        `id_column` names a column or the index. A value that would not be stored as it is gets refused.
        """
        from fedflow.client import uploading

        namespace, name = split_table_name(table)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "rows.parquet")
            options = uploading.write_parquet(frame, id_column, path)
            with path.open("rb") as file:
                uploaded = self._rest.upload("tables", namespace, name, file=file, drop=drop, **asdict(options))
        for note in uploaded["notes"]:
            _log.warning("Table %s: %s", table, note)

    def table(self, table: str, /) -> "DataFrame":
        """The uploaded table `namespace.name`, with its types."""
        from fedflow.client import frames

        return frames.download(self._rest, "tables", *split_table_name(table))

    def submit(
        self,
        conf: Document,
        dsl: Document | None = None,
        *,
        parameters: Mapping[str, Any] | None = None,
        name: str | None = None,
        tags: Sequence[str] = (),
        priority: int = 0,
        held: bool = False,
        after: Job | str | None = None,
        reuse: bool = False,
        idempotency_key: str | None = None,
    ) -> Job:
        """Submit a conf and a DSL, each a dict or the path of a JSON file. The conf or its model may hold the DSL.

        `parameters` change a copy of the conf: {"lr.alpha": 0.1} for all members, {"host[0].lr.alpha": 0.1} for one.
        """
        settings, graph = documents.load(conf, "conf"), None if dsl is None else documents.load(dsl, "DSL")
        if parameters:
            settings = documents.changed(settings, graph, parameters)
        after = after.id if isinstance(after, Job) else after
        options = {"name": name, "tags": tags, "priority": priority, "held": held, "after": after, "reuse": reuse}
        submitted = self._rest.submit(settings, graph, key=idempotency_key, **documents.plain(options, "options"))
        return self._accepted(submitted)

    def predict(
        self,
        model: Job | str,
        table: "DataFrame | str",
        parties: Mapping[int, str] | None = None,
        *,
        component: str | None = None,
        id_column: str = "id",
        timeout: float | None = None,
        progress: bool = True,
    ) -> "DataFrame":
        """Score new rows with a training job, a deployed version or a model tag, and wait as `Job.wait` does.

        `table` is a table's name, or a DataFrame to upload. `parties` names each other party's table by its id.
        The result has one row for each row of `table`, in order; `not_scored` says why a row has no score.
        """
        from fedflow.client import uploading  # without pandas, this fails before the job and not after it

        if not isinstance(table, str):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "rows.parquet")
                options = asdict(uploading.write_parquet(table, id_column, path))
                with path.open("rb") as file:
                    table, notes = predicting.upload(self._rest, file, options)
            for note in notes:
                _log.warning("Table %s: %s", table, note)
        reference = model.id if isinstance(model, Job) else model
        job = self._accepted(predicting.submit(self._rest, reference, table, parties or {}, component))
        return job.wait(timeout, progress=progress).predictions()

    def _accepted(self, submitted: Mapping[str, Any]) -> Job:
        for note in submitted["notes"]:
            _log.warning("Job %s: %s: %s", submitted["job_id"], note["path"], note["message"])
        return Job(self._rest, submitted["job_id"])

    def job(self, reference: str, /) -> Job:
        """The job with this name or id, or with this unique start or end of an id."""
        return Job(self._rest, self._rest.get("jobs", reference)["job_id"])

    def jobs(self, *, state: str | None = None, tag: str | None = None) -> list[Job]:
        """This site's jobs, newest first."""
        # A job that arrives between two pages makes another appear on both.
        ids = dict.fromkeys(job["job_id"] for job in self._rest.items("jobs", state=state, tag=tag))
        return [Job(self._rest, job_id) for job_id in ids]

    def events(
        self, *, after: int | Literal["latest"] | None = None, job: Job | str | None = None, wait: float | None = None
    ) -> Iterator["Event"]:
        """The events after the one whose id is `after`: by default all that are kept, with "latest" only new ones.

        It waits for more for ever, or ends once none has come for `wait` seconds.
        """
        from fedflow.client import events

        job = job.id if isinstance(job, Job) else job
        # Asked now and not at the first `next`, so that "latest" is the moment of this call.
        return events.follow(self._rest, self._rest.get("events", after=after, job_id=job), job, wait)

    def leaderboard(self, sweep: str, /) -> "DataFrame":
        """The trials of the sweep with this name or id, best first, with a column for each parameter."""
        from fedflow.client import frames

        return frames.leaderboard(self._rest, sweep)
