"""Warn both sides in the week before a grant expires, and then stop the jobs that rely on it."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from fedflow.services.disclosure import granted, grants
from fedflow.services.site import Site
from fedflow.spec.causes import printable
from fedflow.spec.grants import Grant, Standing
from fedflow.store import grants as stored
from fedflow.store import peers, progress

log = logging.getLogger(__name__)
_ASK_SECONDS = 600  # between two questions to one peer
_DUTY = "expiry"


@dataclass(frozen=True)
class Expiring:
    direction: Literal["given", "received"]
    party: int  # the other one
    grant: Grant
    expires: float

    def __str__(self) -> str:
        other = f"{'to' if self.direction == 'given' else 'from'} party {self.party}"
        when = f"{datetime.fromtimestamp(self.expires, UTC):%Y-%m-%d %H:%M} UTC"
        return printable(f"Grant {self.grant.id} of {self.grant.subject} {other} expires on {when}.")


def expiring(site: Site, now: float) -> list[Expiring]:
    """The soonest first. No peer is asked."""
    found = []
    for party in peers.cards(site.db):
        given = [stored.standing(site.db, grant) for grant in stored.listing(site.db, party) if not grant.lapse(now)]
        found += [Expiring("given", party, *due) for due in _due(given, now)]
        found += [Expiring("received", party, *due) for due in _due(list(granted.remembered(site, party).grants), now)]
    return sorted(found, key=lambda each: each.expires)


def watch(site: Site, epoch: int, now: float) -> None:
    if site.settings.standalone:
        return
    if any(grants.lapsed(site, now)):
        with site.fenced(epoch):
            grants.stop_lapsed(site, now)
        site.wake()
    before = progress.read(site.db, _DUTY) or {"asked": {}, "warned": []}
    asked = dict(before["asked"])
    up = [party for party, link in site.health().links.items() if link.up]
    # One at a time, so that peers that do not answer cannot hold up the next expiry for long.
    for party in [party for party in up if abs(now - asked.get(str(party), 0)) >= _ASK_SECONDS][:1]:
        granted.ask(site, party)
        asked[str(party)] = now
    warnings = [str(each) for each in expiring(site, now)]
    if (after := {"asked": asked, "warned": warnings}) != before:
        with site.fenced(epoch):
            progress.write(site.db, _DUTY, after)
    for warning in warnings:
        if warning not in before["warned"]:
            log.warning("%s", warning)


def _due(standings: list[Standing], now: float) -> list[tuple[Grant, float]]:
    """Without those that have been renewed by a grant of the same that lasts beyond the week."""
    soon = [each.grant for each in standings if each.expires_soon(now)]
    lasting = [each.grant for each in standings if each.state(now) == "active" and not each.expires_soon(now)]
    return [(g, g.expires) for g in soon if g.expires and not any(other.includes(g) for other in lasting)]
