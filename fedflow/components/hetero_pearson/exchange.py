"""The correlations between the columns of two members, by scalar products under Paillier's encryption.

The method is that of Goethals, Laur, Lipmaa and Mielikäinen, "On private scalar product computation for
privacy-preserving data mining" (2004). Each column is centred and has length 1, so a product is a correlation.

1. Both tell the positions of their columns. N is the one with fewer, and W the other.
2. N sends a fresh public key, and its rows packed and encrypted under it.
3. W raises them to its own values, which gives each product under N's key, and returns those refreshed.
4. N decrypts them, and tells W.

Both learn the correlations and the other's positions. Each correlation is one linear equation in the other's column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fedflow.components.receiving import receive, shaped, typed
from fedflow.components.training.matrix import Floats
from fedflow.components.vertical.encrypted_rows import RowProducts, RowSender, chunks_of
from fedflow.components.vertical.fixed_point import Integers
from fedflow.crypto.packing import Packing
from fedflow.crypto.paillier import PrivateKey, PublicKey, to_bytes
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

_BITS = 30
_PACKING = Packing(2 * _BITS + 2)  # by Cauchy and Schwarz, a product is at most 1 and its rounding error
_ROWS_PER_COLUMN = 4


@dataclass(frozen=True)
class Shared:
    positions: list[int]  # of the other member's columns
    correlations: Floats  # a row for each of this member's columns; 0 where either is constant


def correlate(context: Context, other: Member, positions: list[int], units: Floats) -> Shared:
    context.send(other, "positions", positions)
    theirs = receive(context, other, "positions", lambda sent: [typed(place, int) for place in typed(sent, list)])
    if not (positions and theirs):
        return Shared(theirs, np.zeros((len(positions), len(theirs))))
    if len(units) < (least := _ROWS_PER_COLUMN * max(len(positions), len(theirs))):
        detail = f"the correlations would give away the values of only {len(units)} rows; these columns need {least}"
        raise TaskError("bad_input", f"{detail}. Choose fewer columns, or set cross_parties to false")
    values = np.rint(np.ldexp(units, _BITS)).astype(np.int64)
    is_narrower = (len(positions), context.member) < (len(theirs), other)
    return Shared(theirs, (_encrypt_and_open if is_narrower else _multiply)(context, other, values, len(theirs)))


def _encrypt_and_open(context: Context, other: Member, values: Integers, their_width: int) -> Floats:
    key, width = PrivateKey(), values.shape[1]
    context.send(other, "key", key.public.to_bytes())
    sender = RowSender(context, key, _PACKING, [other])
    for chunk, group in _pieces(values, width):
        sender.send(chunk, group)
    sender.finish()

    def opened(message: Any) -> Floats:
        products = key.public.ciphertexts(message, _PACKING.plaintexts(width) * their_width)
        sums = [_PACKING.unpack(map(key.decrypt, products[at::their_width]), width) for at in range(their_width)]
        return np.asarray(np.ldexp(np.array(sums, np.float64), -2 * _BITS).clip(-1, 1))

    correlations = receive(context, other, "products", opened)
    context.send(other, "correlations", correlations)
    return correlations.T


def _multiply(context: Context, other: Member, values: Integers, their_width: int) -> Floats:
    key = receive(context, other, "key", PublicKey.from_bytes)
    products = RowProducts(context, other, key)
    for chunk, group in _pieces(values, their_width):
        products.take(chunk, group)
    context.send(other, "products", to_bytes(key.refresh(total) for group in products.groups for total in group))
    return receive(context, other, "correlations", partial(_read_correlations, (values.shape[1], their_width)))


def _pieces(values: Integers, narrower_width: int) -> Iterator[tuple[Integers, int]]:
    """Each chunk of rows, once for each group of N's columns."""
    for rows in chunks_of(np.arange(len(values))):
        chunk = values[rows[0] : rows[-1] + 1]
        yield from ((chunk, group) for group in range(_PACKING.plaintexts(narrower_width)))


def _read_correlations(shape: tuple[int, int], sent: Any) -> Floats:
    correlations: Floats = shaped(sent, np.float64, shape)
    if not (np.abs(correlations) <= 1).all():
        raise ValueError(f"it is not {shape[0]} by {shape[1]} correlations")
    return correlations
