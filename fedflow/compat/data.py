"""data/: upload, its history, and download."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import IO, Any, Literal
from urllib.parse import unquote

from flask import Response, request
from pydantic import AliasChoices, Field, ValidationInfo, field_validator
from werkzeug.formparser import FormDataParser

from fedflow.compat import envelope
from fedflow.compat.jobs import receipt
from fedflow.compat.routes import Routes
from fedflow.compat.table_meta import Meta
from fedflow.compat.tables import PARTITIONS, Named, schema
from fedflow.services import arguments
from fedflow.services.data import tables, upload_jobs
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, Remark

# These only tune FATE's engines.
_ENGINE = frozenset(
    {"partition", "block_size", "task_cores", "work_mode", "backend", "eggroll_run", "spark_run"}
    | {"computing_engine", "storage_engine", "federation_engine"}
)
# These only matter to the client. `file` is never opened: the site reads no path that a request names.
_CLIENT = frozenset({"file", "conf_path", "verbose"})
_INTAKE = {"head", "delimiter", "encoding", "id_column", "extend_sid", "decimal", "sheet"}
_INTAKE |= {"form", "with_label", "value_delimiter"}
_FORM_BYTES = 2**20
_ONE_FILE = "Send one file, as the part `file` of a multipart form. The site reads no file by its path."


class Upload(Named):
    drop: int = 0
    head: bool | None = None
    delimiter: str | None = Field(None, validation_alias=AliasChoices("id_delimiter", "delimiter"))
    encoding: str | None = None
    id_column: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    form: Literal["dense", "svmlight", "tag", "tag_value"] | None = None
    with_label: bool | None = None
    value_delimiter: str | None = Field(None, min_length=1)
    extend_sid: bool = False
    auto_increasing_sid: bool = False
    use_local_data: bool = True
    meta: Meta | None = None
    with_meta: bool = False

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

    @field_validator("with_meta")
    @classmethod
    def _agrees_with_meta(cls, value: bool, known: ValidationInfo) -> bool:
        if value and known.data.get("meta", True) is None:
            raise ValueError("needs `meta`")
        return value


class History(arguments.Arguments):
    job_id: str | None = None
    limit: int | None = Field(None, ge=0)


class Download(Named):
    output_path: str
    delimiter: Literal[","] = Field(",", validation_alias=AliasChoices("delimiter", "delimitor"))
    conf_path: str | None = None
    work_mode: int | None = None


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
        table, options = given.table, given.model_dump(exclude_unset=True, include=_INTAKE)
        if given.meta and given.with_meta:
            options = given.meta.added_to(options)
        job, uploaded = upload_jobs.upload(site, table, files["file"].stream, options, drop=given.drop > 0)
    notes = [Remark("file", note) for note in uploaded.notes]
    if given.meta:
        notes += given.meta.notes(used=given.with_meta)
    notes += [
        Remark(name, "only tunes FATE's engine; fedflow stores a table as one file")
        for name in values
        if name in _ENGINE
    ]
    data = {**receipt(site, job, notes), "namespace": table.namespace, "table_name": table.name}
    return envelope.success(jobId=job.id, data=data)


def history(site: Site) -> Response:
    given = envelope.read(History)
    data = []
    for job_id, version in islice(upload_jobs.uploads(site, given.job_id), min(given.limit or 2**31, 2**31)):
        namespace, name = version.table
        info = {"namespace": namespace, "table_name": name, "partition": PARTITIONS, "upload_count": version.rows}
        data.append({job_id: {"notes": "", "schema": schema(version), "upload_info": info}})
    return envelope.success(data=data)


def download(site: Site) -> Response:
    """As in FATE, it is the server that writes the file; the client only prints this reply."""
    given = envelope.read(Download)
    job, path = upload_jobs.download(site, given.table, given.output_path)
    notes = [Remark("work_mode", "only tunes FATE's engine")] if given.work_mode is not None else []
    return envelope.success(jobId=job.id, data={**receipt(site, job, notes), "output_path": path})


def _query() -> Iterator[tuple[str, Any]]:
    """FATE's client sends its options as one JSON object in place of a query; older scripts send a plain query."""
    text = unquote(request.query_string)
    parsed = arguments.parse_json(text) if text.startswith("{") else None
    yield from parsed.items() if isinstance(parsed, dict) else request.args.items(multi=True)


ROUTES: Routes = {
    ("POST", "data/upload"): ("submitter", upload),
    ("POST", "data/upload/history"): ("viewer", history),
    ("POST", "data/download"): ("submitter", download),
}
