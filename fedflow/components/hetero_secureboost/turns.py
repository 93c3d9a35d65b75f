"""Whose columns may split which levels of a round's trees. Every member works it out from the agreed parameters."""

from collections.abc import Sequence
from typing import NamedTuple

from fedflow.components.hetero_secureboost.parameters import SecureBoostParameters
from fedflow.spec.members import Member


class Turn(NamedTuple):
    hosts: tuple[Member, ...]
    host_levels: range  # they start at the root
    guest_levels: range

    @property
    def depth(self) -> int:
        return max(self.host_levels.stop, self.guest_levels.stop)


def turn_at(round_: int, parameters: SecureBoostParameters, hosts: Sequence[Member]) -> Turn:
    layered, none = parameters.strategy == "layered", range(0)
    levels = range(parameters.host_depth + parameters.guest_depth if layered else parameters.tree_param.max_depth)
    if round_ < parameters.complete_secure:
        return Turn((), none, levels)
    if layered:
        return Turn(tuple(hosts), levels[: parameters.host_depth], levels[parameters.host_depth :])
    if parameters.strategy == "mix":
        party = round_ // parameters.tree_num_per_party % (1 + len(hosts))
        return Turn((hosts[party - 1],), levels, none) if party else Turn((), none, levels)
    return Turn(tuple(hosts), levels, levels)
