"""FATE's parameters for boosted trees, vertical or horizontal."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from fedflow.components.training.parameters import TRAINING_AGREED, ClassifierParameters
from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, NullMeansDefault

_Objective = Literal["cross_entropy", "lse", "lae", "huber", "fair", "log_cosh", "tweedie"]


class ObjectiveParam(NullMeansDefault):
    objective: Annotated[_Objective, LOWER_CASE] = Field(
        "cross_entropy", description="The loss: cross_entropy to classify, and any other for regression."
    )
    params: tuple[float, ...] = Field((), description="First, huber's delta, fair's c, or tweedie's power.")

    @model_validator(mode="after")
    def _check_parameter(self) -> Self:
        if self.objective in ("huber", "fair") and self.parameter <= 0:
            raise ValueError(f"the {self.objective} objective needs params, a list of one positive number")
        if self.objective == "tweedie" and not 1 <= self.parameter < 2:
            raise ValueError("the tweedie objective needs params, a list of one number from 1 to below 2")
        return self

    @property
    def parameter(self) -> float:
        return self.params[0] if self.params else 0.0


class TreeParam(NullMeansDefault):
    criterion_method: Annotated[Literal["xgboost"], LOWER_CASE] = Field("xgboost", description="How a gain is found.")
    criterion_params: tuple[NonNegativeFloat, NonNegativeFloat] = Field(
        (0.1, 0), description="The penalties on leaf weights: [L2, L1], or an object with l2 and l1."
    )
    max_depth: int = Field(3, ge=1, le=100, description="The most splits between the root and a leaf.")
    min_sample_split: int = Field(2, ge=0, description="A node with fewer rows is not split.")
    min_impurity_split: float = Field(1e-3, description="The least gain of a split.")
    min_leaf_node: int = Field(1, ge=0, description="The fewest rows in a leaf.")
    min_child_weight: float = Field(0, ge=0, description="The least sum of hessians in a leaf.")
    max_split_nodes: int = Field(65536, ge=1, description="Tunes FATE's engine. Not needed, with a note.")
    feature_importance_type: Annotated[Literal["split", "gain"], LOWER_CASE] = Field(
        "split", description="Whether a column's importance is the count of its splits, or their gain."
    )
    n_iter_no_change: bool = Field(True, description="As in FATE, only the one beside tree_param counts.")
    tol: float = Field(1e-3, description="As in FATE, only the one beside tree_param counts.")
    use_missing: bool = Field(False, description="The same as the one beside tree_param; either switches it on.")
    zero_as_missing: bool = Field(False, description="The same as the one beside tree_param; either switches it on.")
    deterministic: bool = Field(False, description="Whether equal gains are always settled the same way.")

    @field_validator("criterion_params", mode="before")
    @classmethod
    def _order_penalties(cls, given: Any) -> Any:
        return (given["l2"], given["l1"]) if isinstance(given, dict) and given.keys() == {"l1", "l2"} else given

    @field_validator("min_leaf_node")
    @classmethod
    def _no_empty_leaf(cls, rows: int) -> int:
        return max(1, rows)


class BoostingParameters(ClassifierParameters):
    task_type: Annotated[Literal["classification", "regression"], LOWER_CASE] = Field(
        "classification", description="Whether the label is a class or a number."
    )
    objective_param: ObjectiveParam = Field(default_factory=ObjectiveParam, description="The loss.")
    tree_param: TreeParam = Field(default_factory=TreeParam, description="How a tree grows.")
    learning_rate: float = Field(0.3, gt=0, description="What every leaf's weight is multiplied by.")
    num_trees: int = Field(5, ge=1, description="The most rounds. A warm start adds this many.")
    subsample_feature_rate: float = Field(1, ge=0, le=1, description="The share of the columns that a tree may use.")
    n_iter_no_change: bool = Field(True, description="Whether to stop once a round changes the loss by less than tol.")
    tol: float = Field(1e-4, ge=0, description="The tolerance of n_iter_no_change.")
    bin_num: int = Field(32, ge=2, le=65_000, description="The most quantile bins of a column.")
    binning_error: float = Field(1e-4, ge=0, le=1, description="The largest error allowed in a quantile's rank.")
    random_seed: int | None = Field(100, ge=0, description="Seeds the sampling; null takes the job's seed.")
    use_missing: bool = Field(False, description="Whether missing values are allowed. Each split learns their side.")
    zero_as_missing: bool = Field(False, description="With use_missing, whether 0 counts as missing.")
    multi_mode: Annotated[Literal["single_output", "multi_output"], LOWER_CASE] = Field(
        "single_output", description="With over two classes, whether a round has a tree for each, or one for all."
    )

    @property
    def missing(self) -> dict[str, bool]:
        """How columns are read, which a model remembers."""
        allowed = self.use_missing or self.tree_param.use_missing
        zero = self.zero_as_missing or self.tree_param.zero_as_missing
        return {"use_missing": allowed, "zero_as_missing": allowed and zero}

    def notes(self) -> Iterator[Remark]:
        yield from super().notes()
        tree, usual = self.tree_param, TreeParam()
        if tree.max_split_nodes != usual.max_split_nodes:
            yield Remark("tree_param.max_split_nodes", "fedflow sizes its own batches")
        for name in ("n_iter_no_change", "tol"):
            if getattr(tree, name) != getattr(usual, name):
                yield Remark(f"tree_param.{name}", f"as in FATE, it has no effect here; set {name} beside tree_param")
        if (self.zero_as_missing or tree.zero_as_missing) and not self.missing["use_missing"]:
            yield Remark("zero_as_missing", "has no effect without use_missing")
        if self.objective_param.objective == "tweedie":
            yield Remark("objective_param.objective", "the trees add up to the logarithm of the prediction")

    def training_faults(self) -> Iterator[Remark]:
        """For the review of a component that trains, about a member that holds labels."""
        if (self.task_type == "classification") != (self.objective_param.objective == "cross_entropy"):
            wanted = "cross_entropy" if self.task_type == "classification" else "another objective, such as lse"
            yield Remark("objective_param.objective", f"{self.task_type} needs {wanted}")


# What steers the rounds, and so must be equal on all members.
BOOSTING_AGREED = (
    *TRAINING_AGREED,
    "task_type",
    "num_trees",
    "multi_mode",
    *(f"tree_param.{name}" for name in ("max_depth", "min_sample_split", "min_leaf_node")),
)
