"""Routes that make a table from a query on a source that the operator has configured."""

from pydantic import Field

from fedflow.api import tables, views
from fedflow.api.routing import Paging, RawBody, route
from fedflow.services.arguments import Arguments, TooLarge
from fedflow.services.data import sources
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid
from fedflow.spec.module import TableName

_LONGEST_QUERY = 50_000


class Source(views.View):
    name: str


class QueryOptions(Arguments):
    drop: bool = Field(False, description="Replace a table of this name. Running jobs keep the old rows.")
    id_column: str | None = Field(None, description="By default the column called `id`, or else the first.")
    extend_sid: bool = Field(False, description="Add a column of generated ids.")


@route("GET", "sources", needs="submitter")
def list_sources(site: Site, query: Paging) -> views.Page[Source]:
    """List the databases that may be queried. Their addresses are never shown."""
    return query.page_of([Source(name=name) for name in sorted(site.settings.sources)])


@route("PUT", "sources/<source>/tables/<namespace>/<text:name>", statuses=(201,), needs="submitter")
def query_source(
    site: Site, source: str, namespace: str, name: str, query: QueryOptions, body: RawBody
) -> tables.UploadedTable:
    """Store the result of a query as a table.

    The body is one SELECT statement, in UTF-8. A name that is taken gets 409 without `drop`.
    A failed query changes no table.
    """
    options = query.model_dump(exclude={"drop"})
    made = sources.copy(site, source, _statement(body), TableName(namespace, name), options, drop=query.drop)
    return tables.UploadedTable(**dict(tables.table_view(made.version)), notes=list(made.notes))


def _statement(body: RawBody) -> str:
    text = b""
    for chunk in body:
        if len(text := text + chunk) > _LONGEST_QUERY:
            raise TooLarge(f"A query may have at most {_LONGEST_QUERY:,} bytes. Make it a view in the database.")
    try:
        return text.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("The query is not valid UTF-8.") from None
