"""Export this site's share of a model, and import one.

A model lives with the job that trained it, so an import puts that job back, closed and without its tables or logs.
Grants, deletion, retention and removal then treat it like any other.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from fedflow.home import AttemptKey, publish
from fedflow.services.lifecycle import removal
from fedflow.services.site import Site
from fedflow.services.trained import model_archive, model_shares
from fedflow.services.trained.model_archive import JOB, damaged
from fedflow.spec import model_file, predicting
from fedflow.spec.attempt import Attempt, Output
from fedflow.spec.errors import Conflict, Invalid
from fedflow.spec.job import Follower, Job, Outcome, Status, Step
from fedflow.spec.module import TableName
from fedflow.spec.share import DrawnOn, Share, SharedDeployment, SharedTask, Training
from fedflow.spec.states import State
from fedflow.store import audit, deployments, job_folders, jobs, lineage, removal_files


@dataclass(frozen=True)
class Archive:
    name: str
    content: bytes


def export(site: Site, version: str) -> Archive:
    with site.db.writing():  # so that no removal or rerun comes between
        job = model_shares.get(site, version).job
        training, pieces = _held(site, job)
        files = {name: piece.read() for name, piece in pieces.items()}
        drawn = sorted(lineage.of_job(site.db, job.id).items())
        deployed = filter(None, (deployments.find(site.db, each) for each in deployments.of_job(site.db, job.id)))
        share = Share(
            training=training,
            lineage=tuple(DrawnOn(**table._asdict(), columns=tuple(sorted(columns))) for table, columns in drawn),
            deployments=tuple(SharedDeployment.model_validate(vars(deployment)) for deployment in deployed),
        )
    content = model_archive.pack({JOB: share.model_dump_json(indent=2).encode(), **files})
    audit.record(site.db, "model.export", time.time(), job_id=job.id, files=sorted(files))
    return Archive(f"model_{job.id}_{'standalone' if job.party is None else job.party}.zip", content)


def check(site: Site, chunks: Iterable[bytes]) -> tuple[Share, dict[str, bytes]]:
    """The share in an archive, and its models' files. It stores nothing."""
    files = model_archive.unpack(chunks)
    for name, data in files.items():
        model_archive.parse(name, model_archive.document_of(name, data))
    try:
        share = Share.model_validate_json(files.pop(JOB))
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(f"in {JOB}, {'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}") from None
    training, party = share.training, site.settings.party_id
    if training.party != party:
        raise Invalid(
            f"The archive was exported by {_owner(training.party)}, and this is {_owner(party)}. "
            "Each site imports only its own share."
        )
    if problem := next(share.faults(), None):
        raise damaged(problem)
    if files.keys() != {task.file for task in training.tasks if task.model}:
        raise damaged(f"its models are not those that {JOB} lists")
    _refuse_unusable(site, share)
    return share, files


def store(site: Site, share: Share, files: dict[str, bytes]) -> tuple[Job, bool]:
    """Takes what `check` gave. Gives the job, and whether anything was new to this site."""
    training, db = share.training, site.db
    removal.finish(site)  # the files of this very job may still be about to go
    with db.writing():
        now, job = time.time(), jobs.find(db, training.job_id)
        lost = _lost_files(site, job, training, files) if job else {}
        missing = _missing_deployments(site, share)
        restored = job is None
        job = job or _job(site, training)
        for deployment in missing:
            deployments.add(db, deployment)
        lineage.add(db, job.id, {TableName(t.namespace, t.name): frozenset(t.columns) for t in share.lineage})
        if new := restored or bool(missing or lost):
            details = {"files": sorted(files), "deployments": [deployment.version for deployment in missing]}
            audit.record(db, "model.import", now, job_id=job.id, party_id=job.coordinator, **details)
        if restored:
            jobs.insert(db, job, training.documents, imported=now)
            _write_models(site, training, files)
        for path, data in lost.items():
            with publish(path) as file:
                file.write(data)
    if restored:
        job_folders.write_if_possible(db, site.home, job, training.documents)
    return job, new


def _lost_files(site: Site, job: Job, training: Training, files: dict[str, bytes]) -> dict[Path, bytes]:
    """Refuses unless all that the site still has of the job is as in the archive."""
    held, pieces = _held(site, job) if job.status.state is State.SUCCESS else (None, {})
    if held != training or any(piece.path.exists() and piece.read() != files[name] for name, piece in pieces.items()):
        raise Conflict(f"This site has a job {job.id} with another model than the archive's. Remove the job first.")
    return {piece.path: files[name] for name, piece in pieces.items() if not piece.path.exists()}


