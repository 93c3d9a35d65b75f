"""Intersection: finds the ids that all parties have, without showing the others."""

from fedflow.components.intersection.parameters import IntersectionParameters
from fedflow.spec.module import Message, Module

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
        Message("guest_ids", "guest", "host", "blinded ids, and so how many rows the guest has"),
        Message("host_ids", "host", "guest", "blinded ids, and so how many rows the host has"),
        Message(
            "tags",
            "host",
            "guest",
            "the guest's ids blinded again: which of them this host has or, with cardinality_only, how many",
        ),
        Message("shared_rows", "guest", "host", "which of the host's ids every party has; only if sync_intersect_ids"),
        Message("shared_count", "guest", "host", "how many ids every party has; only if sync_cardinality"),
        Message("key_request", "guest", "host", "a public value, for the hosts' shuffle key; only if cardinality_only"),
        Message("key_reply", "host", "guest", "a public value, for the hosts' shuffle key; only if cardinality_only"),
    ),
    agreed=("sync_intersect_ids", "cardinality_only", "sync_cardinality"),
)
