"""The route that checks the site and its links."""

from typing import Literal

from pydantic import Field

from fedflow.api.routing import route
from fedflow.api.views import View
from fedflow.services.operation import doctor
from fedflow.services.site import Site


class Finding(View):
    subject: str = Field(
        description="One of home, settings, keys, disk, database, scheduler, executor, plugin and link."
    )
    party_id: int | None
    direction: Literal["out", "in"] | None = Field(description="Of a link: whether this site dials, or is dialled.")
    level: Literal["ok", "warning", "fault"]
    code: str
    message: str
    fix: str | None


class Checkup(View):
    healthy: bool = Field(description="No finding is a fault.")
    findings: list[Finding]


@route("GET", "doctor", needs="admin")
def get_checkup(site: Site) -> Checkup:
    """Check the home, the database, the scheduler, and each link in both directions.

    Each peer is dialled afresh and asked to dial back, which can take some seconds. Jobs are not disturbed.
    """
    findings = doctor.examine(site)
    return Checkup(healthy=doctor.is_healthy(findings), findings=[Finding(**f.model_dump()) for f in findings])
