"""A site's settings: `fedflow.toml` in its home, under FEDFLOW_* variables, under command-line flags."""

import difflib
import json
import os
import re
import sys
import tomllib
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from fedflow.home import DEFAULT_PORT, Home, publish
from fedflow.spec.addresses import ADDRESS, is_loopback
from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.ids import LABEL, LABEL_RULE
from fedflow.spec.members import MAX_PARTY_ID
from fedflow.store import variables


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _address_with(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        """Neither the address nor the parser's complaint is quoted, because either may hold a password."""
        try:
            parts = urlsplit(url)
            host = (parts.hostname or "").encode("idna")
            fits = parts.scheme in schemes and host and parts.port != 0 and url.isprintable() and " " not in url
        except ValueError:
            fits = False
        if not fits:
            raise ValueError(f"must be an address like {schemes[-1]}://HOST:PORT; percent-encode a user and password")
        return url

    return AfterValidator(check)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    party_id: int | None = Field(
        None, ge=0, le=MAX_PARTY_ID, description="This site's party, set by `fedflow init`. Absent: standalone mode."
    )
    host: str = Field("127.0.0.1", description="Where the API listens. Standalone mode allows loopback only.")
    port: int = Field(DEFAULT_PORT, ge=0, le=65535, description="The API's port; 0 picks a free one.")
    public_url: str | None = Field(
        None, pattern=r"^https?://[^\s/?#]+(/[^\s?#]*)?$", description="The API's address as its users see it."
    )
    tls_certificate: str | None = Field(
        None, description="A PEM chain, to serve the API over HTTPS. Paths start at the home."
    )
    tls_key: str | None = Field(None, description="The PEM key of `tls_certificate`.")
    peer_host: str = Field("127.0.0.1", description="Where the listener for peers binds.")
    peer_port: int | None = Field(None, ge=1, le=65535, description="Its port. Absent: this site only dials out.")
    peer_address: str | None = Field(None, pattern=ADDRESS, description="The HOST:PORT that peers dial.")
    database_url: str | None = Field(
        None,
        repr=False,
        description="mysql://USER:PASSWORD@HOST:PORT/DATABASE, for MySQL or MariaDB. Absent: SQLite, in the home.",
    )
    slots: int = Field(default_factory=_cores, ge=1, description="Cores that jobs may use; by default all.")
    ray_address: str | None = Field(None, pattern=ADDRESS, description="The HOST:PORT of the Ray cluster's head.")
    ray_token_file: str | None = Field(None, description="A file with its token. Absent: wherever Ray looks for one.")
    ray_borrowed_cores: int | None = Field(
        None, ge=0, description="The most idle cores of the Ray cluster that one task's batches use. Absent: all."
    )
    max_task_gpus: int | None = Field(None, ge=0, description="The most GPUs that an attempt reserves on a cluster.")
    stop_grace_seconds: float = Field(5, ge=0, description="How long a stopped task has between SIGTERM and SIGKILL.")
    stall_seconds: float = Field(600, ge=2, description="A task that does nothing at all for this long is ended.")
    max_task_memory_mb: int | None = Field(
        None, ge=1, description="The most memory that a task and its children may hold."
    )
    checkpoint_seconds: float = Field(30, ge=0, description="How often training saves a checkpoint.")
    executor: Literal["local", "ray", "slurm"] = Field("local", description="Where attempts run: local, ray or slurm.")
    executor_poll_seconds: float = Field(
        3, ge=0.1, le=600, description="How often Ray or Slurm is asked about this site's attempts, all at once."
    )
    worker_host: str = Field("127.0.0.1", description="Where the listener for attempts on Ray or Slurm binds.")
    worker_port: int = Field(DEFAULT_PORT + 10, ge=1, le=65535, description="Its port.")
    worker_address: str | None = Field(
        None, pattern=ADDRESS, description="The HOST:PORT that workers dial. Absent: `worker_host` and `worker_port`."
    )
    worker_python: str | None = Field(
        None, min_length=1, description="The Python that has fedflow on the workers. Absent: the server's own path."
    )
    slurm_partition: str | None = Field(None, description="The partition of attempts. Absent: the cluster's default.")
    slurm_account: str | None = Field(None, description="The account that they are charged to.")
    slurm_qos: str | None = Field(None, description="Their quality of service.")
    slurm_minutes: int | None = Field(None, ge=1, description="The time limit of each. Absent: the partition's.")
    slurm_options: tuple[Annotated[str, Field(pattern=r"^--[a-z][a-z-]+(=.*)?$")], ...] = Field(
        (), description="Further options of sbatch, each as --NAME or --NAME=VALUE."
    )
    plugin_folder: str | None = Field(
        None, min_length=1, description="A folder of plug-ins and commands, which is read as the server starts."
    )
    peer_modules: tuple[str, ...] = Field(
        (), description="Plug-ins that other parties' jobs may run unasked. Listing Probe lifts its caps."
    )
    max_peer_slots: int | None = Field(None, ge=1, description="The most slots that one other party's jobs may hold.")
    max_peer_queued_jobs: int = Field(200, ge=1, description="The most jobs of one other party that may wait here.")
    min_intersection: int = Field(0, ge=0, description="The fewest shared ids that a job may go on with.")
    min_contributors: int = Field(2, ge=2, description="The fewest parties in a secure sum that this site adds to.")
    forbidden_messages: tuple[str, ...] = Field(
        (), description="Kinds of message that never leave this site, each as KIND or MODULE.KIND."
    )
    peer_proxy: Annotated[str, _address_with("http")] | None = Field(
        None, repr=False, description="http://USER:PASSWORD@HOST:PORT of an HTTP proxy, to dial peers through."
    )
    max_upload_mb: int = Field(20_000, ge=1, description="The largest file that may be uploaded.")
    sources: dict[str, str] = Field(
        {},
        repr=False,
        description="Databases that submitters may query, by name: sqlite:///FILE, or an address like `database_url`.",
    )
    max_query_seconds: float = Field(600, gt=0, le=86_400, description="The longest that a query on a source may take.")
    download_folder: str | None = Field(
        None, description="Where FATE's `flow data download` may write and replace files. Absent: nowhere."
    )
    max_message_mb: int = Field(4096, ge=1, description="The largest message that a task may send or be sent.")
    max_requests_per_second: int = Field(1000, ge=1, description="For one token or address, in each API process.")
    peer_log_patterns: bool = Field(
        False, description="Whether another party's `retry_on_log` is tried on this site's logs; it learns of a match."
    )
    webhook_urls: tuple[Annotated[str, _address_with("http", "https")], ...] = Field(
        (), repr=False, description="Addresses that get every event, signed."
    )
    keep_logs_days: float | None = Field(None, ge=0, description="How long an ended job's logs are kept.")
    keep_intermediate_days: float | None = Field(None, ge=0, description="How long the tables that it wrote are kept.")
    keep_replaced_days: float | None = Field(None, ge=0, description="How long a table's replaced versions are kept.")
    disk_budget_gb: float | None = Field(
        None, gt=0, description="Above this, the oldest logs, intermediate tables and replaced versions are removed."
    )
    log_format: Literal["text", "json"] = Field("text", description="The server's log lines: text or json.")
    log_file_mb: float = Field(10, ge=0.001, le=1e6, description="The size at which logs/server.log is rotated.")
    log_files: int = Field(5, ge=0, description="How many such files are kept; 0 logs to standard error only.")
    api_workers: int = Field(1, ge=1, description="Processes that serve the API, with 16 threads each.")

    @field_validator("webhook_urls", "peer_modules", "forbidden_messages", "slurm_options", mode="before")
    @classmethod
    def _split(cls, given: Any) -> Any:
        """A variable lists them with spaces between."""
        return given.split() if isinstance(given, str) else given

    @field_validator("sources", mode="before")
    @classmethod
    def _names_sources(cls, given: Any) -> Any:
        """A variable lists NAME=ADDRESS with spaces between. Nothing is quoted, because it may be a password."""
        if isinstance(given, str):
            given = dict(entry.partition("=")[::2] for entry in given.split())
        for name, url in given.items() if isinstance(given, dict) else ():
            if not re.fullmatch(LABEL, name):
                raise ValueError(LABEL_RULE)
            if not str(url).startswith(("sqlite:///", "mysql://", "mariadb://")):
                raise ValueError("the address of each source must start with sqlite:///, mysql:// or mariadb://")
        return given

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.standalone and not is_loopback(self.host):
            raise ValueError("standalone mode has no sign-in, so host must be a loopback address; see `fedflow init`")
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("tls_certificate and tls_key must be set together")
        if not is_loopback(self.host) and not self.tls_certificate and not self.base_url.startswith("https:"):
            raise ValueError("beyond loopback, set tls_certificate and tls_key, or the https public_url of a proxy")
        if self.executor != "local" and self.worker_host in ("", "0.0.0.0", "::") and not self.worker_address:
            raise ValueError("worker_host is every address, so set worker_address to the one that workers dial")
        return self

    @property
    def dialled_by_workers(self) -> str:
        return self.worker_address or f"{self.worker_host}:{self.worker_port}"

    @property
    def python_of_workers(self) -> str:
        return self.worker_python or sys.executable

    @property
    def standalone(self) -> bool:
        return self.party_id is None

    @property
    def local_url(self) -> str:
        """The API's address as seen from this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls_certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def base_url(self) -> str:
        return (self.public_url or self.local_url).rstrip("/")


def in_file(home: Home) -> dict[str, Any]:
    """Not yet checked."""
    try:
        return tomllib.loads(home.settings.read_text("utf-8-sig")) if home.settings.exists() else {}
    except (ValueError, OSError) as error:
        raise Invalid(f"{home.settings} cannot be read: {error}") from error


def load(home: Home, flags: Mapping[str, Any] | None = None) -> Settings:
    exported = variables.read(Settings.model_fields)
    flagged = {name: value for name, value in (flags or {}).items() if value is not None}
    values = {**in_file(home), **exported, **flagged}
    for name in ("tls_certificate", "tls_key", "download_folder", "plugin_folder", "ray_token_file"):
        if isinstance(values.get(name), str):
            values[name] = str(home.root / values[name])
    return check(values, exported.keys() - flagged.keys())


def check(values: Mapping[str, Any], exported: Container[object] = ()) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            name, message = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                near = difflib.get_close_matches(name, Settings.model_fields, 1)
                message = "there is no such setting" + (f"; did you mean {near[0]}?" if near else "")
            elif fault["loc"] and fault["loc"][0] in exported:
                message += f" (from {variables.variable_of(str(fault['loc'][0]))})"
            faults.append(Remark(name or "settings", message))
        raise Invalid("The site's settings are not valid.", faults) from None


def save(home: Home, settings: Settings) -> None:
    values = settings.model_dump(exclude_unset=True, exclude_none=True)
    with publish(home.settings) as file:
        file.writelines(f"{name} = {as_toml(value)}\n".encode() for name, value in values.items())


def as_toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(", ", " = "))
