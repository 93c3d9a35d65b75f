"""Finds, from a file's first rows, whether it lists entries, what separates them, and what comes before them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from fedflow.spec.errors import Invalid
from fedflow.store.intake.options import Options
from fedflow.store.intake.records import read_lines

NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
MISSING = frozenset({"", "na", "n/a", "nan", "none", "null"})
_MARKS = ",;\t|"
_SAMPLE_ROWS = 60
_SAMPLE_CHARACTERS = 1 << 18
_ID_NAME = re.compile(r"(?i)(.*[ _])?s?id")
_CLOCK = re.compile(r"[0-9]{1,2}:[0-5][0-9]$")


class Line(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True)
class Form:
    name: str
    mark: str  # between entries
    id_mark: str  # after the id; FATE lets it differ
    value_mark: str
    decimal: str | None
    lead: tuple[str, ...] = ()  # the columns before the entries
    skipped: int = 0  # rows above the data
    notes: tuple[str, ...] = ()

    def fields(self, line: Line) -> list[str]:
        text = line.text.replace(self.id_mark, self.mark, 1)
        if self.mark == " ":
            return text.partition(" #")[0].split()
        try:
            fields = next(csv.reader([text], delimiter=self.mark)) if '"' in text else text.split(self.mark)
        except csv.Error:
            fields = [text]
        return [field.strip() for field in fields]

    def leaves_quote_open(self, line: Line) -> bool:
        """Its next line would then be taken for a row."""
        return self.mark != " " and line.text.count('"') % 2 == 1 and f'{self.mark}"' in self.mark + line.text


def filled_lines(source: Path, encoding: str) -> Iterator[Line]:
    """Without blank rows, comments, and the line in which Excel names the delimiter."""
    for number, text in read_lines(source, encoding):
        if text.strip(f'{_MARKS}" \r\n\x1a') and not text.startswith(("# ", "sep=")):
            yield Line(number, text.strip(" \r\n\x1a"))


def find_form(lines: Iterator[Line], options: Options) -> Form | None:
    """None if no form was asked for and the file does not plainly have one."""
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line.text)
        if len(sample) == _SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(sample) > 2):
            break
    if not sample:
        if options.form:
            raise Invalid("The file has no rows of data.")
        return None
    forms = [_with_marks(mark, sample, options) for mark in _likely_marks(sample, options)]
    if options.form == "tag":
        lead = ("id",) * (not options.extend_sid) + ("label",) * bool(options.with_label)
        form = _with_top(replace(forms[0], lead=lead), sample, options)
        below = sample[form.skipped or 1 :] or sample
        if options.with_label is None and all(_second_is_number(form.fields(line)) for line in below):
            raise Invalid("Every row has a number after its id. Set `with_label` to 1 if it is a label, or else to 0.")
        return form
    for form in forms:
        if found := _with_entries(form, sample, options):
            return _with_top(found, sample, options)
    if options.form:  # reading it names the line that is wrong
        return _with_top(replace(forms[0], lead=_lead(_first_lead(forms[0], sample), options)), sample, options)
    return None


def _likely_marks(sample: list[Line], options: Options) -> list[str]:
    counts = {mark: sum(line.text.count(mark) for line in sample) for mark in _MARKS}
    found = sorted(filter(counts.__getitem__, _MARKS), key=counts.__getitem__, reverse=True)
    return list(dict.fromkeys([*(options.delimiter or ""), *found, " "]))


def _with_marks(mark: str, sample: list[Line], options: Options) -> Form:
    starts = [line.text.partition(mark)[0] for line in sample[1:] or sample]
    id_mark = next((other for other in _MARKS if all(other in start and '"' not in start for start in starts)), mark)
    return Form(options.form or "", mark, id_mark, options.value_delimiter or ":", options.decimal)


def _second_is_number(fields: list[str]) -> bool:
    return len(fields) > 1 and bool(NUMBER.fullmatch(fields[1]))


def _split(form: Form, line: Line) -> tuple[list[str], list[str]]:
    """The fields before the first entry, and the others."""
    fields = form.fields(line)
    lead = list(takewhile(lambda field: form.value_mark not in field, fields))
    entries = list(filter(None, fields[len(lead) :]))
    return lead if entries else list(filter(None, lead)), entries


def _first_lead(form: Form, sample: list[Line]) -> int:
    return next((len(lead) for lead, entries in (_split(form, line) for line in sample) if entries), 1)


def _with_entries(form: Form, sample: list[Line], options: Options) -> Form | None:
    """The form, if most of the sample's entries look like it. A header over each column makes it an ordinary table."""
    rows = [_split(form, line) for line in sample]
    entries = [entry for _, found in rows for entry in found]
    keys, count = _keys(form, entries), _first_lead(form, sample)
    # As a table, such a file would lose its first row to the header. As entries, a faulty one is named.
    keyed = [bool(_keys(form, [entry for entry in found if not _CLOCK.search(entry)])) for _, found in rows]
    starts_at_once = options.head is None and keyed[0] and sum(keyed[1:]) >= len(keyed) / 2
    if count > 2 or (len(keys) <= 0.8 * len(entries) and not starts_at_once):
        return None
    if not options.form:
        several = starts_at_once or any(len(found) > 1 for _, found in rows)
        widest = max(len(lead) + len(found) for lead, found in rows)
        has_header = any(not found and len(lead) > count and len(lead) >= widest for lead, found in rows)
        if not several or has_header or all(map(_CLOCK.search, entries)):
            return None
    name = options.form or ("svmlight" if all(key.isdigit() for key in keys) else "tag_value")
    return replace(form, name=name, lead=_lead(count, options))


