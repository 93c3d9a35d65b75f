"""Finds the features that parameters list by name or position, in the table's order.

`choose_columns` checks that some party has each one. A member sees only its own list, and cannot tell whether others
share it. So every host always sends the guest one message: a hash of its list, and which entries it has. The guest
joins the answers that have the same hash. It learns which columns a host has among those of a list that it knows or
can guess. Hosts wait for nothing.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from fedflow.components.receiving import listed, receive, typed
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError

Lists = Mapping[str, Iterable[str | int] | Literal[-1] | None]


def choose_columns(context: Context, features: Sequence[str], lists: Lists) -> list[str]:
    """The features in any of the lists.

    Each list is keyed by its parameter's name, and holds names or positions; -1 stands for every feature.
    Every member must call this once, with no lists if it has nothing to choose. The module declares NAMES_FOUND.
    """
    wanted = {entry: parameter for parameter, given in lists.items() if given and given != -1 for entry in given}
    own: set[str | int] = {*features, *range(len(features))}
    _check_some_party_has(context, wanted, own)
    everything = -1 in lists.values()
    return [name for index, name in enumerate(features) if everything or index in wanted or name in wanted]


def present_columns(
    context: Context,
    features: Sequence[str],
    purpose: str,
    indexes: Collection[int] | Literal[-1],
    names: Collection[str],
) -> list[str]:
    """For modules where FATE passes over an absent feature: it is only logged, and nothing is sent."""
    if indexes == -1:
        return list(features)
    if absent := [*(index for index in indexes if index >= len(features)), *sorted(set(names) - set(features))]:
        context.log.warning("This party lacks some of the features listed %s: %s", purpose, absent)
    return [name for index, name in enumerate(features) if index in indexes or name in names]


def _check_some_party_has(context: Context, wanted: Mapping[str | int, str], own: set[str | int]) -> None:
    entries = sorted(wanted, key=repr)
    digest = hashlib.sha256(json.dumps(entries).encode()).hexdigest()
    found = [entry in own for entry in entries]

    def absent(found: list[bool]) -> str:
        lacking = [entry for entry, present in zip(entries, found, strict=True) if not present]
        return "; ".join(
            f"{parameter} lists {', '.join(repr(entry) for entry in lacking if wanted[entry] == parameter)}"
            for parameter in dict.fromkeys(wanted[entry] for entry in lacking)
        )

    if not all(found):
        context.log.warning("%s, which this party does not have as a feature", absent(found))

    guest = next((member for member in context.members if member.role == "guest"), None)
    if guest and context.member.role == "host":
        context.send(guest, "names_found", {"list": digest, "found": found})
        return
    if context.member != guest and len(context.members) > 1:
        return  # nobody collects the answers, and another member may have the column

    answers = {digest: found}
    for host in context.hosts if context.member == guest else ():
        key, has = receive(context, host, "names_found", _read_answer)
        known = answers.setdefault(key, has)
        if len(known) != len(has):
            raise TaskError("bad_message", f"{host} answered for another number of columns than its list has")
        answers[key] = [earlier or now for earlier, now in zip(known, has, strict=True)]
    if not all(answers[digest]):
        raise TaskError("bad_parameters", f"{absent(answers[digest])}, which no party with this list has as a feature")
    if not all(all(has) for has in answers.values()):
        raise TaskError("bad_parameters", "a host's own list of columns has a feature that it lacks; its log names it")


def _read_answer(sent: Any) -> tuple[str, list[bool]]:
    return typed(sent["list"], str), listed(sent["found"], bool)
