"""Commands that submit, show and stop jobs."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fedflow.cli import files, progress, screen
from fedflow.cli.command import INTERRUPTED, Command, Interrupted, Json, answer, connect, narrate, spelled, wants_json
from fedflow.spec.errors import FedflowError, Invalid, Remark, Unavailable
from fedflow.spec.states import State

if TYPE_CHECKING:
    from fedflow.rest import Rest

STILL_GOING = 124  # as timeout(1) exits
_FILE = click.Path(path_type=Path, allow_dash=True)


@click.command(cls=Command)
@click.option("-c", "--conf", "conf_path", type=_FILE, metavar="FILE", required=True, help="The job's conf.")
@click.option("-d", "--dsl", "dsl_path", type=_FILE, metavar="FILE", help="The job's DSL.")
@click.option("--wait", "waits", is_flag=True, help="Show progress, and exit with 0 only if the job succeeds.")
@click.option("--dry-run", is_flag=True, help="Only look for faults; submit nothing.")
@click.option("--idempotency-key", metavar="KEY", help="Submits with the same key make one job.")
def submit(conf_path: Path, dsl_path: Path | None, waits: bool, dry_run: bool, idempotency_key: str | None) -> None:
    """Submit a job.

    Without -d, the DSL is the conf's `dsl` key, or `X_dsl.json` beside `X_conf.json`, or the only `*_dsl.json` in
    the conf's folder. A predict job takes its model's DSL in place of that last choice.

    With --wait, Ctrl-C detaches and the job goes on.
    """
    if dry_run and (waits or idempotency_key):
        raise Invalid("--dry-run submits nothing, so it cannot go with --wait or --idempotency-key.")
    if idempotency_key is not None and not (idempotency_key and all("!" <= c <= "~" for c in idempotency_key)):
        raise Invalid("An idempotency key is made of ASCII letters, digits and punctuation.")
    conf, dsl = files.read_job(conf_path, dsl_path)
    client = connect()
    if dry_run:
        reply = client.post("jobs", "check", body={"conf": conf, "dsl": dsl})
        if not reply["valid"]:
            raise Invalid("The job is not valid.", [Remark(**fault) for fault in reply["faults"]])
    else:
        try:
            reply = client.submit(conf, dsl, key=idempotency_key)
        except KeyboardInterrupt:
            raise Interrupted(f"Interrupted. To see whether the site took the job: {spelled('list')}") from None
    for note in reply["notes"]:
        screen.remark(f"Note: {note['path']}: {note['message']}")
    if dry_run:
        answer(reply, "The job has no faults.")
        return
    text = f"Submitted job {reply['job_id']}\nBoard: {reply['board_url']}"
    if waits:
        _follow(client, reply, text, math.inf)
    else:
        answer(reply, f"{text}\nFollow it with: {spelled('wait', reply['job_id'])}")


@click.command(cls=Command)
@click.argument("job_id")
@click.option("--timeout", type=click.FloatRange(min=0), metavar="SECONDS", help="Detach after this long.")
def wait(job_id: str, timeout: float | None) -> None:
    """Show a job's progress until it ends.

    Exits with 0 only if the job succeeds. Ctrl-C detaches and the job goes on. The server may restart meanwhile.
    """
    client = connect()
    _follow(client, client.get("jobs", job_id), f"Job {job_id}", math.inf if timeout is None else timeout)


@click.command(cls=Command)
@click.argument("job_id", required=False)
def status(job_id: str | None) -> None:
    """Show a job, or without JOB_ID the site.

    For the site, exits with 0 only if it can take jobs.
    """
    if job_id is None:
        site = connect().get("site")
        answer(site, _describe_site(site))
        if site["problem"]:
            raise click.exceptions.Exit(Unavailable.exit_code)
    else:
        job = connect().get("jobs", job_id)
        answer(job, _describe_job(job))


@click.command("list", cls=Command)
@click.option("--state", type=click.Choice([s.value for s in State if s is not State.SKIPPED]), help="Only these jobs.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", default=20, show_default=True, help="How many.")
@click.option("--offset", type=click.IntRange(min=0), metavar="N", default=0, help="How many to skip.")
def list_jobs(state: str | None, limit: int, offset: int) -> None:
    """List jobs, newest first."""
    page = connect().get("jobs", state=state, limit=limit, offset=offset)
    rows = [
        (
            job["job_id"],
            progress.state(job),
            screen.moment(job["created_at"]),
            screen.duration(job["elapsed_seconds"]),
            next((text for _, text in progress.explanation(job)), ""),
        )
        for job in page["items"]
    ]
    text = screen.columns([("JOB", "STATE", "SUBMITTED", "TOOK", "WHY"), *rows]) if rows else "No jobs."
    if rows and offset + len(rows) < page["total"]:
        text += f"\n{len(rows)} of {page['total']} jobs. See the next with --offset {offset + len(rows)}."
    answer(page, text)


@click.command(cls=Command)
@click.argument("job_id")
def stop(job_id: str) -> None:
    """Stop a job on all parties.

    A job that has ended keeps its state.
    """
    reply = connect().post("jobs", job_id, "stop")
    reason = reply["job"]["reason"]
    answer(reply, reply["message"] + (f"\nReason: {reason}" if reason else ""))


def _follow(client: "Rest", known: Json, opening: str, timeout: float) -> None:
    """Show the job until it ends, and exit by its outcome. `known` is what the site last said about it."""
    job, job_id, give_up = known, known["job_id"], time.monotonic() + timeout
    detached = 0
    try:
        narrate(opening)
        with progress.display() as show:
            for job in client.watch(job_id):
                show(job)
                if time.monotonic() >= give_up and (job["provisional"] or not State(job["state"]).ended):
                    detached = STILL_GOING
                    break
    except KeyboardInterrupt:
        detached = INTERRUPTED
    except Unavailable as error:
        raise Unavailable(f"{error.message}\nThen follow the job again with: {spelled('wait', job_id)}") from error
    if detached:
        screen.remark(
            f"Detached; job {job_id} goes on.\n"
            f"Follow it with: {spelled('wait', job_id)}\nStop it with: {spelled('stop', job_id)}"
        )
    elif job["state"] == State.SUCCESS:
        narrate(progress.outcome(job))
    else:
        screen.remark(progress.outcome(job))
        if job["cause"] and job["cause"]["component"]:
            screen.remark(f"This site's logs: {spelled('logs', job_id, job['cause']['component'])}")
    if wants_json():
        screen.dump({**known, **job})
    raise click.exceptions.Exit(detached or (0 if job["state"] == State.SUCCESS else FedflowError.exit_code))


def _describe_site(site: Json) -> str:
    lines = [
        ("Site", "standalone" if site["party_id"] is None else f"party {site['party_id']}"),
        ("Address", site["url"]),
        ("Version", site["version"]),
        ("Slots", site["slots"] if site["free_slots"] is None else f"{site['free_slots']} of {site['slots']} free"),
        ("Problem", site["problem"]),
    ]
    return screen.columns(line for line in lines if line[1])


def _describe_job(job: Json) -> str:
    lines = [
        ("Job", job["job_id"]),
        ("State", progress.state(job)),
        *progress.explanation(job),
        ("Members", ", ".join(f"{member['role']} {member['party_id']}" for member in job["members"])),
        ("Submitted", screen.moment(job["created_at"])),
        ("Took", screen.duration(job["elapsed_seconds"])),
        *([("Model id", job["model_id"]), ("Model version", job["model_version"])] * (job["state"] == "success")),
        ("Board", job["board_url"]),
    ]
    components = screen.columns([("COMPONENT", "MODULE", "STATE", "TOOK"), *progress.components(job)])
    return f"{screen.columns(line for line in lines if line[1])}\n\n{components}"
