"""The typed results that a task reports. Viewers draw them by type, never by algorithm."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class _Result(BaseModel):
    """A later result replaces an earlier one of the same type, name, subject and split."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid", defer_build=True)

    name: str
    subject: str = ""  # the component that the result is about, when that is another one
    split: str = "train"  # which rows: train, validate or predict


class Curve(_Result):
    type: Literal["curve"] = "curve"
    x_label: str
    y_label: str
    x: list[float]
    series: dict[str, list[float]]  # one line each, as long as `x`
    diagonal: bool = False  # whether y = x is the line of chance


class Scores(_Result):
    type: Literal["scores"] = "scores"
    values: dict[str, float]


class Weights(_Result):
    type: Literal["weights"] = "weights"
    values: dict[str, float]


class ConfusionMatrix(_Result):
    type: Literal["confusion_matrix"] = "confusion_matrix"
    labels: list[str]
    counts: list[list[int]]  # counts[actual][predicted]


class Grid(_Result):
    type: Literal["table"] = "table"
    columns: list[str]
    rows: list[list[str | int | float | bool | None]]


class _Part(BaseModel):
    model_config = _Result.model_config


class TreeNode(_Part):
    text: str  # the test, such as "age <= 40" or "host 10000's split 3", or what a leaf gives
    children: tuple[int, int] | None = None  # where a row goes if the test holds, and if not
    rows: int | None = None


class Trees(_Result):
    type: Literal["trees"] = "trees"
    trees: dict[str, list[TreeNode]]  # by title; the first node is the root

    @field_validator("trees")
    @classmethod
    def _check_shapes(cls, trees: dict[str, list[TreeNode]]) -> dict[str, list[TreeNode]]:
        for title, nodes in trees.items():
            if sorted([0, *(child for node in nodes for child in node.children or ())]) != list(range(len(nodes))):
                raise ValueError(f"the tree {title!r} needs a root, and each other node must be a child exactly once")
        return trees


class Bin(_Part):
    text: str  # such as "(20, 40]" or "missing"
    counts: dict[str, float]  # rows, by class or by data set
    values: dict[str, float] = Field(default_factory=dict)  # such as woe or points


class BinnedColumn(_Part):
    name: str
    bins: list[Bin]
    values: dict[str, float] = Field(default_factory=dict)  # such as iv


class Bins(_Result):
    type: Literal["bins"] = "bins"
    columns: list[BinnedColumn]


Result = Annotated[Curve | Scores | Weights | ConfusionMatrix | Grid | Trees | Bins, Field(discriminator="type")]


class Point(_Result):
    """One more point of a curve that grows while the task runs, such as the loss."""

    type: Literal["point"] = "point"
    step_label: str
    step: int
    value: float


def collect(reported: list[Result | Point]) -> list[Result]:
    """Join points into curves, and keep the last of each repeated result or step."""
    results: dict[tuple[str, str, str, str], Result | dict[int, Point]] = {}
    for item in reported:
        key = (item.type, item.name, item.subject, item.split)
        if not isinstance(item, Point):
            results[key] = item
        elif isinstance(points := results.setdefault(key, {}), dict):
            points[item.step] = item
    return [_curve([r[step] for step in sorted(r)]) if isinstance(r, dict) else r for r in results.values()]


def _curve(points: list[Point]) -> Curve:
    first = points[0]
    return Curve(
        name=first.name,
        subject=first.subject,
        split=first.split,
        x_label=first.step_label,
        y_label=first.name,
        x=[point.step for point in points],
        series={first.name: [point.value for point in points]},
    )
