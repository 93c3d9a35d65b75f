"""Routes that score new rows with a trained model."""

from typing import Annotated

from pydantic import AfterValidator, Field

from fedflow.api import presenting, views
from fedflow.api.routing import Download, route
from fedflow.api.tables import MEDIA_TYPES, FileFormat
from fedflow.services.arguments import Arguments
from fedflow.services.site import Site
from fedflow.services.trained import predictions
from fedflow.spec.findings import show
from fedflow.spec.ids import table_name_problem
from fedflow.spec.module import TableName


def _table(text: str) -> TableName:
    namespace, _, name = text.partition(".")
    if table_name_problem(namespace) or table_name_problem(name):
        raise ValueError(f"must be a table's name, written as NAMESPACE.NAME, not {show(text)}")
    return TableName(namespace, name)


_Table = Annotated[str, AfterValidator(lambda text: str(_table(text)))]


class ScoreChoice(Arguments):
    component: str | None = Field(None, description="The one that writes the scores, if there are several.")


class NewRows(ScoreChoice):
    model: str = Field(description="A training job's id or name, a deployed version, or a model tag.")
    table: _Table = Field(description="The caller's rows, as NAMESPACE.NAME.")
    parties: dict[int, _Table] = Field({}, description="Each other party's table, by its id.")


class ScoreFormat(ScoreChoice, FileFormat):
    pass


class Prediction(views.View):
    job_id: str
    component: str
    rows: int = Field(description="Of the input.")
    scored: int
    not_scored: dict[str, int] = Field(description="How many rows have no score, by reason.")


@route("POST", "predictions", statuses=(201,), needs="submitter")
def submit_prediction(site: Site, body: NewRows) -> views.Submitted:
    """Submit a job that scores new tables.

    It repeats the training job's preprocessing at every party. A horizontal model needs no other party's table.
    """
    others = {party: _table(name) for party, name in body.parties.items()}
    return presenting.submitted(site, predictions.submit(site, body.model, _table(body.table), others, body.component))


@route("GET", "predictions/<job_id>", needs="viewer")
def get_prediction(site: Site, job_id: str, query: ScoreChoice) -> Prediction:
    """Count the rows that a predict job scored, and those that it did not."""
    found = predictions.find(site, job_id, query.component)
    rows, lost = found.source.rows or 0, found.not_scored
    return Prediction(
        job_id=job_id, component=found.component, rows=rows, scored=rows - sum(lost.values()), not_scored=lost
    )


@route(
    "GET", "predictions/<job_id>/download", media_types=tuple(MEDIA_TYPES.values()), needs="submitter", shows="download"
)
def download_prediction(site: Site, job_id: str, query: ScoreFormat) -> Download:
    """Download a predict job's scores.

    There is one row for each input id, in the input's order. The column `not_scored` says why a row has no score.
    """
    content = predictions.rows(site, predictions.find(site, job_id, query.component), query.format)
    return Download(f"{job_id}_scores.{query.format}", MEDIA_TYPES[query.format], content)
