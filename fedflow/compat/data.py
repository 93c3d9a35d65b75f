"""data/upload."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, Any
from urllib.parse import unquote

from flask import Response, request
from pydantic import AliasChoices, Field, field_validator
from werkzeug.formparser import FormDataParser

from fedflow.compat import envelope
from fedflow.compat.jobs import receipt
from fedflow.compat.routes import Routes
from fedflow.services import arguments, tables, upload_jobs
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.module import TableName

# These only tune FATE's engines.
_ENGINE = frozenset(
    {"partition", "block_size", "task_cores", "work_mode", "backend", "eggroll_run", "spark_run"}
    | {"computing_engine", "storage_engine", "federation_engine"}
)
# These only matter to the client. `file` is never opened: the site reads no path that a request names.
_CLIENT = frozenset({"file", "conf_path", "verbose"})
_INTAKE = {"head", "delimiter", "encoding", "id_column", "extend_sid", "decimal"}
_FORM_BYTES = 2**20
_ONE_FILE = "Send one file, as the part `file` of a multipart form. The site reads no file by its path."


class Upload(arguments.Arguments):
    namespace: str
    table_name: str = Field(validation_alias=AliasChoices("table_name", "name"))
    drop: int = 0
    head: bool | None = None
    delimiter: str | None = Field(None, validation_alias=AliasChoices("id_delimiter", "delimiter"))
    encoding: str | None = None
    id_column: str | None = None
    decimal: str | None = None
    extend_sid: bool = False
    auto_increasing_sid: bool = False
    use_local_data: bool = True
    with_meta: bool = False
    meta: Any = None

    @field_validator("use_local_data")
    @classmethod
    def _sends_the_file(cls, value: bool) -> bool:
        if not value:
            raise ValueError("the site reads no file by its path; set this to 1, so that the client sends the file")
        return value

    @field_validator("auto_increasing_sid")
    @classmethod
    def _has_random_ids(cls, value: bool) -> bool:
        if value:
            raise ValueError("generated ids get a random prefix; to match rows by number, put the numbers in a column")
        return value

    @field_validator("with_meta", "meta")
    @classmethod
    def _has_no_meta(cls, value: object) -> object:
        if value:
            raise ValueError("a table keeps no meta; leave this out, and give those settings to DataTransform")
        return value


def upload(site: Site) -> Response:
    """The file is converted at once, so the job that FATE's clients wait for has already succeeded."""
    tables.refuse_oversize(site, (request.content_length or 0) - _FORM_BYTES)
    with ExitStack() as scratch:
        opened: list[IO[bytes]] = []

        def open_file(*_: object, **__: object) -> IO[bytes]:
            if opened:  # each further part could be as large as an upload
                raise Invalid(_ONE_FILE)
            opened.append(scratch.enter_context(tables.scratch_file(site)))
            return opened[0]

        parser = FormDataParser(
            open_file,
            max_form_memory_size=_FORM_BYTES,
            max_form_parts=64,
            silent=False,
        )
        try:
            _, form, files = parser.parse(
                request.stream, request.mimetype, request.content_length, request.mimetype_params
            )
        except ValueError as error:
            raise Invalid(f"The upload is not a whole multipart form: {error}.") from None
        if len(files.getlist("file")) != 1 or len(files) != 1:
            raise Invalid(_ONE_FILE)
        values = arguments.once_each([*_query(), *form.items(multi=True)])
        given = arguments.check(Upload, {k: v for k, v in values.items() if k not in _ENGINE | _CLIENT}, "option")
        table = TableName(given.namespace, given.table_name)
        options = given.model_dump(exclude_unset=True, include=_INTAKE)
        job, uploaded = upload_jobs.upload(site, table, files["file"].stream, options, drop=given.drop > 0)
    notes = [Remark("file", note) for note in uploaded.notes]
    notes += [
        Remark(name, "only tunes FATE's engine; fedflow stores a table as one file")
        for name in values
        if name in _ENGINE
    ]
    data = {**receipt(site, job, notes), "namespace": table.namespace, "table_name": table.name}
    return envelope.success(jobId=job.id, data=data)


def _query() -> Iterator[tuple[str, Any]]:
    """FATE's client sends its options as one JSON object in place of a query; older scripts send a plain query."""
    text = unquote(request.query_string)
    parsed = arguments.parse_json(text) if text.startswith("{") else None
    yield from parsed.items() if isinstance(parsed, dict) else request.args.items(multi=True)


ROUTES: Routes = {
    ("POST", "data/upload"): ("submitter", upload),
}
