"""The questions that a paired site may ask this one."""

from collections.abc import Callable

from fedflow.services.disclosure import granted
from fedflow.services.operation import doctor
from fedflow.services.running import dry_run
from fedflow.services.site import Site
from fedflow.spec.errors import NotFound
from fedflow.spec.plan import Json

_TOPICS: dict[str, Callable[[Site, int, Json], Json]] = {
    "check": dry_run.answer,
    "grants": granted.answer,
    "link": doctor.answer,
}


def answer(site: Site, party: int, topic: str, body: Json) -> Json:
    """`party` is authenticated by its link. `body` is whatever it sent."""
    if topic not in _TOPICS:
        raise NotFound("This release does not know that question.")
    return _TOPICS[topic](site, party, body)
