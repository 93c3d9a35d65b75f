"""The cross products of all members' columns, kept under encryption, and the gradients that come from them.

With columns X_p and weights w_p on member p, a quadratic loss has the gradient X_p' r, where r is the sum of every
X_q w_q. Member q's part of it is (X_p' X_q) w_q, and the block X_p' X_q never changes. Computing such blocks with
additive encryption follows Hall, Fienberg and Nardi, "Secure multiple linear regression based on homomorphic
encryption" (2011). The masked transposition is the usual conversion between a ciphertext and additive shares.

Once for each batch and pair, where N has fewer columns than W:

1. N sends its rows, packed and encrypted under its own key.
2. W raises them to its own values, which gives it the block under N's key.
3. W adds a random mask to each entry and sends that, refreshed, with the masks under its own key.
4. N decrypts the masked block and takes the masks off under W's key, which gives it the block's transpose.

So each holds the block under the other's key, and neither can read it. In each step:

5. Every member q weighs each block by w_q, and sends it, refreshed, to the key's owner p. With three or more members
   it first adds a mask, and the masks sent to p cancel.
6. p adds up what it receives and decrypts. It learns X_p' (r - X_p w_p), one number for each of its columns.

The guest multiplies its rows by their sample weights first; `host_products.py` has the rest of that case.

Step 2 is the only costly one: about two multiplications for each row, column of W, and 16 columns of N. Encrypting the
residuals instead costs about two for each row and column in every epoch. That would be cheaper only with fewer epochs
than N has groups of 16 columns.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fedflow.components.receiving import receive
from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.batches import Rows
from fedflow.components.vertical.encrypted_rows import RowProducts, RowSender, chunks_of
from fedflow.components.vertical.fixed_point import Columns, packing_for
from fedflow.components.vertical.host_products import TOTAL_WEIGHT_BITS, AtGuest, AtHost
from fedflow.components.vertical.peers import Peer, Team
from fedflow.crypto.paillier import Ciphertext, to_bytes
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

# block[k][j] holds the products of this member's column j with the k-th group of the key owner's columns.
_Block = list[list[Ciphertext]]


@dataclass
class _Batch:
    rows: Rows
    own: Floats  # this member's columns times themselves
    blocks: dict[Member, _Block]
    joint: AtGuest | AtHost | None = None  # with sample weights, the host's columns times themselves


class CrossProducts:
    """All members construct it together, and then call `residual_sums` for the same batches in the same order."""

    def __init__(self, context: Context, team: Team, columns: Columns, batches: Sequence[Rows]) -> None:
        self._context = context
        self._team = team
        self._columns = columns
        weighted = columns.sample_weights is not None or any(peer.weighted for peer in team.peers)
        heaviest = 2**TOTAL_WEIGHT_BITS if weighted else max(map(len, batches))
        self._packing = packing_for(heaviest, columns.width + sum(peer.width for peer in team.peers))
        self._masks = {peer.member: team.masks_towards(peer, int(peer.key.n), "gradient") for peer in team.peers}
        self._batches = [_Batch(rows, columns.own_products(rows), {}) for rows in batches]
        rank = (columns.width, context.member)
        self._narrower = [peer for peer in team.peers if (peer.width, peer.member) < rank]
        self._wider = [peer for peer in team.peers if (peer.width, peer.member) > rank]
        self._multiply()
        for batch in self._batches:
            for peer in self._narrower:
                self._send_masked(peer, batch.blocks[peer.member])
            for peer in self._wider:
                batch.blocks[peer.member] = receive(context, peer.member, "masked_products", partial(self._turn, peer))
            if columns.sample_weights is not None:
                batch.joint = AtGuest(context, team, columns.sample_weights[batch.rows])
            elif weighted:
                batch.joint = AtHost(context, team, columns.values(batch.rows))
                batch.own[:] = 0

    def residual_sums(self, index: int, weights: Floats) -> Floats:
        """For each of this member's columns, the sum over the batch of its value times the row's residual."""
        batch, integers = self._batches[index], self._columns.weights(weights)
        joint = self._overlaid(batch.joint.share(integers).tolist()) if batch.joint else []
        for peer in self._team.peers:
            block = batch.blocks[peer.member]
            masks = self._masks[peer.member].hide(joint if isinstance(batch.joint, AtGuest) else [0] * len(block))
            sums = (peer.key.weighted_sums(group, [integers])[0] for group in block)
            part = (peer.key.refresh(peer.key.add_plain(*pair)) for pair in zip(sums, masks, strict=True))
            self._context.send(peer.member, "gradient_part", to_bytes(part))
        key, width = self._team.key, self._columns.width
        read = partial(key.public.ciphertexts, count=self._packing.plaintexts(width))
        parts = [receive(self._context, peer.member, "gradient_part", read) for peer in self._team.peers]
        if isinstance(batch.joint, AtHost):
            parts = [[key.public.add_plain(*pair) for pair in zip(parts[0], joint, strict=True)]]
        try:
            theirs = self._packing.unpack(
                (key.decrypt(key.public.add(same)) for same in zip(*parts, strict=True)), width
            )
        except ValueError as error:
            raise TaskError("bad_message", f"the parts of the gradient do not add up: {error}") from error
        return batch.own @ weights + self._columns.real_sums(np.array(theirs, np.float64))

    def _overlaid(self, shares: list[int]) -> list[int]:
        """Shares packed as the gradient is. They spill over their fields, but the other side's spill cancels that."""
        bits, fields = self._packing.bits, self._packing.fields
        groups = (shares[start : start + fields] for start in range(0, len(shares), fields))
        return [sum(share << place * bits for place, share in enumerate(group)) for group in groups]

    def _multiply(self) -> None:
        """Steps 1 and 2, a chunk of rows and a group of columns at a time."""
        packing = self._packing
        sender = RowSender(self._context, self._team.key, packing, [peer.member for peer in self._wider])
        own_groups = packing.plaintexts(self._columns.width) if self._wider else 0
        their_groups = {peer.member: packing.plaintexts(peer.width) for peer in self._narrower}
        for batch in self._batches:
            sums = {peer.member: RowProducts(self._context, peer.member, peer.key) for peer in self._narrower}
            for values in map(self._columns.values, chunks_of(batch.rows)):
                for group in range(max([own_groups, *their_groups.values()])):
                    if group < own_groups:
                        sender.send(values, group)
                    for member, products in sums.items():
                        if group < their_groups[member]:
                            products.take(values, group)
            batch.blocks |= {member: products.groups for member, products in sums.items()}
        sender.finish()

    def _send_masked(self, peer: Peer, block: _Block) -> None:
        """Step 3."""
        packing = self._packing
        masks = [[secrets.randbits(packing.bits - 2) for _ in range(peer.width)] for _ in range(self._columns.width)]
        masked = (
            peer.key.refresh(peer.key.add_plain(products, mask))
            for column, column_masks in zip(zip(*block, strict=True), masks, strict=True)
            for products, mask in zip(column, packing.pack(column_masks), strict=True)
        )
        removers = (self._team.key.encrypt(-mask) for row in zip(*masks, strict=True) for mask in packing.pack(row))
        self._context.send(peer.member, "masked_products", {"masked": to_bytes(masked), "masks": to_bytes(removers)})

    def _turn(self, peer: Peer, sent: Any) -> _Block:
        """Step 4."""
        key, packing, width = self._team.key, self._packing, self._columns.width
        own_groups, their_groups = packing.plaintexts(width), packing.plaintexts(peer.width)
        masked = key.public.ciphertexts(sent["masked"], peer.width * own_groups)
        removers = peer.key.ciphertexts(sent["masks"], width * their_groups)
        by_their_column = [
            packing.unpack(map(key.decrypt, masked[start : start + own_groups]), width)
            for start in range(0, len(masked), own_groups)
        ]
        plaintexts = (plaintext for row in zip(*by_their_column, strict=True) for plaintext in packing.pack(row))
        products = [peer.key.add_plain(*pair) for pair in zip(removers, plaintexts, strict=True)]
        return [products[group::their_groups] for group in range(their_groups)]