def _held(site: Site, job: Job) -> tuple[Training, dict[str, model_shares.Piece]]:
    documents = jobs.documents(site.db, job.id)
    if not job.coordinating:
        documents = documents.model_copy(update={"plan": job.plan.for_party(job.own_party)})
    tasks = {
        (attempt.component, attempt.member): SharedTask(
            component=attempt.component,
            member=attempt.member,
            attempt=attempt.number,
            state=attempt.state,
            tables={output.name: output.rows for output in attempt.outputs if output.kind == "table"},
            model=next((output.name for output in attempt.outputs if output.kind == "model"), None),
            scores=attempt.scores,
            suffix=".npz" if any(output.path.endswith(model_file.NPZ) for output in attempt.outputs) else ".json",
        )
        for attempt in model_shares.last_attempts(job)
    }
    status = job.status
    times = {"created": job.created, "started": status.started, "ended": status.ended}
    steps = {n: {"attempt": s.attempt, "state": s.state.value, "bypassed": s.bypassed} for n, s in status.steps.items()}
    known = {"job_id": job.id, "party": job.party, "run": status.run, "documents": documents, "steps": steps}
    training = Training.model_validate({**known, **times, "tasks": tuple(tasks.values())})
    return training, {tasks[p.component, p.member].file: p for p in model_shares.pieces(site, job)}


def _refuse_unusable(site: Site, share: Share) -> None:
    training, documents = share.training, share.training.documents
    saved = {task.component for task in training.tasks if task.model}
    for component in documents.plan.components:
        module = site.modules.get(component.module)
        if component.name in saved and (module is None or module.version < component.module_version):
            raise Invalid(
                f"The model of {component.name} needs {component.module} version {component.module_version} or later, "
                "which this site lacks. Install or upgrade it first."
            )
    for deployment in share.deployments:
        predicting.check_predict_dsl(deployment.dsl, documents.plan, site.modules)


def _missing_deployments(site: Site, share: Share) -> list[deployments.Deployment]:
    job_id, missing = share.training.job_id, []
    if deployments.find(site.db, job_id):
        raise Conflict(f"The archive's version {job_id} stands for something else at this site.")
    for shared in share.deployments:
        wanted = deployments.Deployment(job_id=job_id, **dict(shared))
        present = deployments.find(site.db, wanted.version)
        if present not in (None, wanted) or jobs.find(site.db, wanted.version):
            raise Conflict(f"The archive's version {wanted.version} stands for something else at this site.")
        missing += [] if present else [wanted]
    return missing


def _job(site: Site, training: Training) -> Job:
    plan, party = training.documents.plan, training.party
    others = [other for other in plan.parties if party == plan.initiator.party and other != party]
    status = Status(
        steps={name: Step(s.attempt, State(s.state), bypassed=s.bypassed) for name, s in training.steps.items()},
        deadline=training.ended,
        state=State.SUCCESS,
        phase="closed",
        started=training.started,
        ended=training.ended,
        outcome=Outcome(State.SUCCESS),
        confirmed=True,
        followers=dict.fromkeys(others, Follower(told=True, closed=True)),
        run=training.run,
    )
    attempts = tuple(_attempt(site, training, task) for task in training.tasks)
    return Job(training.job_id, plan, party, training.created, status, attempts)


def _attempt(site: Site, training: Training, task: SharedTask) -> Attempt:
    """Its tables are listed though they are not there, so that whatever wants one says that it has been removed."""
    home, key = site.home, _key(training, task)
    outputs = [
        Output(name, "table", str(home.output_table(key, name).relative_to(home.root)), rows)
        for name, rows in task.tables.items()
    ]
    if task.model:
        path = home.output_model(key).with_suffix(task.suffix)
        outputs.append(Output(task.model, "model", str(path.relative_to(home.root))))
    place = (task.component, task.member, task.attempt)
    return Attempt(*place, task.state, training.created, outputs=tuple(outputs), scores=task.scores)


def _write_models(site: Site, training: Training, files: dict[str, bytes]) -> None:
    """Last in the transaction, so that no row points at a file before it is durable."""
    try:
        for task in training.tasks:
            if task.model:
                with publish(site.home.output_model(_key(training, task)).with_suffix(task.suffix)) as file:
                    file.write(files[task.file])
    except OSError:
        for folder in removal_files.folders_of(site.home, training.job_id):
            removal_files.discard(site.home, folder)
        removal_files.empty_bins(site.home)
        raise


def _key(training: Training, task: SharedTask) -> AttemptKey:
    return AttemptKey(training.job_id, task.component, task.member, task.attempt)


def _owner(party: int | None) -> str:
    return "a standalone site" if party is None else f"the site of party {party}"
