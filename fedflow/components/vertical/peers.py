"""The members of a training run introduce themselves. Keys are fresh in each attempt."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from fedflow.components.receiving import receive, typed
from fedflow.components.vertical.alignment import others
from fedflow.crypto.masks import MaskKey
from fedflow.crypto.paillier import PrivateKey, PublicKey
from fedflow.crypto.wide_masks import WideMasks
from fedflow.runtime.context import Context
from fedflow.spec.members import Member

_MAX_WIDTH = 2**24


@dataclass(frozen=True)
class Peer:
    member: Member
    features: int
    width: int  # its features, and the guest's intercept and targets
    key: PublicKey
    mask_key: bytes
    weighted: bool  # whether its rows have sample weights


@dataclass(frozen=True)
class Team:
    """This member's keys, and what it knows of the other members."""

    key: PrivateKey
    mask_key: MaskKey
    peers: list[Peer]
    series: Iterator[int] = field(default_factory=count)  # so that no two fits with these keys use the same masks

    @property
    def partner(self) -> Peer:
        """The other member, in a protocol for two."""
        [peer] = self.peers
        return peer

    def masks_towards(self, receiver: Peer, modulus: int, purpose: str) -> WideMasks:
        """Masks that cancel over all members but the receiver."""
        partners = [peer.mask_key for peer in self.peers if peer is not receiver]
        return WideMasks(self.mask_key, partners, modulus, f"{purpose} for {receiver.member}")


def introduce(context: Context, features: int, width: int, *, weighted: bool = False) -> Team:
    key, mask_key = PrivateKey(), MaskKey()
    introduction = {"features": features, "width": width, "key": key.public.to_bytes(), "mask_key": mask_key.public}
    for other in others(context):
        context.send(other, "introduction", {**introduction, "weighted": weighted})

    def meet(other: Member) -> Peer:
        def read(sent: Any) -> Peer:
            if not 0 <= typed(sent["features"], int) <= typed(sent["width"], int) <= _MAX_WIDTH or not sent["width"]:
                raise ValueError("the number of columns is out of range")
            mask_key.shared_with(sent["mask_key"])  # refuses an unusable key now, while its sender is known
            theirs, weighs = PublicKey.from_bytes(sent["key"]), typed(sent.get("weighted", False), bool)
            return Peer(other, sent["features"], sent["width"], theirs, sent["mask_key"], weighs)

        return receive(context, other, "introduction", read)

    return Team(key, mask_key, [meet(other) for other in others(context)])
