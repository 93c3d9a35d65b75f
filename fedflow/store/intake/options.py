"""What a user can say about a file, where detection is not enough."""

import io
from dataclasses import dataclass

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show


@dataclass(frozen=True)
class Options:
    """None leaves the choice to detection."""

    head: bool | None = None  # whether the first row names the columns
    delimiter: str | None = None
    encoding: str | None = None
    id_column: str | None = None
    extend_sid: bool = False  # add a generated id, so that the file needs no unique one
    decimal: str | None = None
    sheet: str | None = None
    form: str | None = None  # of a text file's rows: "dense", "svmlight", "tag" or "tag_value"
    with_label: bool | None = None  # whether a label follows the id, in a form that is not dense
    value_delimiter: str | None = None  # between a tag and its value

    def refuse(self, kind: str, *names: str) -> None:
        """Those of the options that mean nothing for this kind of file."""
        for name in names:
            if getattr(self, name) is not None:
                raise Invalid(f"`{name}` does not apply to {kind}, which this is. Leave it out.")

    def check(self) -> None:
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            raise Invalid(f'`delimiter` must be one character, such as "," or a tab, not {show(mark)}.')
        if self.decimal not in (None, ".", ","):
            raise Invalid(f'`decimal` must be "." or ",", not {show(self.decimal)}.')
        if self.form not in (None, "dense", "svmlight", "tag", "tag_value"):
            raise Invalid(f"`form` must be dense, svmlight, tag or tag_value, not {show(self.form)}.")
        if self.value_delimiter == "":
            raise Invalid("`value_delimiter` cannot be empty.")
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding).read()
            except (LookupError, ValueError):
                raise Invalid(f"`encoding` {show(self.encoding)} is unknown; try utf-8, gb18030 or cp1252.") from None
