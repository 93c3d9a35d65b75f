"""Expands text whose rows list only their own entries: svmlight (`3:0.5`), tags (`red`), tag values (`age:31`).

Indexes become the columns x0, x1 and so on, and tags become columns in sorted order. An absent entry is 0.
"""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from fedflow.spec.errors import Invalid
from fedflow.spec.findings import show
from fedflow.spec.limits import MAX_COLUMNS
from fedflow.store.intake.form_layout import MISSING, NUMBER, Form, Line, filled_lines, find_form
from fedflow.store.intake.options import Options
from fedflow.store.intake.rows import Batch, Rows, SizeCheck

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = 50_000
_INTEGER = re.compile(r"[-+]?[0-9]{1,15}")  # which a float holds exactly


def read_form(source: Path, encoding: str, options: Options, check_size: SizeCheck) -> Rows | None:
    """None if the file is an ordinary table."""
    lines = partial(filled_lines, source, encoding)
    form = None if options.form == "dense" else find_form(lines(), options)
    if form is None:
        return None

    def records() -> Iterator[tuple[int, list[str], dict[str, str]]]:
        return ((line.number, *_record(line, form)) for line in islice(lines(), form.skipped, None))

    whole: dict[str, bool] = {}  # by column: whether all its values are integers
    labels = {"integer", "number"}  # the types that all labels fit
    count = first_bare = 0
    for number, lead, entries in records():
        count += 1
        first_bare = first_bare or (0 if entries else number)
        for name, text in entries.items():
            if _INTEGER.fullmatch(text) or text.lower() in MISSING:
                whole.setdefault(name, True)
            elif NUMBER.fullmatch(text) and math.isfinite(float(text)):
                whole[name] = False
            else:
                raise Invalid(f"The value {show(text)} of {show(name)} on line {number} is not a number. Correct it.")
        if len(whole) > MAX_COLUMNS:
            raise Invalid(
                f"A table may have at most {MAX_COLUMNS:,} columns, and by line {number} there are more tags."
            )
        if "label" in form.lead and lead[-1].lower() not in MISSING and not _INTEGER.fullmatch(lead[-1]):
            labels &= {"number"} if NUMBER.fullmatch(lead[-1]) else set()
    names = _names(form, whole)
    check_size(2 * count * len(names))  # the least that the same table would take as a dense file
    places = {name: place for place, name in enumerate(names)}

    def batches() -> Iterator[Batch]:
        size, rest = min(_BATCH_ROWS, _BATCH_CELLS // len(names)), records()
        while held := list(islice(rest, size)):
            grid = np.zeros((len(held), len(names)), order="F")
            for row, (_, _, entries) in enumerate(held):
                grid[row, [places[name] for name in entries]] = [_value(text) for text in entries.values()]
            columns = [pa.array([lead[0] for _, lead, _ in held], pa.string())] if "id" in form.lead else []
            if "label" in form.lead:
                columns.append(_labels([lead[-1] for _, lead, _ in held], labels))
            columns += [_column(grid[:, place], whole.get(name, True)) for name, place in places.items()]
            yield Batch([number for number, _, _ in held], columns)

    notes = list(form.notes)
    if first_bare:
        notes.append(f"Rows with no entries, as on line {first_bare}, are kept as zeros. Remove any that are not data.")
    return Rows((*form.lead, *names), batches, tuple(notes))


def _record(line: Line, form: Form) -> tuple[list[str], dict[str, str]]:
    """The values before the entries, and each entry's value by its column."""
    if form.leaves_quote_open(line):
        raise Invalid(f"A quoted value on line {line.number} does not end on that line. Close the quote there.")
    fields, count = form.fields(line), len(form.lead)
    lead, entries = fields[:count], {}
    if len(lead) < count or ("label" in form.lead and form.name != "tag" and form.value_mark in lead[-1]):
        raise Invalid(f"The row on line {line.number} must start with its {' and '.join(form.lead)}, like the others.")
    for typed in filter(None, fields[count:]):
        field = unicodedata.normalize("NFC", typed)  # or tags that look alike would be two columns
        if form.name == "tag":
            entries[field] = "1"
            continue
        name, _, text = (part.strip() for part in field.rpartition(form.value_mark))
        if not name or (form.name == "svmlight" and not (name.isascii() and name.isdigit())):
            shape = f"{'INDEX' if form.name == 'svmlight' else 'TAG'}{form.value_mark}VALUE"
            raise Invalid(
                f"The entry {show(field)} on line {line.number} is not written as {shape}. "
                "Correct it, or check `form`, `with_label` and `value_delimiter`."
            )
        if form.name == "svmlight":
            if len(name) > 18 or int(name) >= MAX_COLUMNS:
                limit = f"A table may have at most {MAX_COLUMNS:,} columns"
                raise Invalid(f"{limit}, and line {line.number} has the index {show(name)}. Set `form` to tag_value.")
            name = f"x{int(name)}"
        if name in entries:
            raise Invalid(f"The row on line {line.number} gives {show(name)} twice. Keep one value.")
        entries[name] = text.replace(",", ".") if form.decimal == "," else text
    return lead, entries


def _names(form: Form, found: dict[str, bool]) -> list[str]:
    if not found:
        raise Invalid("No row of the file has an entry. Check `form`, `delimiter` and `head`.")
    if form.name == "svmlight":
        return [f"x{index}" for index in range(max(int(name[1:]) for name in found) + 1)]
    if taken := [name for name in found if name.lower() in ("id", "label")]:
        raise Invalid(f"The tag {show(taken[0])} would be taken for the table's own column. Rename it, or set `head`.")
    return sorted(found)


def _value(text: str) -> float:
    return math.nan if text.lower() in MISSING else float(text)


def _column(values: np.ndarray, whole: bool) -> pa.Array:
    return pa.array(values, mask=np.isnan(values)).cast(pa.int64() if whole else pa.float64())


def _labels(texts: list[str], fits: set[str]) -> pa.Array:
    if fits:
        return _column(np.array([_value(text) for text in texts]), "integer" in fits)
    return pa.array([text or None for text in texts], pa.string())
