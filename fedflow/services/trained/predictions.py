"""Score new tables with a trained model, and read the scores beside the rows that got none.

A predict job carries its own DSL, so predicting leaves no deployment behind.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fedflow.scheduler.assign import find_output
from fedflow.services.data import tables
from fedflow.services.running import jobs
from fedflow.services.site import Site
from fedflow.services.trained import models
from fedflow.spec import graph, predicting
from fedflow.spec.attempt import Output
from fedflow.spec.errors import Conflict, Invalid, NotFound
from fedflow.spec.findings import show
from fedflow.spec.job import Job
from fedflow.spec.module import TableName
from fedflow.spec.plan import Source
from fedflow.spec.scoring import Scoring, read_scoring, scoring_conf
from fedflow.spec.states import State
from fedflow.store import jobs as stored

_CHUNK = 2**18


@dataclass(frozen=True)
class Prediction:
    """The tables that the rows went through at the member who gets the scores."""

    component: str
    source: Output
    steps: tuple[tuple[Output, str], ...]  # each with the reason for a row that is first missing there

    @property
    def not_scored(self) -> dict[str, int]:
        counts, left = Counter[str](), self.source.rows or 0
        for output, reason in self.steps:
            dropped = max(0, left - (output.rows or 0))
            counts[reason] += dropped
            left -= dropped
        return dict(+counts)


def submit(
    site: Site, reference: str, own: TableName, others: Mapping[int, TableName], component: str | None
) -> jobs.Submitted:
    """`reference` is a model tag, a deployed version, or anything that stands for the training job."""
    if (model := models.find_by_reference(site, reference, "model")) is None:
        raise NotFound(f"There is no model {show(reference)}. Give a training job, a deployed version or a model tag.")
    trained = model.trained
    dsl = model.dsl or predicting.predict_dsl(trained.plan, site.modules, None)
    scoring = read_scoring(dsl, trained.plan, site.modules, component)
    _require_local(site, scoring)
    conf = scoring_conf(scoring, trained.plan, trained.job_id, own, others)
    tables.get(site, own)
    return jobs.submit(site, conf, scoring.dsl)


def find(site: Site, job_id: str, component: str | None) -> Prediction:
    """Of any predict job that this site initiated, however it was submitted."""
    job = stored.get(site.db, job_id)
    if job.plan.job_type != "predict":
        raise Invalid(f"Job {job.id} is not a predict job. To score rows with its model, use `fedflow predict`.")
    if not job.coordinating:
        raise Invalid(f"Party {job.coordinator} initiated job {job.id}. `fedflow output` shows what it left here.")
    if job.status.state is not State.SUCCESS:
        raise Conflict(f"Job {job.id} has the state {job.status.state}, and only one that succeeded has scores.")
    if (trained := stored.find(site.db, job.plan.trained_by or "")) is None:
        raise NotFound(f"The model of job {job.id} has been removed. `fedflow output` shows what the job left.")
    scoring = read_scoring(stored.documents(site.db, job.id).dsl, trained.plan, site.modules, component)
    _require_local(site, scoring)
    (source, _), *steps = reversed(list(_trail(job, scoring)))
    return Prediction(scoring.nodes[-1].name, source, tuple(steps))


def rows(site: Site, prediction: Prediction, kind: Literal["csv", "parquet"]) -> Iterator[bytes]:
    """One row for each input id, in the input's order. They are joined now, before a reply has begun."""
    chunks = _joined(site, prediction, tables.csv_chunks if kind == "csv" else _file_chunks)
    next(chunks)
    return chunks


def _joined(site: Site, prediction: Prediction, read: Callable[[Path], Iterator[bytes]]) -> Iterator[bytes]:
    from fedflow.runtime.arrow import spare_pandas
    from fedflow.store import scored_rows

    spare_pandas()
    steps = [(site.home.root / output.path, reason) for output, reason in prediction.steps]
    with tables.scratch_file(site) as file:
        try:
            scored_rows.write(site.home.root / prediction.source.path, steps, file)
        except FileNotFoundError:
            raise NotFound("That job's tables have been removed from this site. Predict again.") from None
        file.flush()
        yield b""
        yield from read(Path(file.name))


def _file_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            yield chunk


def _trail(job: Job, scoring: Scoring) -> Iterator[tuple[Output, str]]:
    """From the scores back to the input. Only the member's own tables are used, so no host is singled out."""
    nodes, last = {node.name: node for node in scoring.nodes}, scoring.nodes[-1]
    source: Source | None = Source(component=last.name, output=last.data_outputs[0])
    while source:
        node = nodes[source.component]
        if (output := find_output(job, source, scoring.member, "table")) is None:
            raise NotFound(f"{node.name} of job {job.id} wrote no table for {scoring.member}.")
        matches = node.module and node.module.matches_ids
        yield output, "not shared by the hosts" if matches else f"dropped by {node.name}"
        source = next(iter(graph.tables(node)), None)


def _require_local(site: Site, scoring: Scoring) -> None:
    if site.settings.party_id not in (None, scoring.member.party):
        raise Invalid(f"This model gives its scores to {scoring.member}, and they stay at that party's site.")
