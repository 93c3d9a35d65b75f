"""Checks that every listed column exists at some party.

A member sees only its own list, and cannot tell whether others share it. So every host always sends the guest
one message: a hash of its list, and which entries it has. The guest joins the answers that have the same hash.
It learns which columns a host has among those of a list that it knows or can guess. Hosts wait for nothing.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from typing import Any

from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError


def check_some_party_has(context: Context, listed: Iterable[str], own: Collection[str]) -> None:
    """Every member must call this once, with an empty list if it has nothing to check."""
    names = sorted(set(listed))
    digest = hashlib.sha256(json.dumps(names).encode()).hexdigest()
    found = [name in own for name in names]
    if not all(found):
        context.log.warning("This party has no feature named %s", _absent(names, found))

    guest = next((member for member in context.members if member.role == "guest"), None)
    if guest and context.member.role == "host":
        context.send(guest, "names_found", {"list": digest, "found": found})
        return
    if context.member != guest and len(context.members) > 1:
        return  # nobody collects the answers, and another member may have the column

    lists = {digest: found}
    for host in context.hosts if context.member == guest else ():
        key, has = _checked(context.receive(host, "names_found"))
        known = lists.setdefault(key, has)
        if len(known) != len(has):
            raise TaskError("bad_message", f"{host} answered for another number of names than its list has")
        lists[key] = [earlier or now for earlier, now in zip(known, has, strict=True)]
    if not all(lists[digest]):
        problem = f"scale_names lists {_absent(names, lists[digest])}, which no party with this list has as a feature"
        raise TaskError("bad_parameters", problem)
    if not all(all(has) for has in lists.values()):
        raise TaskError("bad_parameters", "a host's own scale_names lists a feature that it lacks; its log names it")


def _checked(answer: Any) -> tuple[str, list[bool]]:
    match answer:
        case {"list": str(key), "found": list(has)} if all(isinstance(entry, bool) for entry in has):
            return key, has
    raise TaskError("bad_message", "a host's answer about scale_names is malformed")


def _absent(names: list[str], found: list[bool]) -> str:
    return ", ".join(repr(name) for name, present in zip(names, found, strict=True) if not present)
