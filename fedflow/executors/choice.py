"""Make the executor that a site's settings name."""

from fedflow.executors.engine import Engine
from fedflow.executors.executor import Executor
from fedflow.executors.local import LocalExecutor
from fedflow.executors.ray.engine import RayEngine
from fedflow.executors.remote import RemoteExecutor
from fedflow.executors.slurm import SlurmEngine
from fedflow.home import Home
from fedflow.store.settings import Settings


def open_executor(home: Home, settings: Settings) -> Executor:
    if settings.executor == "local":
        return LocalExecutor(home, settings.plugin_folder)
    return RemoteExecutor(home, settings, open_engine(settings))


def open_engine(settings: Settings) -> Engine:
    return RayEngine(settings) if settings.executor == "ray" else SlurmEngine(settings)
