"""Reading a user's JSON document without stopping at the first fault."""

import json
import sys
from bisect import bisect
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from fedflow.spec.errors import Invalid, Remark
from fedflow.spec.limits import MAX_DOCUMENT_DEPTH, MAX_FAULTS, MAX_NOTES
from fedflow.spec.plan import Json

_MOST_COMPARISONS = 30_000  # of one character with another, in the search for a name that is near


class Findings:
    """Faults and notes in the order found, without repeats. With too many of either it raises Invalid."""

    def __init__(self) -> None:
        self.faults: dict[Remark, None] = {}
        self.notes: dict[Remark, None] = {}
        self._replaced: set[str] = set()  # a second fault at these paths would be about the stand-in

    def fault(self, path: str, message: str) -> None:
        if path not in self._replaced:
            self.faults[Remark(path, message)] = None
        if len(self.faults) >= MAX_FAULTS:
            raise Invalid(f"Checking stopped after {MAX_FAULTS} faults.", self.faults)

    def note(self, path: str, message: str) -> None:
        self.notes[Remark(path, message)] = None
        if len(self.notes) > MAX_NOTES:
            raise Invalid(f"Checking stopped after {MAX_NOTES:,} notes, such as this one.", [Remark(path, message)])

    def refuse(self, subject: str) -> Invalid:
        count = len(self.faults)
        return Invalid(f"{subject} has {count} {'fault' if count == 1 else 'faults'}.", self.faults)

    def storable(self, value: object, path: str, depth: int = 0) -> Any:
        """A copy in which whatever strict JSON cannot hold is reported and replaced."""
        if depth > MAX_DOCUMENT_DEPTH:
            return self._replace(path, f"is nested more than {MAX_DOCUMENT_DEPTH} levels deep")
        if isinstance(value, dict):
            copy = {}
            for key, item in value.items():
                name = _escaped(str(key))
                copy[name] = self.storable(item, f"{path}.{name}", depth + 1)
                if name != key:
                    self._replace(f"{path}.{name}", "this key is not valid Unicode text")
            return copy
        if isinstance(value, list | tuple):
            return [self.storable(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
        if isinstance(value, str):
            return value if _escaped(value) == value else self._replace(path, "is not valid Unicode text")
        if isinstance(value, int | float):
            return value if abs(value) <= sys.float_info.max else self._replace(path, "must be a finite number")
        return None if value is None else self._replace(path, "is not a JSON value")

    def _replace(self, path: str, message: str) -> Any:
        self.fault(path, message)
        self._replaced.add(path)

    def block(self, value: object, path: str, keys: Collection[str] | None = None) -> Json:
        """An optional JSON object, with keys from `keys`. Anything else counts as an empty one."""
        if not isinstance(value, dict):
            if value is not None:
                self.fault(path, f"must be an object, not {show(value)}")
            return {}
        if keys is not None:
            for key in value:
                if key not in keys:
                    self.fault(f"{path}.{key}", unknown("key", key, keys))
        return value

    def array(self, value: object, path: str) -> list[Any]:
        """An optional JSON list. Anything else counts as an empty one."""
        if isinstance(value, list):
            return value
        if value is not None:
            self.fault(path, f"must be a list, not {show(value)}")
        return []


def _escaped(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def show(value: object) -> str:
    """A value as the user wrote it, cut to a length that suits a message."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 60 else f"{text[:57]}..."


def nearest(name: str, valid: Iterable[str]) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in valid}
    name, candidates = name[:200].lower(), sorted(by_lower)
    if len(name) * sum(map(len, candidates)) > _MOST_COMPARISONS:  # then only its neighbours in the alphabet
        place = bisect(candidates, name)
        candidates = candidates[max(0, place - 3) : place + 3]
    return next((by_lower[match] for match in get_close_matches(name, candidates, n=1)), None)


def unknown(kind: str, name: str, valid: Collection[str]) -> str:
    if match := nearest(name, valid):
        return f"unknown {kind} {show(name)}; did you mean {show(match)}?"
    choices = ", ".join(sorted(valid)[:40]) + (", ..." if len(valid) > 40 else "")
    return f"unknown {kind} {show(name)}; " + (f"choose from {choices}" if valid else "there are none here")


def whole_number(value: object) -> int | None:
    """A number from 0 up, which FATE's files often write as a string."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 30:
        return int(value)
    return value if type(value) is int and value >= 0 else None
