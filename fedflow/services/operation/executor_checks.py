"""Check a site's engine, and what one of its workers really sees."""

import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from fedflow import __version__
from fedflow.executors import trial
from fedflow.executors.choice import open_engine
from fedflow.executors.engine import Engine, Entry, Order, Rejected
from fedflow.executors.remote import OUTPUT, last_words
from fedflow.federation.worker_port import WorkerPort
from fedflow.home import publish
from fedflow.services.site import Site
from fedflow.spec.errors import FedflowError
from fedflow.spec.health import Finding

SHARED = ("jobs", "logs", "tables", "models")
_PATIENCE = 45.0  # seconds for the trial, queue included
_STORAGE = "Mount the home's jobs, logs, tables and models at the same paths on every worker, for the server's user."
_SOFTWARE = "Install the server's release of fedflow and its plug-ins on every worker; see worker_python."


def findings(site: Site) -> list[Finding]:
    if site.settings.executor == "local":
        return []
    folders = [site.home.root / top / f".trial-{secrets.token_hex(8)}" for top in SHARED]
    try:
        with closing(open_engine(site.settings)) as engine:
            return [_ok(engine.describe()), *_try_worker(site, engine, folders)]
    except Rejected as error:
        return [_fault("rejected", str(error), f"Correct the {site.settings.executor}_* settings, or the cluster's.")]
    except (FedflowError, OSError) as error:
        return [_fault("unavailable", str(error), "Check that the cluster runs, and that this machine reaches it.")]
    finally:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)


def _try_worker(site: Site, engine: Engine, folders: list[Path]) -> Iterator[Finding]:
    settings, own = site.settings, folders[0]
    for folder in folders:
        with publish(folder / trial.MARK, durable=False) as file:
            file.write(folder.name.encode())
    question = trial.Question(
        folders=tuple(folders),
        plugin_folder=settings.plugin_folder,
        address=settings.dialled_by_workers,
        certificate=WorkerPort(site.home).certificate,
    )
    with publish(own / "question.json", durable=False) as file:
        file.write(question.model_dump_json().encode())
    command = (settings.python_of_workers, "-P", "-m", trial.__name__, str(own / "question.json"))
    entry = _run(engine, Order(f"fedflow{own.name.replace('.', '-')}", command, own / OUTPUT, 1, None))

    if (own / trial.ANSWER).exists():
        yield from _judge(site, trial.Answer.model_validate_json((own / trial.ANSWER).read_bytes()), folders)
    elif entry and entry.state == "queued":
        message = f"no worker was checked: the trial still waited in {engine.title}'s queue ({entry.note})"
        fix = "Check again when the cluster has room."
        yield Finding(subject="executor", level="warning", code="not_checked", message=message, fix=fix)
    elif said := last_words(own / OUTPUT):
        yield _fault("no_trial", f"a worker could not run fedflow: {said}", f"{_SOFTWARE} {_STORAGE}")
    else:
        note = f" ({entry.note})" if entry and entry.note else ""
        yield _fault("not_shared", f"a worker wrote nothing into {own.parent}{note}", _STORAGE)


def _run(engine: Engine, order: Order) -> Entry | None:
    engine.submit(order)
    until = time.monotonic() + _PATIENCE
    while (entry := next(iter(engine.survey([order.name])), None)) and entry.state != "ended":
        if time.monotonic() > until:
            engine.cancel([entry])
            break
        time.sleep(1)
    return entry


def _judge(site: Site, answer: trial.Answer, folders: list[Path]) -> Iterator[Finding]:
    worker, address = f"the worker {answer.host}", site.settings.dialled_by_workers
    faults = []
    if unshared := [folder.parent.name for folder in folders if not _is_echoed(folder)]:
        faults.append(_fault("not_shared", f"{worker} cannot read, write and link in {', '.join(unshared)}", _STORAGE))
    if answer.release != __version__:
        faults.append(_fault("release", f"{worker} has fedflow {answer.release}, not {__version__}", _SOFTWARE))
    elif other := [name for name, module in site.modules.items() if answer.modules.get(name) != module.version]:
        faults.append(_fault("modules", f"{worker} lacks this site's version of {', '.join(other)}", _SOFTWARE))
    if answer.port_problem:
        fix = "Start the server, and check worker_host, worker_address and any firewall between the two."
        faults.append(_fault("port", f"{worker} cannot reach the worker port at {address}: {answer.port_problem}", fix))
    yield from faults or [_ok(f"{worker} shares the folders, has this release and its modules, and reaches {address}")]


def _is_echoed(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / trial.ECHO).read_text() == folder.name
    return False


def _ok(message: str) -> Finding:
    return Finding(subject="executor", level="ok", code="ok", message=message)


def _fault(code: str, message: str, fix: str) -> Finding:
    return Finding(subject="executor", level="fault", code=code, message=message, fix=fix)
