"""Intersection: finds the ids that all parties have, without showing the others."""

from fedflow.components.intersection.parameters import IntersectionParameters
from fedflow.spec.errors import Remark
from fedflow.spec.members import Role
from fedflow.spec.module import Message, Module, Review, Usage

_LAYOUT = "how often the sender repeats each shared id, and how many rows a left_join adds"
_SHARED = f"which of the host's ids every party has; {_LAYOUT}"


def _runs(usage: Usage) -> bool:
    return not usage.agreed.run_cache


def _counts(usage: Usage) -> bool:
    return _runs(usage) and usage.agreed.cardinality_only


def _matches(usage: Usage) -> bool:
    return _runs(usage) and not _counts(usage)


def _tells_rows(usage: Usage) -> bool:
    return _matches(usage) and usage.agreed.sync_intersect_ids


def _host_is_left(usage: Usage) -> bool:
    return _tells_rows(usage) and usage.agreed.left == "host"


def _review(usage: Usage) -> Review:
    if usage.agreed.left == "host" and sum(member.role == "host" for member in usage.parameters) > 1:
        return Review(faults=(Remark("sample_id_generator", "must be guest when there are several hosts"),))
    return Review()


def _tells_count(usage: Usage) -> bool:
    return _counts(usage) and usage.agreed.sync_cardinality


def _hosts_share_a_key(usage: Usage) -> bool:
    return _counts(usage) and sum(member.role == "host" for member in usage.parameters) > 1


def _hides_shared_count(parameters: IntersectionParameters, role: Role) -> str | None:
    switch = "sync_cardinality" if parameters.cardinality_only else "sync_intersect_ids"
    return None if role == "guest" or getattr(parameters, switch) else f"Set {switch} to true."


MODULE = Module(
    name="Intersection",
    summary="Keeps the rows whose id every party has, in the same order everywhere, by ECDH private set intersection.",
    parameters=IntersectionParameters,
    roles={
        "guest": "fedflow.components.intersection.task:run_guest",
        "host": "fedflow.components.intersection.task:run_host",
    },
    required_roles=("guest", "host"),
    inputs=("data",),
    metrics=("intersect_num", "intersect_rate"),
    messages=(
        Message("guest_ids", "guest", "host", "blinded ids, and so how many rows the guest has", _runs),
        Message("host_ids", "host", "guest", "blinded ids, and so how many rows the host has", _runs),
        Message("tags", "host", "guest", "the guest's ids blinded again: which of them this host has", _matches),
        Message("tags", "host", "guest", "the guest's ids blinded again and shuffled: how many this host has", _counts),
        Message("shared_rows", "guest", "host", _SHARED, _tells_rows),
        Message("layout", "host", "guest", _LAYOUT, _host_is_left),
        Message("shared_count", "guest", "host", "how many ids every party has", _tells_count),
        Message("key_request", "guest", "host", "a public value, for the hosts' shuffle key", _counts),
        Message("key_reply", "host", "guest", "a public value, for the hosts' shuffle key", _hosts_share_a_key),
    ),
    agreed=(
        *("sync_intersect_ids", "cardinality_only", "sync_cardinality", "run_cache", "join_method", "new_sample_id"),
        *("sample_id_generator", "repeated_id_process", "repeated_id_owner"),
    ),
    review=_review,
    keeps_columns=True,
    hides_shared_count=_hides_shared_count,
)
