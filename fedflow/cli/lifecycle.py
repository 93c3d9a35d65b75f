"""Commands that remove jobs, apply retention, and report on a job."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import click

from fedflow.cli import screen
from fedflow.cli.choosing import choice_body, choice_options, report_outcomes
from fedflow.cli.command import Command, Json, answer, connect

_DAYS: Json = {"type": click.FloatRange(min=0), "metavar": "DAYS"}


@click.command(cls=Command)
@choice_options
def remove(**choice: Any) -> None:
    """Remove jobs and their files from this site.

    Other sites keep theirs. A job that has not started is stopped first. One that runs, is pinned or is still needed is
    refused with the reason, and the rest are removed.
    """
    report_outcomes(connect().post("jobs", "remove", body=choice_body(choice)), all_must_be_done=True)


@click.command(cls=Command)
@click.option("--dry-run", is_flag=True, help="List what would go, and remove nothing.")
@click.option("--keep-logs-days", help="Remove older logs and events.", **_DAYS)
@click.option("--keep-intermediate-days", help="Remove older jobs' tables and checkpoints.", **_DAYS)
@click.option("--keep-replaced-days", help="Remove versions that were replaced longer ago.", **_DAYS)
@click.option(
    "--disk-budget-gb",
    type=click.FloatRange(min=0, min_open=True),
    metavar="GB",
    help="Remove the oldest of those until the rest fit.",
)
def clean(**body: Any) -> None:
    """Remove old logs, intermediate tables and replaced versions.

    A limit that is left out is the site's setting. Current tables, models, pinned jobs and anything in use stay.
    """
    reply = connect().post("retention", body=body)
    answer(reply, "\n".join(_cleaned(reply)))


@click.command(cls=Command)
@click.argument("job")
def report(job: str) -> None:
    """Show what a job was made from, and what it cost.

    That is its versions, parameters and seed, the SHA-256 digests of this site's inputs and outputs, and each
    attempt's time, CPU, peak memory and bytes.
    """
    reply = connect().get("jobs", job, "report")
    answer(reply, "\n\n".join([_heading(reply), *map(_task, reply["tasks"]), _attempts(reply["tasks"])]))


def _cleaned(reply: Json) -> Iterator[str]:
    if reply["items"]:
        rows = [
            (i["kind"], _subject(i), screen.moment(i["since"]), _size(i["bytes"]), _size(i["freed_bytes"]), i["reason"])
            for i in reply["items"]
        ]
        yield screen.columns([("KIND", "OF", "SINCE", "SIZE", "FREES", "WHY"), *rows])
    counts = f"{screen.count(len(reply['items']), 'item')} and {screen.count(reply['events'], 'event')}"
    yield f"{'Would remove' if reply['dry_run'] else 'Removed'} {counts}, freeing {_size(reply['freed_bytes'])}."
    if not reply["limits"]:
        yield "This site has no limits set. Give one, such as --keep-logs-days 30."
    if reply["problem"]:
        yield reply["problem"]
    elif reply["remaining_bytes"] is not None:
        yield f"That leaves {_size(reply['remaining_bytes'])}, within the budget."


def _subject(item: Json) -> str:
    return f"job {item['job_id']}" if item["job_id"] else f"{item['table'] or 'no table'}, version {item['version']}"


def _heading(reply: Json) -> str:
    job, model = reply["job"], reply["model"]
    rows = [
        ("Job", job["job_id"] + (f" ({job['name']})" if job["name"] else "")),
        ("State", job["state"]),
        ("Submitted", screen.moment(job["created_at"])),
        ("Seed", reply["seed"]),
        *([("Model", f"version {model['version']}, trained by job {model['job_id']}")] if model else []),
        ("This site", f"fedflow {reply['release']}"),
    ]
    return screen.columns(rows)


def _task(task: Json) -> str:
    rows = [
        *([("reused from", f"job {task['reused_from']}")] if task["reused_from"] else []),
        ("parameters", json.dumps(task["parameters"], ensure_ascii=False)),
        *(("input", _file(file)) for file in task["inputs"]),
        *(("output", _file(file)) for file in task["outputs"]),
        *([] if task["local"] else [("files", "at that party's site")]),
    ]
    title = f"{task['component']} on {_member(task)}: {task['module']} version {task['module_version']}"
    return "\n  ".join([title, *screen.columns(rows).split("\n")])


def _file(file: Json) -> str:
    facts = [
        file["name"],
        *([f"version {file['version']}"] if file["version"] else []),
        *([] if file["rows"] is None else [screen.count(file["rows"], "row")]),
        "removed, so it has no digest" if file["removed"] else f"{_size(file['bytes'])}, sha256 {file['sha256']}",
    ]
    return ", ".join(facts)


def _attempts(tasks: list[Json]) -> str:
    rows = [
        (
            task["component"],
            _member(task),
            attempt["attempt"],
            attempt["state"],
            screen.duration(_seconds(attempt)),
            screen.duration(attempt["cpu_seconds"]),
            None if attempt["peak_memory_mb"] is None else f"{attempt['peak_memory_mb']:.0f} MB",
            _size(attempt["sent_bytes"]),
            _size(attempt["received_bytes"]),
            attempt["release"],
        )
        for task in tasks
        for attempt in task["attempts"]
    ]
    head = ("COMPONENT", "MEMBER", "ATTEMPT", "STATE", "TIME", "CPU", "PEAK MEMORY", "SENT", "RECEIVED", "RELEASE")
    return screen.columns([head, *rows])


def _seconds(attempt: Json) -> float | None:
    if not (attempt["started_at"] and attempt["ended_at"]):
        return None
    return (datetime.fromisoformat(attempt["ended_at"]) - datetime.fromisoformat(attempt["started_at"])).total_seconds()


def _member(task: Json) -> str:
    return f"{task['role']} {task['party_id']}"


def _size(count: int | None) -> str:
    if count is None:
        return ""
    scaled = (f"{count / 10**n:.1f} {unit}" for n, unit in ((9, "GB"), (6, "MB"), (3, "kB")) if count >= 10**n)
    return next(scaled, f"{count} B")


COMMANDS: tuple[click.Command, ...] = (report, remove, clean)
