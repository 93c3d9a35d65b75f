"""DataTransform: gives an uploaded table its label and types, and replaces missing values and outliers."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from fedflow.spec.errors import Remark
from fedflow.spec.module import LOWER_CASE, Module, NamedColumn, NullMeansDefault, Parameters

LABEL = "label"  # what upload, like FATE, calls the label of a sparse or tag file
Cell = int | float | str
DataType = Annotated[Literal["float", "float64", "double", "int", "int64", "long", "str"], LOWER_CASE]
Method = Annotated[Literal["min", "max", "mean", "designated"], LOWER_CASE]


class DataTransformParameters(Parameters, NullMeansDefault):
    input_format: Annotated[Literal["dense", "sparse", "svmlight", "tag"], LOWER_CASE] = Field(
        "dense",
        description="The form of the uploaded file. Unless it is dense, the label is the column `label`, "
        "and at prediction a feature that the table lacks is 0.",
    )
    output_format: Annotated[Literal["dense", "sparse"], LOWER_CASE] = Field(
        "dense", description="FATE's choice of storage. Both give the same table."
    )
    delimitor: str = Field(",", description="Has no effect: a file is split into columns when it is uploaded.")
    data_type: DataType = Field("float64", description="The type of the features.")
    exclusive_data_type: dict[str, DataType] = Field({}, description="Other types for some features, by name.")
    with_label: bool = Field(False, description="Whether one column is the label. If not, all are features.")
    label_name: str = Field("y", description="The label's column. It keeps its name.")
    label_type: DataType = Field("int", description="The label's type. A fraction is never cut to an integer.")
    missing_impute: tuple[Cell, ...] | None = Field(
        None, description="Values that count as missing, beside empty cells. By default: NA, NaN, None and NULL."
    )
    missing_fill: bool = Field(False, description="Whether to fill the features' missing values.")
    missing_fill_method: Method = Field(
        "designated",
        description="Fill with the column's min, max or mean (rounded in an integer column), or with default_value. "
        "A text column always gets default_value.",
    )
    default_value: Cell | tuple[Cell, ...] = Field(0, description="The designated fill, or a list of one per feature.")
    outlier_replace: bool = Field(False, description="Whether to replace outliers, after missing values are filled.")
    outlier_impute: tuple[Cell, ...] | None = Field(
        None, description="The values that count as outliers. By default, those that are still missing."
    )
    outlier_replace_method: Method = Field("designated", description="Like missing_fill_method, for outliers.")
    outlier_replace_value: Cell | tuple[Cell, ...] = Field(0, description="Like default_value, for outliers.")
    tag_with_value: bool = Field(False, description="With the tag format: whether each tag has a value.")
    tag_value_delimitor: str = Field(":", description="Has no effect: it is the upload's `value_delimiter`.")
    with_match_id: bool = Field(
        False, description="Whether another column takes the place of the id. Its values may repeat."
    )
    match_id_name: str = Field("", description="That column. By default it is the one at match_id_index.")
    match_id_index: NonNegativeInt = Field(0, description="Its position among the columns after the id, from 0.")

    @model_validator(mode="after")
    def _can_fill_absent_tags(self) -> Self:
        """FATE fills the tags that a row lacks. Upload has made those 0, so only zeros can stand for them."""
        fills = self.missing_fill and (self.missing_fill_method, self.default_value) != ("designated", 0)
        if fills and self.input_format == "tag" and self.tag_with_value and 0 not in (self.missing_impute or ()):
            raise ValueError(
                "missing_fill cannot tell an absent tag from one whose value is 0; "
                "set missing_impute to [0] to fill both"
            )
        return self

    @property
    def label_column(self) -> str:
        return self.label_name if self.input_format == "dense" else LABEL

    def named_columns(self, *, alone: bool) -> Iterator[NamedColumn]:
        if self.with_label:
            yield NamedColumn("label_name", self.label_column, any_case=True)
        if self.with_match_id and self.match_id_name:
            yield NamedColumn("match_id_name", self.match_id_name, any_case=True)
        for name in self.exclusive_data_type:
            yield NamedColumn("exclusive_data_type", name, "here" if alone else "nowhere", any_case=True)

    def notes(self) -> Iterator[Remark]:
        if self.with_match_id:
            yield Remark("with_match_id", "the match id becomes the output's id; the uploaded id is left out")
        if self.output_format == "sparse":
            yield Remark("output_format", "sparse only chooses FATE's storage; the same values are stored by column")
        if self.delimitor != ",":
            yield Remark("delimitor", "has no effect here: the table was split into columns when it was uploaded")
        if self.tag_value_delimitor != ":":
            yield Remark("tag_value_delimitor", "has no effect here: tags were split from their values at upload")
        if self.label_name not in ("y", self.label_column):
            yield Remark("label_name", f"as in FATE, the label of a sparse or tag file is called {LABEL}")


MODULE = Module(
    name="DataTransform",
    summary="Picks the label, converts columns to their types, and replaces missing values and outliers. "
    "Given a model, it repeats what the model's component did, whatever its own parameters are.",
    parameters=DataTransformParameters,
    roles=dict.fromkeys(("guest", "host", "local"), "fedflow.components.data_transform.task:run"),
    inputs=("data",),
    takes_model=True,
    gives_model=True,
    keeps_columns=True,
)
