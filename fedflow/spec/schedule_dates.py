"""Puts a tick's date into a document's strings: `{tick:%Y%m}`, `{tick-1month:%Y%m}`, `{tick-7days:%Y-%m-%d}`."""

import calendar
import re
from datetime import datetime, timedelta
from typing import Any

from fedflow.spec.findings import Findings, show

_CODES = "YymdHMjGV"  # only numbers, which no locale changes
_MEANT = re.compile(r"\{\s*tick(?![A-Za-z_])[^{}]*\}?", re.IGNORECASE)
_VALID = re.compile(rf"\{{tick(?:([+-][0-9]{{1,3}})(day|month)s?)?:((?:%[{_CODES}]|[^%{{}}])+)\}}")
_RULE = (
    "write {tick:%Y%m}, {tick-1month:%Y%m} or {tick-1day:%Y-%m-%d}, "
    f"with the codes {' '.join(f'%{code}' for code in _CODES)}"
)


def fill(value: object, path: str, tick: datetime, found: Findings) -> Any:
    """Keys, and braces around anything else, stay as they are."""
    if isinstance(value, dict):
        return {key: fill(item, f"{path}.{key}", tick, found) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, f"{path}[{index}]", tick, found) for index, item in enumerate(value)]
    if isinstance(value, str):
        return _MEANT.sub(lambda meant: _date(meant[0], path, tick, found), value)
    return value


def _date(text: str, path: str, tick: datetime, found: Findings) -> str:
    if not (match := _VALID.fullmatch(text)):
        found.fault(path, f"{show(text)} is not a date that can be filled in; {_RULE}")
        return text
    count, unit, form = int(match[1] or 0), match[2], match[3]
    moment = _months_on(tick, count) if unit == "month" else tick + timedelta(days=count)
    return re.sub("%.", lambda code: moment.strftime(code[0]), form)


def _months_on(moment: datetime, count: int) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 + count, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, calendar.monthrange(year, month + 1)[1]))
