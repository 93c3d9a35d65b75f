"""All that a plug-in and its tests need. These names are kept from release to release; other paths may change."""

from importlib import import_module
from typing import TYPE_CHECKING

from fedflow.components.fedavg import model as fedavg_model
from fedflow.spec.causes import TaskError
from fedflow.spec.errors import Remark
from fedflow.spec.members import Member
from fedflow.spec.module import Message, Module, ParameterGroup, Parameters, Review, Usage
from fedflow.spec.results import Bin, BinnedColumn, Bins, ConfusionMatrix, Curve, Grid, Scores, TreeNode, Trees, Weights

__all__ = [
    "Bin",
    "BinnedColumn",
    "Bins",
    "ConfusionMatrix",
    "Context",
    "Curve",
    "Given",
    "Grid",
    "Member",
    "Message",
    "Module",
    "ParameterGroup",
    "Parameters",
    "Remark",
    "Review",
    "Scan",
    "Scores",
    "Table",
    "TaskError",
    "TreeNode",
    "Trees",
    "Usage",
    "Weights",
    "fedavg_model",
    "run_in_memory",
]

if TYPE_CHECKING:
    from fedflow.runtime.context import Context
    from fedflow.runtime.memory import Given, run_in_memory
    from fedflow.runtime.table import Scan, Table
else:
    _HEAVY = {"Context": "context", "Given": "memory", "Scan": "table", "Table": "table", "run_in_memory": "memory"}

    # These bring NumPy and Arrow, which a declaration alone does not need.
    def __getattr__(name: str) -> object:
        if name not in _HEAVY:
            raise AttributeError(f"module 'fedflow.module' has no attribute {name!r}")
        return getattr(import_module(f"fedflow.runtime.{_HEAVY[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
