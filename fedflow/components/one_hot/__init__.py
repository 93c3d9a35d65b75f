"""OneHotEncoder: turns a column of categories into one column of 0 and 1 for each."""

from collections.abc import Iterator

from pydantic import Field

from fedflow.components.columns import NAMES_FOUND, Indexes
from fedflow.spec.errors import Remark
from fedflow.spec.module import Module, NamedColumn, Parameters

MAX_CATEGORIES = 1_024  # in one column, as in FATE


class OneHotParameters(Parameters):
    transform_col_indexes: Indexes = Field(
        -1,
        description="Positions of features to encode, from 0, beside those in transform_col_names. "
        "All features are encoded if it is -1, or if neither parameter is given.",
    )
    transform_col_names: tuple[str, ...] | None = Field(
        None, description="Features to encode. Some party must have each one."
    )

    @property
    def indexes(self) -> Indexes:
        only_names = self.transform_col_names and "transform_col_indexes" not in self.model_fields_set
        return None if only_names else self.transform_col_indexes

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        return (NamedColumn("transform_col_names", name, "at some party") for name in self.transform_col_names or ())

    def notes(self) -> Iterator[Remark]:
        if self.transform_col_names and self.indexes == -1:
            yield Remark("transform_col_names", "all features are encoded, because transform_col_indexes is -1")
        elif self.indexes != self.transform_col_indexes:
            problem = "only these are encoded; FATE encodes all, as transform_col_indexes: -1 does here"
            yield Remark("transform_col_names", problem)


MODULE = Module(
    name="OneHotEncoder",
    summary="Replaces a column of integers or text by a column NAME_VALUE for each value. "
    "A missing value, or one that the model has not seen, is 0 in all of them.",
    parameters=OneHotParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.one_hot.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    members_may_skip=True,
    messages=(NAMES_FOUND,),
)
