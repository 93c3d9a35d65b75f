"""The routes for a job's files: its confs, its logs, and the DSL that predicts with it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flask import Response, request
from pydantic import Field

from fedflow.compat import archives, envelope, records
from fedflow.compat.jobs import model_info
from fedflow.compat.routes import Routes
from fedflow.home import AttemptKey
from fedflow.services import arguments
from fedflow.services.arguments import Arguments
from fedflow.services.callers import shown
from fedflow.services.disclosure import reads
from fedflow.services.running import tasks
from fedflow.services.site import Site
from fedflow.spec import dsl, predicting
from fedflow.spec.attempt import Attempt
from fedflow.spec.errors import Invalid, NotFound
from fedflow.spec.findings import Findings, show, whole_number
from fedflow.spec.job import Job
from fedflow.spec.limits import MAX_JSON_BYTES
from fedflow.spec.members import Member
from fedflow.spec.plan import Part, Plan, Policy
from fedflow.store import job_folders, jobs, updates

_LEVEL = re.compile(rb"\d{4}-\S+Z ([A-Z]+) ")


class Config(records.Filter):
    job_id: str
    output_path: Any = None  # where the client saves the reply


class Logs(Arguments):
    job_id: str
    output_path: Any = None


class Generate(Arguments):
    train_dsl: str = Field(max_length=MAX_JSON_BYTES)
    cpn_str: str | list[str]
    version: str | int = 2
    filename: str | None = None  # asks for the bare DSL, which the client saves under this name


def config(site: Site) -> Response:
    given = envelope.read(Config)
    job = jobs.get(site.db, given.job_id)
    if not given.members(job):
        own = ", ".join(map(str, job.own_members))
        raise NotFound(f"Job {job.id} has no such member at this site. Its members here: {own}.")
    conf = updates.next_conf(site.db, job.id)  # FATE's users look here for what `parameter-update` did
    confs = {
        "dsl": jobs.documents(site.db, job.id).dsl,
        "runtime_conf": conf,
        "train_runtime_conf": job_folders.train_conf(site.db, job),
    }
    return envelope.success(data={"job_id": job.id, **confs, "model_info": model_info(job)})


def logs(site: Site) -> Response:
    envelope.expect_file()
    job = jobs.get(site.db, envelope.read(Logs).job_id)
    tasks.log_folder(site, job)  # refuses if the logs have been removed
    reads.record(site, "download", route=request.path, job_id=job.id)
    return archives.reply(site, f"job_{job.id}_log", _log_files(site, job))


def generate_dsl(site: Site) -> Response:
    given = envelope.read(Generate)
    if given.filename:
        envelope.expect_file()
    if whole_number(given.version) != 2:
        raise Invalid(f"Only DSL version 2 is supported, not {show(given.version)}. Set `version` to 2.")
    names = re.findall(r"[^\s,\[\]'\"]+", given.cpn_str) if isinstance(given.cpn_str, str) else given.cpn_str
    if not names:
        raise Invalid("Name the components to predict with, in `cpn_str`.")
    made = predicting.predict_dsl(_as_trained(site, arguments.parse_json(given.train_dsl)), site.modules, names)
    return envelope.document(made, given.filename)


def _as_trained(site: Site, document: object) -> Plan:
    """A job in which one member runs every component, because there is no conf to say otherwise."""
    found, member = Findings(), Member("guest", 0)
    document = found.storable(document, "train_dsl")
    nodes = dsl.read_dsl(document, "train_dsl", site.modules, found, predicting=False, trained=None)
    if found.faults:
        raise found.refuse("The DSL")
    components = tuple(node.component((Part(member=member),), Policy()) for node in nodes)
    return Plan(initiator=member, members=(member,), components=components)


def _log_files(site: Site, job: Job) -> Iterator[tuple[str, Iterator[bytes]]]:
    """In FATE's layout: INFO.log and ERROR.log for each member, and an INFO.log for each of its tasks."""
    outcome = job.status.outcome
    cause = shown.cause(site, job, outcome.cause if outcome else None)
    for member in job.own_members:
        folder = f"{member.role}/{member.party}"
        attempts = [attempt for attempt in job.attempts if attempt.member == member]
        yield f"{folder}/INFO.log", _lines(site, job, attempts)
        yield f"{folder}/ERROR.log", _errors(_lines(site, job, attempts), f"{cause}. {cause.advice}\n" if cause else "")
        for name in dict.fromkeys(attempt.component for attempt in attempts):
            yield f"{folder}/{name}/INFO.log", _lines(site, job, [a for a in attempts if a.component == name])


def _lines(site: Site, job: Job, attempts: list[Attempt]) -> Iterator[bytes]:
    for attempt in attempts:
        with suppress(FileNotFoundError), site.home.log(AttemptKey(job.id, *attempt.key)).open("rb") as file:
            yield from file


def _errors(lines: Iterator[bytes], ending: str) -> Iterator[bytes]:
    """A line with no level, such as one of a traceback, belongs to the line before it."""
    is_error = False
    for line in lines:
        if level := _LEVEL.match(line):
            is_error = level[1] in (b"ERROR", b"CRITICAL")
        if is_error:
            yield line
    yield ending.encode()


ROUTES: Routes = {
    ("POST", "job/config"): ("viewer", config),
    ("POST", "job/log/download"): ("submitter", logs),
    ("POST", "job/dsl/generate"): ("submitter", generate_dsl),
}
