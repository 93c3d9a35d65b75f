"""The parameters of HeteroDataSplit and HomoDataSplit."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from fedflow.spec.errors import Remark
from fedflow.spec.module import NullMeansDefault, Parameters

Size = Annotated[int, Field(ge=0, strict=True)] | Annotated[float, Field(ge=0, le=1)] | None
_ROUNDING = 1e-8


class SplitParameters(Parameters, NullMeansDefault):
    train_size: Size = Field(
        None,
        description="A fraction, or as an integer a number of rows. By default, what the other two leave. "
        "With no size at all, 0.8 is for training and 0.2 for validation.",
    )
    validate_size: Size = Field(None, description="Likewise. By default what is left if both others are given, or 0.")
    test_size: Size = Field(None, description="Likewise. By default what is left if train_size is given, or 0.")
    stratified: bool = Field(False, description="Whether each part gets its share of each label.")
    split_points: tuple[float, ...] = Field(
        (), description="With stratified, cuts a continuous label into ranges. A range includes its upper end."
    )
    shuffle: bool = Field(True, description="If false, rows are dealt in the order of their ids, compared as text.")
    random_state: NonNegativeInt | None = Field(None, description="Repeats a split. By default, the job's seed.")

    @property
    def in_rows(self) -> bool:
        return bool(self._given) and all(isinstance(size, int) for size in self._given)

    @property
    def _given(self) -> list[float]:
        return [size for size in (self.train_size, self.validate_size, self.test_size) if size is not None]

    def sizes(self, whole: float) -> list[float]:
        """Train, validate and test. Raises ValueError unless they can add up to `whole`."""
        if not self._given:
            return [0.8 * whole, 0.2 * whole, 0]
        sizes = [self.train_size, self.validate_size, self.test_size]
        left = whole - sum(self._given)
        taker = next((part for part in (0, 2, 1) if sizes[part] is None), None)
        if left < -_ROUNDING or (taker is None and left > _ROUNDING):
            raise ValueError(f"train_size, validate_size and test_size add up to {sum(self._given):g}, not {whole}")
        if taker is not None and left > _ROUNDING:
            sizes[taker] = left
        return [size or 0 for size in sizes]

    @model_validator(mode="after")
    def _fractions_add_up(self) -> Self:
        if not self.in_rows:
            self.sizes(1)
        return self

    def notes(self) -> Iterator[Remark]:
        if self.split_points and not self.stratified:
            yield Remark("split_points", "as in FATE, they are used only when stratified is true")
