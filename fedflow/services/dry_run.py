"""To be written."""

from fedflow.services.site import Site
from fedflow.spec.plan import Json


def answer(site: Site, party: int, body: Json) -> Json:
    raise NotImplementedError
