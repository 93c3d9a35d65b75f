"""The `meta` of an upload. What describes the file's form is used to read it; a table keeps none of it."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from fedflow.services.arguments import Arguments
from fedflow.spec.errors import Invalid, Remark

_FOR_TRANSFORM = ("input_format", "with_label", "label_name", "label_type", "data_type", "exclusive_data_type")


class Meta(Arguments):
    input_format: Literal["dense", "sparse", "svmlight", "tag"] = "dense"
    delimiter: str | None = None
    tag_with_value: bool = False
    tag_value_delimiter: str | None = Field(None, min_length=1)
    with_label: bool = False
    label_name: str | None = None
    label_type: str | None = None
    data_type: str | None = None
    exclusive_data_type: dict[str, str] | None = None
    with_match_id: bool = False
    id_list: list[str] | None = None
    id_range: int = 0

    @field_validator("with_match_id", "id_list", "id_range")
    @classmethod
    def _has_no_match_id(cls, value: object) -> object:
        if value:
            raise ValueError("a table keeps no match ids; set with_match_id and match_id_name in DataTransform instead")
        return value

    def added_to(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """`options` are those of the intake."""
        form = {"sparse": "svmlight", "tag": "tag_value" if self.tag_with_value else "tag"}.get(
            self.input_format, self.input_format
        )
        own = {
            "form": form,
            "delimiter": self.delimiter,
            "with_label": None if form == "dense" else self.with_label,
            "value_delimiter": self.tag_value_delimiter if form == "tag_value" else None,
        }
        own = {name: value for name, value in own.items() if value is not None}
        for name, value in own.items():
            if name == "delimiter" and form != "dense":  # there, id_delimiter only ends the id
                continue
            if options.get(name) not in (None, value):
                raise Invalid(f"The upload's {name} is {options[name]!r}, but by its meta {value!r}. Make them agree.")
        return {**options, **own}

    def notes(self, *, used: bool) -> Iterator[Remark]:
        stated = self.model_dump(exclude_defaults=True, exclude_none=True)
        if stated and not used:
            yield Remark("meta", "has no effect without with_meta, as in FATE")
        elif names := [name for name in _FOR_TRANSFORM if name in stated]:
            yield Remark("meta", f"a table keeps no meta, so give DataTransform these too: {', '.join(names)}")
