"""Reads a conf's `job_parameters`: the settings of the job as a whole."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from fedflow.spec.conf import Roster, read_blocks
from fedflow.spec.findings import Findings, show, unknown, whole_number
from fedflow.spec.ids import JOB_ID
from fedflow.spec.members import Member
from fedflow.spec.plan import DEFAULT_TIMEOUT, Json, Policy
from fedflow.spec.validation import validate

HONOURED = (
    *("timeout", "task_cores", "task_parallelism", "job_type", "model_id", "model_version", "dsl_version"),
    *("auto_retries", "auto_retry_delay", "inheritance_info", "wait_for_tables", "on_success"),
)
_ENGINE_TUNING = (
    *("computing_partitions", "computing_engine", "federation_engine", "storage_engine", "engines_address"),
    *("work_mode", "backend", "federated_mode", "federation_info", "federated_status_collect_type"),
    *("federated_data_exchange_type", "eggroll_run", "spark_run", "rabbitmq_run", "pulsar_run", "task_conf"),
    *("adaptation_parameters", "assistant_role", "user", "roles", "role_parameters"),
    *("processors_per_node", "align_task_input_data_partition", "input_data_aligned_partitions"),  # up to FATE 1.5
)
_KNOWN = (*HONOURED, *_ENGINE_TUNING)
_MAX_COUNT = 1_000_000


@dataclass(frozen=True)
class Inheritance:
    job_id: str
    components: tuple[str, ...]
    path: str


@dataclass(frozen=True)
class JobParameters:
    timeout: float
    cores: int
    parallelism: int | None
    job_type: Literal["train", "predict"]
    model_id: str | None
    model_version: str | None
    policy: Policy  # of the components that set none of their own
    waits_for_tables: bool
    inheritance: Inheritance | None
    on_success: object  # can be read only against the plan
    paths: dict[str, str]  # where each honoured parameter was written, or else belongs


def read_job_parameters(conf: Json, roster: Roster, initiator: Member | None, found: Findings) -> JobParameters:
    written = _written(conf, roster, initiator, found)
    paths = {name: written[name][0] if name in written else f"conf.job_parameters.common.{name}" for name in HONOURED}
    values = {name: value for name, (_, value) in written.items()}

    timeout = values.get("timeout", DEFAULT_TIMEOUT)
    if type(timeout) not in (int, float) or timeout <= 0:
        problem = "is text, not a number" if isinstance(timeout, str) else "is not a positive number"
        found.note(paths["timeout"], f"{show(timeout)} {problem}, so {DEFAULT_TIMEOUT:.0f} s is used")
        timeout = DEFAULT_TIMEOUT

    job_type = values.get("job_type", "train")
    if job_type not in ("train", "predict"):
        found.fault(paths["job_type"], f'must be "train" or "predict", not {show(job_type)}')

    def count(name: str) -> int | None:
        number = whole_number(values.get(name))
        if name in values and not 1 <= (number or 0) <= _MAX_COUNT:
            found.fault(paths[name], f"must be a whole number from 1 to {_MAX_COUNT}, not {show(values[name])}")
        return number

    def model(name: str) -> str | None:
        value = values.get(name, "")
        if type(value) not in (str, int):
            found.fault(paths[name], f"must be a string, not {show(value)}")
            return None
        if value != "" and job_type == "train":
            found.note(paths[name], 'is not used, because job_type is not "predict"')
        return str(value) or None

    if not isinstance(waits := values.get("wait_for_tables", False), bool):
        found.fault(paths["wait_for_tables"], f"must be true or false, not {show(waits)}")

    return JobParameters(
        timeout=float(timeout),
        cores=count("task_cores") or 1,
        parallelism=count("task_parallelism"),
        job_type="predict" if job_type == "predict" else "train",
        model_id=model("model_id"),
        model_version=model("model_version"),
        policy=_policy(values, paths, found),
        waits_for_tables=waits is True,
        inheritance=_inheritance(values.get("inheritance_info"), paths["inheritance_info"], found),
        on_success=values.get("on_success"),
        paths=paths,
    )


def _policy(values: Json, paths: dict[str, str], found: Findings) -> Policy:
    names = {"retries": "auto_retries", "retry_delay": "auto_retry_delay"}
    policy, problems = validate(Policy, {field: values[name] for field, name in names.items() if name in values})
    for problem in problems:
        found.fault(paths[names[str(problem.steps[0])]], problem.message)
    return policy or Policy()


def _inheritance(value: object, path: str, found: Findings) -> Inheritance | None:
    if not (block := found.block(value, path, ("job_id", "component_list"))):
        return None
    job_id, listed = str(block.get("job_id")), found.array(block.get("component_list"), f"{path}.component_list")
    if not re.fullmatch(JOB_ID, job_id):
        found.fault(f"{path}.job_id", f"must be the id of a job, not {show(block.get('job_id'))}")
    elif not listed or not all(isinstance(name, str) for name in listed):
        found.fault(f"{path}.component_list", "must list the components whose outputs this job takes over")
    else:
        return Inheritance(job_id, tuple(dict.fromkeys(listed)), path)
    return None


def _written(conf: Json, roster: Roster, initiator: Member | None, found: Findings) -> dict[str, tuple[str, Any]]:
    """The path and value of each honoured parameter. A job has one value of each, and the initiator's wins."""
    blocks = read_blocks(conf, "job_parameters", roster, found)
    written: dict[str, tuple[str, Any]] = {}
    tuning: set[str] = set()
    blocks.sort(key=lambda block: block.shared or initiator in block.members)
    for block in reversed(blocks):
        for name, value in block.values.items():
            path = f"{block.path}.{name}"
            if name not in _KNOWN:
                known = (*_KNOWN, "common", "role") if block.path == "conf.job_parameters" else _KNOWN
                found.fault(path, unknown("job parameter", name, known))
            elif name in _ENGINE_TUNING:
                tuning.add(name)
            elif value is not None and str(written.setdefault(name, (path, value))[1]) != str(value):
                found.note(path, f"a job has one {name}, so the value at {written[name][0]} is used")
    if tuning:
        names = ", ".join(sorted(tuning))
        found.note("conf.job_parameters", f"settings of FATE's engine have no effect on fedflow's: {names}")
    return written
