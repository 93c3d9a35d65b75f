"""FeatureImputation: fills missing values, with a method for each column."""

from collections.abc import Iterator

from pydantic import Field

from fedflow.components.columns import NAMES_FOUND
from fedflow.components.data_transform import Cell, Method
from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, NamedColumn, NullMeansDefault, Parameters


class ImputationParameters(Parameters, NullMeansDefault):
    missing_fill_method: Method | None = Field(
        None,
        description="Fill with the column's min, max or mean, or with default_value, which a text column always gets. "
        "By default only the columns of col_missing_fill_method are filled.",
    )
    col_missing_fill_method: dict[str, Method] = Field(
        {}, description="Other methods for some features, by name. Some party must have each one."
    )
    default_value: Cell | tuple[Cell, ...] = Field(0, description="The designated fill, or a list of one per feature.")
    missing_impute: tuple[Cell, ...] | None = Field(
        None, description="Values that count as missing, beside empty cells. By default: NA, NaN, None and NULL."
    )

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        return (NamedColumn("col_missing_fill_method", name, "at some party") for name in self.col_missing_fill_method)

    def notes(self) -> Iterator[Remark]:
        if self.missing_fill_method is None and not self.col_missing_fill_method:
            yield Remark("missing_fill_method", "no method is given, so nothing is filled unless a model is connected")


MODULE = Module(
    name="FeatureImputation",
    summary="Fills each party's missing values from its own columns. Given a model, it fills with the model's values.",
    parameters=ImputationParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.feature_imputation.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    keeps_columns=True,
    members_may_skip=True,
    messages=(NAMES_FOUND,),
)
