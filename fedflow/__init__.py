"""A job scheduler for federated learning. `Client` drives a running site from Python."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = [
    "Client",
    "Conflict",
    "Event",
    "FedflowError",
    "Forbidden",
    "Invalid",
    "Job",
    "JobFailed",
    "NotFound",
    "Unauthorized",
    "Unavailable",
]

if TYPE_CHECKING:
    from fedflow.client.job import Job, JobFailed
    from fedflow.client.site import Client
    from fedflow.spec.errors import Conflict, FedflowError, Forbidden, Invalid, NotFound, Unauthorized, Unavailable
    from fedflow.spec.events import Event
else:
    _MODULES = {"Client": "client.site", "Event": "spec.events", "Job": "client.job", "JobFailed": "client.job"}

    # Every command and process imports this package, so each name is loaded on first use.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'fedflow' has no attribute {name!r}")
        return getattr(import_module(f"fedflow.{_MODULES.get(name, 'spec.errors')}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
