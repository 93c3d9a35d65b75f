"""To be written."""

from fedflow.services.site import Site


def close_due(site: Site, epoch: int, now: float) -> None:
    pass
