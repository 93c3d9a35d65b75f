"""Commands that add, show and steer schedules."""

from pathlib import Path

import click

from fedflow.cli import files, screen
from fedflow.cli.command import Group, Json, answer, answer_list, connect, limit_option

_FILE = click.Path(path_type=Path, allow_dash=True)


@click.group(cls=Group)
def schedule() -> None:
    """Submit a job at each tick of a cron line."""


@schedule.command()
@click.argument("name")
@click.option("--cron", metavar="LINE", required=True, help="Five fields in quotes, such as '0 6 1 * *'.")
@click.option("--time-zone", metavar="ZONE", help="An IANA name, such as Europe/Berlin. By default, UTC.")
@click.option("-c", "--conf", "conf_path", type=_FILE, metavar="FILE", required=True, help="The job's conf.")
@click.option("-d", "--dsl", "dsl_path", type=_FILE, metavar="FILE", help="The job's DSL, as for `submit`.")
@click.option(
    "--missed",
    type=click.Choice(["latest", "all", "skip"]),
    help="Which of the ticks that passed during an outage fire after it. By default, the latest.",
)
@click.option(
    "--overlap",
    type=click.Choice(["allow", "skip", "replace"]),
    help="What a tick does if the last job has not ended. By default, it submits another.",
)
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="A tag for each job, beside NAME. May repeat.")
@click.option("--priority", type=int, metavar="N", help="Each job's priority, from -100 to 100.")
@click.option("--reuse", is_flag=True, help="Take over earlier outputs that were made the same way.")
def add(conf_path: Path, dsl_path: Path | None, **given: object) -> None:
    """Add a schedule.

    The conf's strings may hold the tick's date: {tick:%Y%m}, {tick-1month:%Y%m} or {tick-1day:%Y-%m-%d}.
    """
    conf, dsl = files.read_job(conf_path, dsl_path)
    options = {name: value for name, value in given.items() if value is not None}
    added = connect().post("schedules", body={"conf": conf, "dsl": dsl, **options})
    for note in added["notes"]:
        screen.remark(f"Note: {note['path']}: {note['message']}")
    answer(added, f"Added schedule {added['name']}. Its next tick is at {_next(added)}.")


@schedule.command("list")
def list_schedules() -> None:
    """List schedules."""
    found = list(connect().items("schedules"))
    rows = [
        (seen["name"], seen["cron"], seen["time_zone"], _next(seen), last and _outcome(last))
        for seen in found
        for last in [seen["last_firing"]]
    ]
    table = screen.columns([("SCHEDULE", "CRON", "TIME ZONE", "NEXT TICK", "LAST TICK"), *rows])
    answer_list(found, table if rows else "No schedules.")


@schedule.command()
@click.argument("name")
@limit_option(12, "Past ticks.")
def show(name: str, limit: int) -> None:
    """Show a schedule, its next ticks, and what became of the past ones."""
    client = connect()
    seen, firings = client.get("schedules", name), client.get("schedules", name, "firings", limit=limit)["items"]
    lines = [
        ("Schedule", seen["name"]),
        ("Cron", f"{seen['cron']} in {seen['time_zone']}"),
        ("Missed ticks", seen["missed"]),
        ("Overlap", seen["overlap"]),
        ("Tags", ", ".join(seen["tags"])),
        *([("Priority", seen["priority"])] * bool(seen["priority"])),
        *([("Reuse", "on")] * seen["reuse"]),
        ("Next ticks", _next(seen)),
        *(("", _tick(tick)) for tick in seen["next_ticks"][1:]),
    ]
    rows = [(_tick(f["tick"]), _outcome(f), f["job_id"], (f["reason"] or "").replace("\n ", "")) for f in firings]
    past = screen.columns([("TICK", "OUTCOME", "JOB", "WHY"), *rows]) if rows else "No tick has come yet."
    answer({**seen, "firings": firings}, f"{screen.columns(lines)}\n\n{past}")


@schedule.command()
@click.argument("name")
def pause(name: str) -> None:
    """Fire no ticks until it is resumed. Its jobs go on."""
    answer(connect().call("PATCH", "schedules", name, body={"paused": True}), f"Schedule {name} is paused.")


@schedule.command()
@click.argument("name")
def resume(name: str) -> None:
    """Go on from the next tick. Those during the pause never fire."""
    seen = connect().call("PATCH", "schedules", name, body={"paused": False})
    answer(seen, f"The next tick of {name} is at {_next(seen)}.")


@schedule.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a schedule. Its jobs stay, and go on."""
    answer(connect().call("DELETE", "schedules", name), f"Removed schedule {name}.")


def _next(seen: Json) -> str:
    return "paused" if seen["paused"] else _tick(seen["next_ticks"][0])


def _tick(iso: str) -> str:
    return f"{iso[:10]} {iso[11:16]} {iso[19:].replace('Z', 'UTC')}"


def _outcome(firing: Json) -> str:
    return f"job {firing['job_state'] or 'removed'}" if firing["job_id"] else str(firing["outcome"])


COMMANDS: tuple[click.Command, ...] = (schedule,)
