"""To be written."""

from fedflow.services.site import Site


def watch(site: Site, epoch: int, now: float) -> None:
    pass
