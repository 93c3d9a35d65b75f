"""The table in which each file of this package lists its routes."""

from collections.abc import Callable

from flask import Response

from fedflow.services.site import Site
from fedflow.spec.people import Role

Routes = dict[tuple[str, str], tuple[Role, Callable[[Site], Response]]]  # (method, path) -> (least role, handler)
