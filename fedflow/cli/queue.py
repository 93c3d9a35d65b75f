"""Commands that show and steer this site's queue."""

import time

import click

from fedflow.cli import screen
from fedflow.cli.command import Group, Interrupted, Json, answer, connect, narrate, spelled
from fedflow.spec.errors import FedflowError, Invalid

_POLL_SECONDS = 0.25


@click.group(cls=Group, invoke_without_command=True)
@click.pass_context
def queue(context: click.Context) -> None:
    """Show or steer this site's queue.

    Alone, shows what holds each slot and what comes next. Changes outlast a restart, and jobs are still accepted
    while the queue is paused or draining.
    """
    if context.invoked_subcommand is None:
        seen = connect().get("queue")
        answer(seen, "\n\n".join(filter(None, [_summary(seen), _holders(seen), _next(seen)])))


@queue.command()
def pause() -> None:
    """Start no more jobs. Those that run go on."""
    _change(mode="paused")


@queue.command()
def resume() -> None:
    """Open a queue that is paused or draining."""
    _change(mode="open")


@queue.command()
@click.option("--wait", "waits", is_flag=True, help="Return once they have ended.")
def drain(waits: bool) -> None:
    """Run only the jobs that are here already."""
    if not waits:
        _change(mode="draining")
        return
    client = connect()
    seen = client.call("PATCH", "queue", body={"mode": "draining"})
    try:
        narrate("Waiting for the queue to drain")
        while seen["mode"] == "draining" and not seen["drained"]:
            time.sleep(_POLL_SECONDS)
            seen = client.get("queue")
    except KeyboardInterrupt:
        raise Interrupted(f"Detached; the queue still drains. Open it with: {spelled('queue', 'resume')}") from None
    if seen["mode"] != "draining":
        raise FedflowError(f"The queue has been changed before it drained, and is now {seen['mode']}.")
    answer(seen, _summary(seen))


@queue.command()
@click.argument("number", metavar="[N]", type=click.IntRange(min=1), required=False)
@click.option("--reset", is_flag=True, help="Go back to the site's setting.")
def slots(number: int | None, reset: bool) -> None:
    """Change how many slots the site has.

    Running jobs keep those that they hold.
    """
    if reset == (number is not None):
        raise Invalid("Give either a number of slots or --reset.")
    _change(slots=number)


def _change(**body: object) -> None:
    seen = connect().call("PATCH", "queue", body=body)
    answer(seen, _summary(seen))


def _summary(seen: Json) -> str:
    drained = seen["mode"] == "draining" and seen["drained"]
    return screen.columns(
        [
            ("Queue", "drained" if drained else seen["mode"]),
            ("Slots", f"{seen['free_slots']} of {seen['slots']} free"),
            ("Jobs", ", ".join(f"{seen[state]} {state}" for state in ("running", "waiting", "suspended"))),
        ]
    )


def _holders(seen: Json) -> str:
    rows = [
        (*_known_as(holder["job"]), holder["slots"], ", ".join(holder["components"]), holder["job"]["reason"])
        for holder in seen["holders"]
    ]
    return screen.table(("HOLDER", "NAME", "INITIATOR", "SLOTS", "RUNS", "WHY"), rows)


def _next(seen: Json) -> str:
    rows = [(*_known_as(job), job["priority"], job["reason"]) for job in seen["next"]]
    return screen.table(("NEXT", "NAME", "INITIATOR", "PRIORITY", "WHY"), rows)


def _known_as(job: Json) -> tuple[str, str | None, int]:
    return job["job_id"], job["name"], job["initiator"]["party_id"]


COMMANDS: tuple[click.Command, ...] = (queue,)
