"""table/: info, delete and bind."""

from typing import Any

from flask import Response
from pydantic import AliasChoices, Field, field_validator

from fedflow.compat import envelope
from fedflow.compat.routes import Routes
from fedflow.services.arguments import Arguments
from fedflow.services.data import sources
from fedflow.services.lifecycle import erasure
from fedflow.services.site import Site
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.module import TableName
from fedflow.spec.plan import Json
from fedflow.store import tables

PARTITIONS = 1  # a table is one file
_HOW_TO_BIND = (
    'give the engine MYSQL or SQLITE and the address {"connector_name": SOURCE, "name": TABLE}, for a source in '
    "the site's setting `sources`; for a file, use `flow data upload`"
)
_STORAGE = ("partitions", "head", "id_delimiter", "in_serialized")


class Named(Arguments):
    namespace: str
    table_name: str = Field(validation_alias=AliasChoices("table_name", "name"))

    @property
    def table(self) -> TableName:
        return TableName(self.namespace, self.table_name)


class Delete(Arguments):
    namespace: str | None = None
    table_name: str | None = None
    job_id: Any = None
    role: Any = None
    party_id: Any = None
    component_name: Any = None
    local: Any = None


class Address(Arguments):
    connector_name: str
    name: str
    db: str | None = None


class Bind(Named):
    engine: str
    address: Address
    drop: int = 0
    id_column: str | None = Field(None, validation_alias=AliasChoices("id_column", "id_name"))
    feature_column: str | None = Field(
        None, max_length=2**20, validation_alias=AliasChoices("feature_column", "feature_name")
    )
    extend_sid: bool = False
    partitions: int | None = None
    head: bool | None = None
    id_delimiter: str | None = Field(None, min_length=1)
    in_serialized: bool | None = None
    conf_path: str | None = None

    @field_validator("engine")
    @classmethod
    def _is_sql(cls, engine: str) -> str:
        if engine.upper() not in ("MYSQL", "SQLITE"):
            raise ValueError(f"is not offered; {_HOW_TO_BIND}")
        return engine

    @field_validator("address", mode="before")
    @classmethod
    def _names_a_source(cls, address: object) -> object:
        if not isinstance(address, dict) or "connector_name" not in address or address.keys() - Address.model_fields:
            raise ValueError(f"a request may not name a host, a path or a credential; {_HOW_TO_BIND}")
        return address


def schema(version: tables.Version) -> Json:
    sid, *others = (name for name, _ in version.columns)
    return {"header": ",".join(others), "meta": {}, "sid": sid}


def info(site: Site) -> Response:
    table = envelope.read(Named).table
    data: Json = {"namespace": table.namespace, "table_name": table.name, "enable": True, "extend_sid": False}
    data |= {"exist": 0, "count": 0, "partition": None, "schema": None, "address": None, "origin": None}
    if version := tables.current(site.db, table):
        data |= {"exist": 1, "count": version.rows, "partition": PARTITIONS, "schema": schema(version)}
        data |= {"address": table._asdict(), "origin": "output" if version.job_id else "upload"}
    return envelope.success(data=data)


def delete(site: Site) -> Response:
    given = envelope.read(Delete)
    if not (given.namespace and given.table_name) or given.model_fields_set - {"namespace", "table_name"}:
        raise Invalid("Give namespace and table_name alone. For a job's tables, use `fedflow remove` or job/clean.")
    found, erased = erasure.delete(site, TableName(given.namespace, given.table_name))
    notes = [f"What job {job.id} derived from the table was erased with it." for job in found.jobs]
    notes += [] if erased else ["A task is being stopped, or a backup runs; the rest goes when that has ended."]
    return envelope.success(data={"namespace": given.namespace, "table_name": given.table_name, "notes": notes})


def bind(site: Site) -> Response:
    given = envelope.read(Bind)
    address, columns = given.address, []
    if given.feature_column and not given.id_column:
        raise Invalid("feature_column needs id_column, which names the column of ids.")
    if given.id_column:
        features = given.feature_column.split(given.id_delimiter or ",") if given.feature_column else []
        columns = [given.id_column, *(name.strip() for name in features)]
    query = sources.selection(address.db, address.name, columns)
    options = given.model_dump(include={"id_column", "extend_sid"})
    made = sources.copy(site, address.connector_name, query, given.table, options, drop=given.drop > 0)
    notes = [Remark("address", "the table is a snapshot of the source; bind again with --drop to renew it")]
    notes += [Remark("address", note) for note in made.notes]
    notes += [Remark(name, "only describes FATE's storage") for name in _STORAGE if getattr(given, name) is not None]
    data = {"namespace": given.namespace, "table_name": given.table_name, "count": made.version.rows}
    return envelope.success(data={**data, "notes": [str(note) for note in notes]})


ROUTES: Routes = {
    ("POST", "table/table_info"): ("viewer", info),
    ("POST", "table/delete"): ("admin", delete),
    ("POST", "table/bind"): ("submitter", bind),
}
