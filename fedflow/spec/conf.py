"""Reads the frame of FATE's conf: its version, its members, and which block of values applies to whom."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fedflow.spec.findings import Findings, show, unknown, whole_number
from fedflow.spec.limits import MAX_PARTIES
from fedflow.spec.members import MAX_PARTY_ID, ROLES, Member, Role, by_role
from fedflow.spec.plan import Json

KEYS = (
    *("dsl_version", "initiator", "role", "job_parameters", "component_parameters", "dsl", "provider"),
    *("conf_path", "dsl_path"),  # FATE's command line adds the names of the files that it read
)
TO_VERSION_2 = "read tables with a Reader, move parameters to component_parameters, and set dsl_version to 2"
_OTHER_FILES = {
    "components": "this is a DSL; give it as the DSL, and as the conf the file that names the parties",
    "table_name": "this describes an upload, not a job; "
    "use `fedflow upload FILE --table NAMESPACE.NAME`, or give it to `flow data upload`",
}
FATE_2 = (
    "this is in FATE 2's form, and fedflow follows FATE 1.11; "
    "use a conf and a DSL in version 2, as JSON, with `fedflow submit` or fate_client 1.11"
)


@dataclass(frozen=True)
class Roster:
    indexes: Mapping[Member, int]  # each member's place in its role's list, in the conf's order
    whole: bool = True  # false if some of `role` was unreadable, so that a member's absence proves nothing

    @classmethod
    def of(cls, members: Collection[Member]) -> "Roster":
        return cls({member: [m for m in members if m.role == member.role].index(member) for member in members})


@dataclass(frozen=True)
class Block:
    """Values as the user wrote them in one place."""

    path: str
    values: Json
    members: tuple[Member, ...]
    shared: bool = False  # whether it is for every role


def frame(initiator: Member, members: Iterable[Member]) -> Json:
    """The start of a conf."""
    submitter = {"role": initiator.role, "party_id": initiator.party}
    return {"dsl_version": 2, "initiator": submitter, "role": by_role(members)}


def is_fate_2(document: object) -> bool:
    return isinstance(document, dict) and ("dag" in document or "schema_version" in document)


def check_version(conf: Json, found: Findings) -> bool:
    """False for version 1, for FATE 2 and for what is no job's conf, whose other faults are not worth listing."""
    if is_fate_2(conf):
        found.fault("conf", FATE_2)
        return False
    for key, problem in _OTHER_FILES.items():
        if key in conf and "role" not in conf:
            found.fault("conf", problem)
            return False
    job = conf.get("job_parameters")
    places = {"conf": conf, "conf.job_parameters": job}
    places["conf.job_parameters.common"] = job.get("common") if isinstance(job, dict) else None
    stated = {f"{path}.dsl_version": b.get("dsl_version") for path, b in places.items() if isinstance(b, dict)}
    stated = {path: version for path, version in stated.items() if version is not None}
    if not stated and ("algorithm_parameters" in conf or "role_parameters" in conf):
        stated = {"conf.dsl_version": 1}
    for path, version in stated.items():
        if whole_number(version) == 1:
            found.fault(path, f"this job is in DSL version 1, and only version 2 is supported; {TO_VERSION_2}")
            return False
        if version not in (2, "2"):
            found.fault(path, f"must be 2, not {show(version)}")
    return True


def read_roster(conf: Json, found: Findings, local_party: int | None, peers: Collection[int]) -> Roster:
    indexes: dict[Member, int] = {}
    block = found.block(conf.get("role"), "conf.role")
    block = {name: listed for name, listed in block.items() if listed not in (None, [])}
    whole = bool(block)
    if not block and isinstance(conf.get("role"), dict | None):
        found.fault("conf.role", 'is missing or empty; list the parties, as in {"guest": [9999], "host": [10000]}')
    for name, listed in block.items():
        role = _role(name, f"conf.role.{name}", found)
        parties = found.array(listed, f"conf.role.{name}")
        if len(parties) > MAX_PARTIES:
            found.fault(f"conf.role.{name}", f"a job may have at most {MAX_PARTIES} parties, not {len(parties):,}")
            raise found.refuse("The job")
        whole &= role is not None and parties == listed
        if role == "guest" and len(parties) > 1:
            found.fault("conf.role.guest", f"a job has one guest, not {len(parties)}; make the others hosts")
        for index, value in enumerate(parties):
            path = f"conf.role.{name}[{index}]"
            if (party := _party(value, path, found)) is None or role is None:
                whole = False
            elif Member(role, party) in indexes:
                found.fault(path, f"party {party} is listed twice as {role}")
                whole = False
            else:
                indexes[Member(role, party)] = index
                if local_party not in (None, party) and party not in peers:
                    advice = "swap the output of `fedflow party card`, and run `fedflow party add FILE` at both sites"
                    found.fault(path, f"party {party} is not paired with this site; {advice}")
    return Roster(indexes, whole)


