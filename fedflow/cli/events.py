"""Commands that show the event stream and the webhooks."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from fedflow.cli import screen
from fedflow.cli.command import Command, Interrupted, Json, answer, connect, in_options, wants_json
from fedflow.spec.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from fedflow.rest import Rest

_PAGE = 1000
_WAIT_SECONDS = 2
_PAUSE_SECONDS = 0.5
_PATIENCE_SECONDS = 120


@click.command(cls=Command)
@click.argument("job", required=False)
@click.option("--after", metavar="CURSOR", help="An event's number, or `latest`. By default, from the oldest kept.")
@click.option("-f", "--follow", is_flag=True, help="Go on showing new events, across restarts of the server.")
def events(job: str | None, after: str | None, follow: bool) -> None:
    """Show the events of the site, or of one job.

    Each line starts with the event's number. With --json, each line is one event.
    """
    last = None
    try:
        for event in _stream(connect(), job, after, follow):
            if wants_json():
                screen.dump(event, indent=None)
            else:
                screen.say(_line(event))
            last = event["id"]
    except KeyboardInterrupt:
        raise Interrupted("Interrupted." + (f" Go on from here with --after {last}." if last else "")) from None
    except Invalid as error:
        error.message = in_options(error.message)
        raise


@click.command(cls=Command)
def webhooks() -> None:
    """Show how far each webhook has come.

    The addresses are those of the site's `webhook_urls` setting. Only their hosts are shown.
    """
    page = connect().get("webhooks", limit=_PAGE)
    rows = [
        (
            hook["origin"],
            hook["secret_file"],
            hook["pending"],
            screen.moment(hook["delivered_at"]) if hook["delivered_at"] else "never",
            "; ".join(_problems(hook)),
        )
        for hook in page["items"]
    ]
    table = screen.columns([("ADDRESS", "SECRET", "PENDING", "LAST DELIVERY", "PROBLEM"), *rows])
    answer(page, table if rows else "No webhooks. List their addresses in the site's webhook_urls setting.")


def _stream(client: "Rest", job: str | None, after: object, follow: bool) -> Iterator[Json]:
    page = client.get("events", after=after, job_id=job, limit=_PAGE)
    while True:
        yield from page["items"]
        if not (page["more"] or follow):
            return
        if not page["items"]:
            time.sleep(_PAUSE_SECONDS)  # a busy site does not wait
        elif job is not None:
            job = page["items"][0]["job_id"]  # its name may change, or go with it
        page = _next_page(client, job, page["next"], follow)


def _next_page(client: "Rest", job: str | None, after: int, follow: bool) -> Json:
    give_up = time.monotonic() + _PATIENCE_SECONDS * follow
    while True:
        try:
            return client.get("events", after=after, job_id=job, limit=_PAGE, wait=_WAIT_SECONDS * follow)
        except Unavailable as error:
            if time.monotonic() >= give_up:
                raise Unavailable(f"{error.message}\nThen go on from here with --after {after}.") from error
            time.sleep(_PAUSE_SECONDS)


def _line(event: Json) -> str:
    subject = event["job_id"] or f"schedule {event['schedule']}"
    line = f"{event['id']}  {screen.moment(event['at'])}  {subject}  {event['state']}"
    if event["component"] is None:
        return line
    return f"{line}  {event['component']}, {event['role']} {event['party_id']}, attempt {event['attempt']}"


def _problems(hook: Json) -> Iterator[str]:
    if hook["problem"]:
        yield hook["problem"]
        yield f"{screen.count(hook['failures'], 'failure')} in a row, next try at {screen.moment(hook['retry_at'])}"
    if hook["lost_until"]:
        yield f"some events up to {hook['lost_until']} were pruned before they could be sent"


COMMANDS: tuple[click.Command, ...] = (events, webhooks)
