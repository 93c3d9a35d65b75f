"""Commands that submit, show and stop jobs."""

from pathlib import Path
from typing import Any

import click

from fedflow.cli import dry_run, files, grants, progress, screen, waiting
from fedflow.cli.choosing import JOB_STATE, choice_body, choice_options, report_outcomes
from fedflow.cli.command import Command, Interrupted, Json, answer, connect, limit_option, offset_option, spelled
from fedflow.cli.waiting import STILL_GOING
from fedflow.spec.errors import Invalid, Unavailable

_FILE = click.Path(path_type=Path, allow_dash=True)


@click.command(cls=Command)
@click.option("-c", "--conf", "conf_path", type=_FILE, metavar="FILE", required=True, help="The job's conf.")
@click.option("-d", "--dsl", "dsl_path", type=_FILE, metavar="FILE", help="The job's DSL.")
@click.option("--wait", "waits", is_flag=True, help="Show progress, and exit with 0 only if the job succeeds.")
@click.option("--dry-run", "only_checks", is_flag=True, help="Only check it with every party, and list what it sends.")
@click.option("--idempotency-key", metavar="KEY", help="Submits with the same key make one job.")
@click.option("--name", metavar="NAME", help="A name that stands for the job's id at this site.")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="A tag to find the job by. May repeat.")
@click.option("--priority", type=int, metavar="N", help="From -100 to 100. A point is worth 10 minutes of waiting.")
@click.option("--held", is_flag=True, default=None, help="The job waits until it is released.")
@click.option("--after", metavar="JOB", help="Start once that job has succeeded; be canceled if it does not.")
@click.option("--reuse", is_flag=True, default=None, help="Take over earlier outputs that were made the same way.")
def submit(
    conf_path: Path, dsl_path: Path | None, waits: bool, only_checks: bool, idempotency_key: str | None, **given: Any
) -> None:
    """Submit a job.

    Without -d, the DSL is the conf's `dsl` key, or `X_dsl.json` beside `X_conf.json`, or the only `*_dsl.json` in
    the conf's folder. A predict job takes its model's DSL in place of that last choice.

    With --wait, Ctrl-C detaches and the job goes on.
    """
    options = {name: value for name, value in given.items() if value not in (None, ())}
    if only_checks and (waits or idempotency_key or options):
        raise Invalid("--dry-run checks the conf and DSL and submits nothing, so it goes with only -c and -d.")
    if idempotency_key is not None and not (idempotency_key and all("!" <= c <= "~" for c in idempotency_key)):
        raise Invalid("An idempotency key is made of ASCII letters, digits and punctuation.")
    conf, dsl = files.read_job(conf_path, dsl_path)
    client = connect()
    if only_checks:
        dry_run.report(client.post("jobs", "dry-run", body={"conf": conf, "dsl": dsl}))
        return
    try:
        reply = client.submit(conf, dsl, key=idempotency_key, **options)
    except KeyboardInterrupt:
        raise Interrupted(f"Interrupted. To see whether the site took the job: {spelled('list')}") from None
    for note in reply["notes"]:
        screen.remark(f"Note: {note['path']}: {note['message']}")
    text = f"Submitted job {reply['job_id']}\nBoard: {reply['board_url']}"
    if options.get("held"):
        text += f"\nRelease it with: {spelled('release', given['name'] or reply['job_id'])}"
    waiting.announce(client, reply, text, waits)


@click.command(cls=Command)
@click.argument("jobs", metavar="JOB...", nargs=-1, required=True)
@click.option(
    "--timeout", type=click.FloatRange(min=0), metavar="SECONDS", help=f"Then detach, and exit with {STILL_GOING}."
)
def wait(jobs: tuple[str, ...], timeout: float | None) -> None:
    """Wait until jobs end.

    Exits with 0 only if all succeed. Ctrl-C detaches and the jobs go on. The server may restart meanwhile.
    One job is shown with its progress; with several, --json lists them under `items`.
    """
    client = connect()
    known = [client.get("jobs", job) for job in jobs]
    if len(known) == 1:
        waiting.follow(client, known[0], f"Job {progress.title(known[0])}", timeout)
    else:
        waiting.follow_all(client, known, timeout)