def _keys(form: Form, entries: list[str]) -> list[str]:
    """Of those that are well formed."""
    pairs = (entry.split(form.value_mark) for entry in entries)
    return [pair[0].strip() for pair in pairs if len(pair) == 2 and _is_value(pair[1].strip(), form)]


def _is_value(text: str, form: Form) -> bool:
    return text.lower() in MISSING or bool(NUMBER.fullmatch(text.replace(",", ".") if form.mark != "," else text))


def _lead(count: int, options: Options) -> tuple[str, ...]:
    """With generated ids a lone value is the label, as in LIBSVM's own files."""
    has_label = options.with_label
    if has_label is None:
        has_label = count > 1 or (count == 1 and options.extend_sid)
    return ("id",) * (not options.extend_sid or count > has_label) + ("label",) * has_label


def _with_top(form: Form, sample: list[Line], options: Options) -> Form:
    skipped = 0 if options.head is False else _count_top(form, sample, has_header=bool(options.head))
    start = f", after the {' and '.join(form.lead)}" if form.lead else ""
    notes = [f"Read as {form.name} entries{start}; an absent entry is 0. Set `form` if that is wrong."]
    if skipped:
        last = sample[skipped - 1]
        doubt = " It looks like data: set `head` to 0 to keep it." if _split(form, last)[1] else ""
        notes.append(f"Skipped line {last.number}{', and all above it,' if skipped > 1 else ''} as a header.{doubt}")
    return replace(form, skipped=skipped, notes=tuple(notes))


def _count_top(form: Form, sample: list[Line], *, has_header: bool) -> int:
    """How many rows are titles or the header. A row with no entries may be either, or data, so none is guessed at."""
    count, rows = len(form.lead), [_around_entries(form, line) for line in sample]

    def is_data(lead: list[str], entries: list[str]) -> bool:
        return bool(entries or (lead and len(lead) == count and NUMBER.fullmatch(lead[-1])))

    bare = len(list(takewhile(lambda row: not is_data(*row), rows)))
    for place, line in enumerate(sample[: bare + (form.name == "tag")]):  # a header's names look like tags
        if _ID_NAME.fullmatch(next(iter(form.fields(line)), "")):
            return place + 1
    titles = len(list(takewhile(lambda row: len(row[0]) < count, rows[:bare])))  # too short to be data
    if titles == bare:
        return titles or int(has_header)
    if has_header:
        return titles + 1
    raise Invalid(
        f"Line {sample[titles].number} has no entries. Set `head` to 1 if it is a header or a title, "
        "or to 0 if it is data."
    )


def _around_entries(form: Form, line: Line) -> tuple[list[str], list[str]]:
    """Like `_split`, once the form is known. Only their place tells plain tags from the id and the label."""
    if form.name != "tag":
        return _split(form, line)
    fields, count = form.fields(line), len(form.lead)
    entries = list(filter(None, fields[count:]))
    return fields[:count] if entries else list(filter(None, fields[:count])), entries
