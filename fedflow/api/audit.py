"""Routes for the audit log."""

import time
from datetime import datetime

from pydantic import Field

from fedflow.api import presenting, views
from fedflow.api.routing import Download, Paging, route
from fedflow.federation import identity
from fedflow.services.arguments import Arguments
from fedflow.services.disclosure import audit
from fedflow.services.disclosure.audit_proof import FaultKind, Mark
from fedflow.services.site import Site
from fedflow.spec.plan import Json
from fedflow.store import audit as stored

_LINES = "application/x-ndjson"


class AuditFilter(Paging):
    action: str | None = Field(None, pattern=r"^[a-z_.-]{1,32}$", description="Such as `job.submit`.")


class AuditEntry(views.View):
    number: int
    at: datetime
    actor: str = Field(description="A token's name, or `site`.")
    action: str
    details: Json
    digest: str


class AuditCheckpoint(Arguments):
    number: int = Field(ge=1)
    digest: str = Field(pattern=r"^[0-9a-f]{64}$")


class Expectations(Arguments):
    checkpoint: AuditCheckpoint | None = Field(None, description="The last line of an earlier export.")
    card: Json | None = Field(None, description="A card of this site, of any age. Absent: its present key.")


class AuditFault(views.View):
    entry: int = Field(description="The first entry that cannot be trusted.")
    kind: FaultKind
    message: str


class AuditVerdict(views.View):
    entries: int = Field(description="How many were read.")
    keys: list[str] = Field(description="The Ed25519 public keys that signed, oldest first.")
    fault: AuditFault | None


@route("GET", "audit", needs="admin")
def list_audit(site: Site, query: AuditFilter) -> views.Page[AuditEntry]:
    """List the audit log's entries, newest first."""
    found, total = stored.newest(site.db, query.action, query.offset, query.limit)
    items = [AuditEntry(**{**entry._asdict(), "at": presenting.moment(entry.at)}) for entry in found]
    return query.page(items, total)


@route("GET", "audit/export", media_types=(_LINES,), needs="admin")
def export_audit(site: Site) -> Download:
    """Download the audit log, one entry a line. It ends with a signed checkpoint."""
    return Download("audit.jsonl", _LINES, audit.export(site, time.time()))


@route("POST", "audit/verify", needs="admin")
def verify_audit(site: Site, body: Expectations) -> AuditVerdict:
    """Sign the audit log, and look for the first entry that was edited, removed or reordered."""
    card = None if body.card is None else identity.parse_card(body.card)
    earlier = Mark(body.checkpoint.number, body.checkpoint.digest) if body.checkpoint else None
    entries, keys, fault = audit.verify(site, time.time(), earlier, card)
    return AuditVerdict(entries=entries, keys=keys, fault=AuditFault(**fault._asdict()) if fault else None)