@click.command(cls=Command)
@click.argument("job", required=False)
def status(job: str | None) -> None:
    """Show a job, or without JOB the site.

    JOB, here and elsewhere, is a job's name, its id, or a unique start or end of its id. For the site, exits with 0
    only if it can take jobs.
    """
    if job is None:
        client = connect()
        site = client.get("site")
        answer(site, _describe_site(site))
        if site["problem"]:
            raise click.exceptions.Exit(Unavailable.exit_code)
        for notice in grants.notices(client):
            screen.remark(notice)
    else:
        found = connect().get("jobs", job)
        answer(found, _describe_job(found))


@click.command("list", cls=Command)
@click.option("--state", "states", type=JOB_STATE, multiple=True, help="Only the jobs in this state. May repeat.")
@click.option("--tag", metavar="TAG", help="Only the jobs with this tag.")
@click.option("--search", metavar="WORDS", help="Words to find in the id, name, tags, note, modules or party ids.")
@limit_option(20)
@offset_option
def list_jobs(states: tuple[str, ...], tag: str | None, search: str | None, limit: int, offset: int) -> None:
    """List jobs, newest first."""
    page = connect().get("jobs", state=",".join(states), tag=tag, search=search, limit=limit, offset=offset)
    rows = [
        (
            job["job_id"],
            job["name"],
            progress.state(job),
            screen.moment(job["created_at"]),
            screen.duration(job["elapsed_seconds"]),
            next((text for _, text in progress.explanation(job)), ""),
        )
        for job in page["items"]
    ]
    text = screen.table(("JOB", "NAME", "STATE", "SUBMITTED", "TOOK", "WHY"), rows) if rows else "No jobs."
    if rows and offset + len(rows) < page["total"]:
        text += f"\n{len(rows)} of {page['total']} jobs. See the next with --offset {offset + len(rows)}."
    answer(page, text)


@click.command(cls=Command)
@choice_options
@click.option("--force", is_flag=True, help="Kill the tasks at once, without the grace period.")
def stop(force: bool, **choice: Any) -> None:
    """Stop jobs on all parties.

    Stops the jobs that meet all that is given. A job that has ended keeps its state. If a JOB is unknown, the rest
    are stopped and the exit code is 2. Unless just one JOB is given, --json has `items` and `unknown`.
    """
    body = choice_body(choice)
    if body.keys() == {"jobs"} and len(body["jobs"]) == 1:
        reply = connect().post("jobs", *body["jobs"], "stop", body={"force": force})
        reason = reply["job"]["reason"]
        answer(reply, reply["message"] + (f"\nReason: {reason}" if reason else ""))
    else:
        report_outcomes(connect().post("jobs", "stop", body={**body, "force": force}))


def _describe_site(site: Json) -> str:
    lines = [
        ("Site", "standalone" if site["party_id"] is None else f"party {site['party_id']}"),
        ("Address", site["url"]),
        ("Release", site["release"]),
        ("Slots", site["slots"] if site["free_slots"] is None else f"{site['free_slots']} of {site['slots']} free"),
        ("Problem", site["problem"]),
    ]
    return screen.columns(line for line in lines if line[1])


def _describe_job(job: Json) -> str:
    lines = [
        ("Job", job["job_id"]),
        *progress.labels(job),
        ("State", progress.state(job)),
        *progress.explanation(job),
        *(("On success", remark) for remark in job["remarks"]),
        ("Priority", job["priority"]),
        ("After", job["after"]),
        ("Reruns", job["reruns"]),
        ("Members", ", ".join(f"{member['role']} {member['party_id']}" for member in job["members"])),
        ("Submitted", screen.moment(job["created_at"])),
        ("Took", screen.duration(job["elapsed_seconds"])),
        *([("Model id", job["model_id"]), ("Model version", job["model_version"])] * (job["state"] == "success")),
        ("Board", job["board_url"]),
    ]
    components = screen.table(("COMPONENT", "MODULE", "STATE", "TOOK", "NOTES"), progress.components(job))
    return f"{screen.columns(line for line in lines if line[1])}\n\n{components}"
