"""Routes for the event stream and the webhooks."""

import re
from datetime import datetime

from pydantic import Field, field_validator

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.arguments import Arguments
from fedflow.services.automation import events, webhooks
from fedflow.services.automation.webhook_requests import Address
from fedflow.services.site import Site
from fedflow.spec.events import Event
from fedflow.store import events as stored


class EventFilter(Arguments):
    after: str | None = Field(None, description="A cursor, or `latest` for now. Absent: from the oldest event kept.")
    job_id: str | None = Field(None, min_length=1, description="Only this job's events.")
    limit: int = Field(100, ge=1, le=1000)
    wait: float = Field(0, ge=0, le=20, description="Seconds to wait for an event. A busy site answers at once.")

    @field_validator("after")
    @classmethod
    def _is_cursor(cls, text: str) -> str:
        if not re.fullmatch(r"latest|[0-9]{1,18}", text):
            raise ValueError("must be `latest`, an event's id, or the `next` of an earlier reply")
        return text


class Events(views.View):
    items: list[Event]
    next: int = Field(description="The cursor to give as `after` next time.")
    more: bool = Field(description="Whether `limit` cut the list short.")


class Webhook(views.View):
    id: str
    origin: str = Field(description="The scheme, host and port. The rest of an address may be a credential.")
    secret_file: str = Field(description="In the site's home.")
    cursor: int | None = Field(description="Where it stands in the event stream. Null until the scheduler has seen it.")
    pending: int
    delivered_at: datetime | None
    failures: int = Field(description="Since the last delivery.")
    problem: str | None
    retry_at: datetime | None
    lost_until: int | None = Field(description="Some events up to this id were pruned before they could be sent.")


@route("GET", "events", needs="viewer")
def list_events(site: Site, query: EventFilter) -> Events:
    """Read the events after a cursor, oldest first.

    A cursor whose events have been pruned gets 410.
    """
    after = stored.newest(site.db) if query.after == "latest" else int(query.after) if query.after else None
    found = events.read(site, after, query.job_id, query.limit, query.wait)
    return Events(items=found.items, next=found.next, more=found.more)


@route("GET", "webhooks", needs="admin")
def list_webhooks(site: Site, query: Paging) -> views.Page[Webhook]:
    """Show how far each address in the `webhook_urls` setting has come, in the setting's order."""
    return query.page_of([_webhook(site, address) for address in webhooks.addresses(site)])


def _webhook(site: Site, address: Address) -> Webhook:
    known = webhooks.position(site, address)
    at = known or webhooks.Position(stored.newest(site.db))
    return Webhook(
        id=address.id,
        origin=address.origin,
        secret_file=str(webhooks.secret_file(site, address).relative_to(site.home.root)),
        cursor=known.cursor if known else None,
        pending=stored.count_after(site.db, at.cursor),
        delivered_at=presenting.moment(at.delivered) if at.delivered else None,
        failures=at.failures,
        problem=at.problem,
        retry_at=presenting.moment(at.retry) if at.retry else None,
        lost_until=at.lost_until,
    )