def read_initiator(conf: Json, roster: Roster, found: Findings, local_party: int | None) -> Member | None:
    path = "conf.initiator"
    if not isinstance(conf.get("initiator"), dict):
        found.fault(path, 'is missing or not an object; name the submitter, as in {"role": "guest", "party_id": 9999}')
        return None
    block = found.block(conf["initiator"], path, ("role", "party_id"))
    role = _role(block.get("role"), f"{path}.role", found)
    party = _party(block.get("party_id"), f"{path}.party_id", found)
    if party is not None and local_party not in (None, party):
        advice = f"submit the job at party {party}'s site, or make party {local_party} the initiator"
        found.fault(f"{path}.party_id", f"this site is party {local_party}; {advice}")
    if role is None or party is None:
        return None
    if roster.whole and Member(role, party) not in roster.indexes:
        found.fault(path, f"{role} {party} is not a member of the job; add it to conf.role.{role}")
    return Member(role, party)


def _role(value: object, path: str, found: Findings) -> Role | None:
    role = next((role for role in ROLES if role == value), None)
    if role is None:
        is_text = isinstance(value, str)
        found.fault(path, unknown("role", str(value), ROLES) if is_text else f"must be one of {', '.join(ROLES)}")
    return role


def _party(value: object, path: str, found: Findings) -> int | None:
    party = whole_number(value)
    if party is None or party > MAX_PARTY_ID:
        found.fault(path, f"must be a party id, a whole number from 0 to {MAX_PARTY_ID}, not {show(value)}")
        return None
    return party


def read_blocks(conf: Json, section: str, roster: Roster, found: Findings) -> list[Block]:
    """The blocks of `job_parameters` or `component_parameters`. A later, narrower one overrides an earlier one."""
    path, everyone = f"conf.{section}", tuple(roster.indexes)
    may_be_flat = section == "job_parameters"
    body = found.block(conf.get(section), path, None if may_be_flat else ("common", "role"))
    flat = {key: value for key, value in body.items() if may_be_flat and key not in ("common", "role")}
    common = found.block(body.get("common"), f"{path}.common")
    blocks = [Block(path, flat, everyone, shared=True), Block(f"{path}.common", common, everyone, shared=True)]
    for name, value in found.block(body.get("role"), f"{path}.role").items():
        if role := _role(name, f"{path}.role.{name}", found):
            blocks += _role_blocks(role, value, f"{path}.role.{name}", roster, found)
    return [block for block in blocks if block.values]


def _role_blocks(role: Role, value: object, path: str, roster: Roster, found: Findings) -> list[Block]:
    holders = {index: member for member, index in roster.indexes.items() if member.role == role}
    body = found.block(value, path)
    if body and roster.whole and not holders:
        found.fault(path, f"the job has no {role}; add one to conf.role, or remove this block")
    indexed = [key for key in body if re.fullmatch(r"[-0-9|, ]+", key)]
    unindexed = {key: item for key, item in body.items() if key != "all" and key not in indexed}
    blocks = [
        Block(path, unindexed, tuple(holders.values())),
        Block(f"{path}.all", found.block(body.get("all"), f"{path}.all"), tuple(holders.values())),
    ]
    if len(indexed) > MAX_PARTIES * 2:  # one for each member, and as many for groups of them
        found.fault(path, f"may have at most {MAX_PARTIES * 2} blocks, not {len(indexed):,}")
        indexed = []
    for key in sorted(indexed, key=lambda key: -key.count("|")):
        indexes = [whole_number(piece.strip()) for piece in key.split("|")]
        if None in indexes:
            found.fault(f"{path}.{key}", f'must be a place in conf.role.{role}, such as "0", "0|1" or "all"')
        elif roster.whole and holders and not set(indexes) <= set(holders):
            last = len(holders) - 1
            found.fault(f"{path}.{key}", f"is out of range: it is a place in conf.role.{role}, from 0 to {last}")
        members = tuple(member for index, member in holders.items() if index in indexes)
        blocks.append(Block(f"{path}.{key}", found.block(body[key], f"{path}.{key}"), members))
    return blocks


def merge(layers: Iterable[Mapping[str, Any]]) -> Json:
    """Objects merge key by key; any other value replaces the one before."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict):
                value = merge([merged[key], value] if isinstance(merged.get(key), dict) else [value])
            merged[key] = value
    return merged
