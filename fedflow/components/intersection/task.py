"""Private set intersection by commutative blinding.

After Huberman, Franklin and Hogg, "Enhancing privacy and trust in electronic communities" (1999). H maps an id
to the curve. The guest's secret a and each host's secret b are fresh in every attempt.

1. The guest sends aH(x) for its ids x. At the same time each host sends bH(y) for its ids y. Each uses a secret
   random order.
2. Each host returns the tags baH(x), in the order that it got them. The guest computes the tags abH(y).
3. Equal tags mean equal ids. The guest keeps the ids that every host has, and tells each host which positions of
   that host's own list they hold. No id is ever sent. Each member sorts its shared rows by id.

A repeated id is blinded once; `joining.py` lines the rows up afterwards.

With cardinality_only, the hosts shuffle the tags of step 2 by one permutation that the guest does not know.

A host learns how many ids the guest has and, if it is told, the final intersection or its size. The guest learns
how many ids each host has, and which of its own ids each host has: more than the final intersection, if there are
several hosts. With cardinality_only, it learns only how many of its ids each combination of hosts has.

A member checks its site's min_intersection against each bound as it learns it: its own rows, the other side's, and the
shared count. A host learns the last only after the guest has.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fedflow.components.intersection import exchange, shuffle
from fedflow.components.intersection.joining import Join
from fedflow.components.intersection.parameters import IntersectionParameters
from fedflow.components.receiving import between, flags, reading, receive, shaped
from fedflow.crypto import curve
from fedflow.crypto.orders import permutation
from fedflow.runtime.context import Context
from fedflow.runtime.table import Scan
from fedflow.spec.causes import TaskError
from fedflow.spec.results import Scores


def run_guest(context: Context, parameters: IntersectionParameters) -> None:
    if parameters.run_cache:
        return
    table, ids = _read(context, parameters)
    if parameters.cardinality_only:
        shuffle.relay_key(context)
    secret = curve.new_secret()
    order = exchange.send_ids(context, context.hosts, "guest_ids", secret, ids)
    theirs = {host: exchange.tag_ids(context, host, "host_ids", secret) for host in context.hosts}
    for host, tags in theirs.items():
        _require_enough(context, len(tags), f"{host} has")

    positions = {}
    shared = np.ones(len(ids), bool)
    for host in context.hosts:
        ours = receive(context, host, "tags", partial(shaped, dtype=np.uint8, shape=(len(ids), exchange.TAG_BYTES)))
        positions[host] = exchange.locate(ours, theirs[host])
        shared &= positions[host] >= 0

    count = int(shared.sum())
    _require_enough(context, count, "the parties share")
    if parameters.cardinality_only:
        for host in context.hosts if parameters.sync_cardinality else ():
            context.send(host, "shared_count", count)
        _conclude(context, parameters, ids, count)
        return

    join = Join.of(context, parameters, table, ids.take(order[shared]))
    for host in context.hosts if parameters.sync_intersect_ids else ():
        # One bit a position: a list of positions would also carry the guest's order.
        marks = np.zeros(len(theirs[host]), bool)
        marks[positions[host][shared]] = True
        context.send(host, "shared_rows", [np.packbits(marks), *join.layout] if join.layout else np.packbits(marks))
    _conclude(context, parameters, ids, count)
    if parameters.sync_intersect_ids and parameters.left == "host":
        join = receive(context, context.hosts[0], "layout", join.following)
    join.write(context, parameters, table)


def run_host(context: Context, parameters: IntersectionParameters) -> None:
    if parameters.run_cache:
        return
    (table, ids), guest = _read(context, parameters), context.guest
    shuffle_key = shuffle.agree_on_key(context) if parameters.cardinality_only else None
    secret = curve.new_secret()
    order = exchange.send_ids(context, [guest], "host_ids", secret, ids)
    tags = exchange.tag_ids(context, guest, "guest_ids", secret)
    _require_enough(context, len(tags), f"{guest} has")
    context.send(guest, "tags", tags[permutation(shuffle_key, len(tags))] if shuffle_key else tags)

    if parameters.cardinality_only and parameters.sync_cardinality:
        count = receive(context, guest, "shared_count", lambda sent: between(sent, 0, len(ids)))
        _conclude(context, parameters, ids, count)
    elif not parameters.cardinality_only and parameters.sync_intersect_ids:
        sent = context.receive(guest, "shared_rows")
        with reading(guest, "shared_rows"):
            marks, *layout = sent if isinstance(sent, list) and parameters.left == "guest" else [sent]
            shared = ids.take(order[flags(marks, len(ids))])
        join = Join.of(context, parameters, table, shared)
        with reading(guest, "shared_rows"):
            join = join.following(layout)
        _conclude(context, parameters, ids, len(join.repeats))
        if parameters.left == "host":
            context.send(guest, "layout", join.layout)
        join.write(context, parameters, table)
    else:  # FATE gives -1 for what a member may not know
        context.summarize({"intersect_num": -1, "intersect_rate": -1, "cardinality_only": parameters.cardinality_only})


def _read(context: Context, parameters: IntersectionParameters) -> tuple[Scan, pa.ChunkedArray]:
    """The table, and each of its ids once."""
    table = context.scan()
    id_column = table.head.id_column
    ids = pa.chunked_array([pc.unique(table.column(id_column))])
    if ids.null_count or (len(ids) < len(table) and context.member.role != parameters.left):
        advice = "make them unique; only those of sample_id_generator may repeat"
        raise TaskError("bad_input", f"the id column {id_column!r} has repeated or missing ids; {advice}")
    _require_enough(context, len(ids), f"{context.member} has")
    return table, ids


def _require_enough(context: Context, count: int, whose: str) -> None:
    if count < context.min_intersection:
        raise TaskError("policy", f"min_intersection is {context.min_intersection}, and {whose} only {count} ids")


def _conclude(context: Context, parameters: IntersectionParameters, ids: pa.ChunkedArray, count: int) -> None:
    _require_enough(context, count, "the parties share")
    if not count:
        raise TaskError("empty_intersection")
    figures = {"intersect_num": count, "intersect_rate": count / len(ids)}
    context.summarize({**figures, "cardinality_only": parameters.cardinality_only})
    context.report(Scores(name="intersection", values=figures))
