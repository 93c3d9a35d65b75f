"""Two members multiply their matrices, and each ends with an additive share of the product.

This is the matrix product of Chen et al., "When homomorphic encryption marries secret sharing" (KDD 2021).

1. The owner of the left matrix sends its rows, packed and encrypted under its own key.
2. The other raises them to each column of the right matrix, adds a random mask to every entry, and sends the result
   back refreshed. Its share is minus the masks.
3. The owner decrypts its share.

Either share alone is within 2**-60 of independent from the product. Steps 2 and 3 may be repeated with other right
matrices. Shares are Python integers of any size, in arrays.
"""

import secrets
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.receiving import receive, typed
from fedflow.components.vertical.bulk import encrypt_all, weigh_all
from fedflow.components.vertical.fixed_point import HIDING_BITS
from fedflow.components.vertical.peers import Team
from fedflow.crypto.packing import Packing
from fedflow.crypto.paillier import Ciphertext, to_bytes
from fedflow.runtime.context import Context

Whole = NDArray[Any]  # of int64, or of Python integers

_LIMB_BITS = 60  # a longer factor is applied in parts
_SHARE_BYTES = 64
_CHUNK_ROWS = 16_384
_ROWS_PER_DECRYPTION = 8  # what returning one ciphertext costs, in encryptions


@dataclass(frozen=True)
class Shape:
    """What both sides must agree on: the left matrix's size, and a bound of 2**bits on each entry of a product."""

    rows: int
    width: int
    bits: int

    @property
    def packing(self) -> Packing:
        return Packing(self.bits + HIDING_BITS + 2)

    @property
    def groups(self) -> int:
        return self.packing.plaintexts(self.width)


class OwnFactor:
    """The left matrix, at its owner."""

    def __init__(self, context: Context, team: Team, shape: Shape, matrix: Whole) -> None:
        self._context, self._team, self._shape = context, team, shape
        plaintexts = [plaintext for row in matrix.tolist() for plaintext in shape.packing.pack(row)]
        context.send(team.partner.member, "factor", encrypt_all(context, team.key, plaintexts))

    def share(self, columns: int) -> Whole:
        """This side's share of right.T @ left, where the right matrix has so many columns."""
        key, shape = self._team.key, self._shape

        def read(sent: Any) -> Whole:
            sums = key.public.ciphertexts(sent, columns * shape.groups)
            rows = (map(key.decrypt, sums[column::columns]) for column in range(columns))
            return np.array([shape.packing.unpack(row, shape.width) for row in rows], object)

        return receive(self._context, self._team.partner.member, "product_share", read)


class TheirFactor:
    """The left matrix, at the other member."""

    def __init__(self, context: Context, team: Team, shape: Shape) -> None:
        self._context, self._peer, self._shape = context, team.partner, shape
        read = partial(self._peer.key.ciphertexts, count=shape.rows * shape.groups)
        self._rows = receive(context, self._peer.member, "factor", read)

    def share(self, right: Whole) -> Whole:
        """This side's share of right.T @ left."""
        key, shape = self._peer.key, self._shape
        masks = [[secrets.randbits(shape.bits + HIDING_BITS) for _ in range(shape.width)] for _ in right.T]
        packed = [shape.packing.pack(row) for row in masks]
        masked = (
            key.refresh(key.add_plain(total, row[group]))
            for group in range(shape.groups)
            for total, row in zip(self._weigh(self._rows[group :: shape.groups], right.T), packed, strict=True)
        )
        self._context.send(self._peer.member, "product_share", to_bytes(masked))
        return -np.array(masks, object)

    def _weigh(self, ciphertexts: list[Ciphertext], rows: Whole) -> list[Ciphertext]:
        key = self._peer.key
        if np.abs(rows).max() <= 1 << _LIMB_BITS:
            return weigh_all(self._context, key, ciphertexts, rows.astype(np.int64))
        high, low = self._weigh(ciphertexts, rows >> _LIMB_BITS), self._weigh(ciphertexts, rows % (1 << _LIMB_BITS))
        return [key.weighted_sums(pair, [np.array([1 << _LIMB_BITS, 1])])[0] for pair in zip(high, low, strict=True)]


def share_product(context: Context, team: Team, own: Whole, their_width: int, bits: int) -> Whole:
    """A share of host.T @ guest, for matrices with the same rows that are used once. `bits` bounds one row's part."""
    parts = np.array_split(own, -(-len(own) // _CHUNK_ROWS))
    total: Whole = np.sum([_share_folded(context, team, part, their_width, bits) for part in parts], axis=0)
    return total


def _share_folded(context: Context, team: Team, own: Whole, their_width: int, bits: int) -> Whole:
    """Narrow rows are laid side by side to fill a plaintext. The product is then the sum of the diagonal blocks."""
    is_guest = context.member == context.guest
    left, right = (own.shape[1], their_width) if is_guest else (their_width, own.shape[1])
    bits += len(own).bit_length()
    worthwhile = round((len(own) / right / _ROWS_PER_DECRYPTION) ** 0.5)
    fold = max(1, min(Shape(len(own), left, bits).packing.fields // left, worthwhile))
    padding = np.zeros((-len(own) % fold, own.shape[1]), own.dtype)
    folded = np.vstack([own, padding]).reshape(-1, fold * own.shape[1])
    shape = Shape(len(folded), fold * left, bits)
    if is_guest:
        share = OwnFactor(context, team, shape, folded).share(fold * right)
    else:
        share = TheirFactor(context, team, shape).share(folded)
    blocks: Whole = np.trace(share.reshape(fold, right, fold, left), axis1=0, axis2=2)
    return blocks


def trade_shares(context: Context, team: Team, *, give: Whole, keep: Whole) -> Whole:
    """Open one vector to each member: the partner gets the shares in `give`, and completes those in `keep`."""
    context.send(team.partner.member, "opened_share", as_bytes(give))
    opened: Whole = keep + receive(context, team.partner.member, "opened_share", partial(read_shares, len(keep)))
    return opened


def as_bytes(shares: Whole) -> list[bytes]:
    return [share.to_bytes(share.bit_length() // 8 + 1, signed=True) for share in shares.tolist()]


def read_shares(count: int, data: Any) -> Whole:
    if len(typed(data, list)) != count or any(len(typed(share, bytes)) > _SHARE_BYTES for share in data):
        raise ValueError(f"it is not {count} shares")
    return np.array([int.from_bytes(share, signed=True) for share in data], object)
