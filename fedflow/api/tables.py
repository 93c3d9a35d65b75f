"""Routes for uploaded tables."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import MAX_OFFSET, Download, Paging, RawBody, route
from fedflow.services.arguments import Arguments
from fedflow.services.data import tables
from fedflow.services.site import Site
from fedflow.spec.module import TableName
from fedflow.store import tables as stored

MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}


class UploadOptions(Arguments):
    drop: bool = Field(False, description="Replace a table of this name. Running jobs keep the old rows.")
    head: bool | None = Field(None, description="Whether the first row names the columns. By default it must look so.")
    delimiter: str | None = Field(None, description="Detected by default.")
    encoding: str | None = Field(None, description="Detected by default.")
    id_column: str | None = Field(None, description="By default the column called `id`, or else the first.")
    extend_sid: bool = Field(False, description="Add a column of generated ids.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Detected by default.")
    sheet: str | None = Field(None, description="The name of a workbook's sheet. By default the only one with data.")
    form: Literal["dense", "svmlight", "tag", "tag_value"] | None = Field(
        None, description="How a text file writes its rows. All but `tag` are detected."
    )
    with_label: bool | None = Field(None, description="Whether a label follows the id, in a form that is not dense.")
    value_delimiter: str | None = Field(None, description="What separates a tag from its value. By default a colon.")


class RowRange(Arguments):
    offset: int = Field(0, ge=0, le=MAX_OFFSET)
    limit: int = Field(100, ge=0, le=10_000)


class FileFormat(Arguments):
    format: Literal["csv", "parquet"] = "csv"


class Rows(views.View):
    columns: list[str]
    rows: list[list[Any]]
    total: int


class Column(views.View):
    name: str
    type: str


class Table(views.View):
    namespace: str
    name: str
    version: str
    rows: int
    bytes: int
    created_at: datetime
    columns: list[Column]


class UploadedTable(Table):
    notes: list[str] = Field(description="What was detected or skipped.")


@route("GET", "tables", needs="viewer")
def list_tables(site: Site, query: Paging) -> views.Page[Table]:
    """List the uploaded tables by name."""
    versions, total = stored.listing(site.db, query.offset, query.limit)
    return query.page([table_view(version) for version in versions], total)


@route("PUT", "tables/<namespace>/<text:name>", statuses=(201,), needs="submitter")
def upload_table(site: Site, namespace: str, name: str, query: UploadOptions, body: RawBody) -> UploadedTable:
    """Upload a file as a table.

    The body is the file itself: delimited text, Excel or Parquet, which may be compressed with gzip.
    A name that is taken gets 409 without `drop`. A failed upload changes nothing.
    """
    options = query.model_dump(exclude_unset=True, exclude={"drop"})
    uploaded = tables.upload(site, TableName(namespace, name), body, options, drop=query.drop)
    return UploadedTable(**dict(table_view(uploaded.version)), notes=list(uploaded.notes))


@route("GET", "tables/<namespace>/<name>", needs="viewer")
def get_table(site: Site, namespace: str, name: str) -> Table:
    """Show a table."""
    return table_view(tables.get(site, TableName(namespace, name)))


@route("GET", "tables/<namespace>/<name>/rows", needs="submitter", shows="read")
def get_rows(site: Site, namespace: str, name: str, query: RowRange) -> Rows:
    """Show some of a table's rows."""
    version = tables.get(site, TableName(namespace, name))
    columns, rows = tables.preview(stored.path(site.home, version.id), query.offset, query.limit)
    return Rows(columns=columns, rows=rows, total=version.rows)


@route(
    "GET",
    "tables/<namespace>/<name>/download",
    media_types=tuple(MEDIA_TYPES.values()),
    needs="submitter",
    shows="download",
)
def download_table(site: Site, namespace: str, name: str, query: FileFormat) -> Download:
    """Download a table."""
    version = tables.get(site, TableName(namespace, name))
    return table_file(stored.path(site.home, version.id), str(version.table), query)


def table_file(parquet: Path, stem: str, wanted: FileFormat) -> Download:
    content = parquet if wanted.format == "parquet" else tables.csv_chunks(parquet)
    return Download(f"{stem}.{wanted.format}", MEDIA_TYPES[wanted.format], content)


def table_view(version: stored.Version) -> Table:
    return Table(
        namespace=version.table.namespace,
        name=version.table.name,
        version=version.id,
        rows=version.rows,
        bytes=version.size,
        created_at=presenting.moment(version.created),
        columns=[Column(name=name, type=kind) for name, kind in version.columns],
    )
