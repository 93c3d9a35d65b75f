"""The route for what crossed this site's boundary."""

from datetime import datetime

from pydantic import Field, field_validator

from fedflow.api import presenting, views
from fedflow.api.routing import Paging, route
from fedflow.services.disclosure import ledgers
from fedflow.services.site import Site
from fedflow.spec.ids import table_name_problem
from fedflow.spec.ledger import Direction, Entry
from fedflow.spec.members import MAX_PARTY_ID, Member
from fedflow.spec.module import TableName
from fedflow.store.ledgers import Search


class LedgerFilter(Paging):
    job_id: str | None = Field(None, min_length=1, description="A job that has been removed needs its whole id.")
    party_id: int | None = Field(
        None, ge=0, le=MAX_PARTY_ID, description="The link's peer, or the far end of a relayed message."
    )
    table: str | None = Field(None, description="NAMESPACE.NAME: only the jobs that drew on this table.")

    @field_validator("table")
    @classmethod
    def _is_table(cls, text: str) -> str:
        if any(map(table_name_problem, text.partition(".")[::2])):
            raise ValueError("must be a table's NAMESPACE.NAME")
        return text


class LedgerEntry(views.View):
    direction: Direction
    component: str | None = Field(description="Null for the scheduler's own kinds, `snapshot` and `report`.")
    attempt: int | None
    module: str | None
    kind: str
    sender: views.Member | None
    receiver: views.Member | None
    sealed: bool = Field(description="Relayed by the coordinator, which cannot read it.")
    reveals: str = Field(description="What the receiver can learn, as the module declares it.")
    messages: int
    bytes: int
    digest: str = Field(description="Of the messages' bytes. It is the same at both ends of the link.")
    first_at: datetime
    last_at: datetime


class Ledger(views.View):
    job_id: str
    run: int = Field(description="0, raised by each rerun.")
    party_id: int = Field(description="The peer at the other end of the link.")
    closed: bool = Field(description="Whether it is in the audit log as shown.")
    entries: list[LedgerEntry]


@route("GET", "ledger", needs="viewer")
def list_ledgers(site: Site, query: LedgerFilter) -> views.Page[Ledger]:
    """List what crossed this site's boundary, for each run of a job and each link.

    Jobs with an open ledger come first, then the newest.
    """
    job_id = None if query.job_id is None else ledgers.resolve(site, query.job_id)
    table = None if query.table is None else TableName(*query.table.split(".", 1))
    found, total = ledgers.find(site, Search(job_id, query.party_id, table), query.offset, query.limit)
    items = [
        Ledger(job_id=x.job_id, run=x.run, party_id=x.peer, closed=x.closed, entries=list(map(_entry, x.entries)))
        for x in found
    ]
    return query.page(items, total)


def _entry(entry: Entry) -> LedgerEntry:
    flow = entry.flow
    return LedgerEntry(
        direction=flow.direction,
        component=flow.component,
        attempt=flow.attempt,
        module=flow.module,
        kind=flow.kind,
        sender=_member(flow.sender),
        receiver=_member(flow.receiver),
        sealed=flow.sealed,
        reveals=entry.reveals,
        messages=entry.messages,
        bytes=entry.size,
        digest=entry.digest,
        first_at=presenting.moment(entry.first),
        last_at=presenting.moment(entry.last),
    )


def _member(member: Member | None) -> views.Member | None:
    return None if member is None else presenting.member_view(member)
