"""The sparse and tag input formats. Upload has already expanded such a file; this checks that it was one."""

import re

import pyarrow.compute as pc

from fedflow.components.data_transform import LABEL, DataTransformParameters, cells
from fedflow.runtime.table import Scan
from fedflow.spec.causes import TaskError


def check(table: Scan, names: list[str], parameters: DataTransformParameters) -> None:
    """A tag file that was read as an ordinary table would otherwise pass, with its tags as values."""
    if LABEL in names and not parameters.with_label:
        raise TaskError("bad_input", "the table has a label, which would become a feature; set with_label to true")
    form = "svmlight" if parameters.input_format != "tag" else "tag_value" if parameters.tag_with_value else "tag"
    for name in names:
        values = table.column(name)
        fits = not cells.is_text(values) and (form != "svmlight" or re.fullmatch("x[0-9]+", name))
        if name != LABEL and not (fits and (form != "tag" or pc.all(cells.among(values, (0, 1))).as_py())):
            raise TaskError(
                "bad_input",
                f"the column {name!r} does not come from a file of {form} entries; upload the file again with the "
                f"form {form} (in FATE's client, with_meta and meta), or check input_format and tag_with_value",
            )
