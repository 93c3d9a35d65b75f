"""The guest counts the rows of each class in each of a host's bins.

This is the encrypted histogram of Cheng et al., "SecureBoost: a lossless federated learning framework" (2021), with
labels in place of gradients.

1. The guest makes a fresh key, and sends each row's label as one ciphertext with a field for each class.
2. A host adds up the ciphertexts of each bin, packs many bins into one ciphertext, re-randomises it and returns it.
3. The guest decrypts the counts. Where the host asks for joined bins, the guest says which split points to keep.

The guest learns the counts, in the bins' order, but no name, split point or row of a bin. A host learns the number of
classes, and which of its split points were kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fedflow.components.binning.splits import Integers
from fedflow.components.hetero_feature_binning import Merging
from fedflow.components.receiving import receive, typed
from fedflow.crypto.okamoto_uchiyama import NOTHING, PLAINTEXT_BITS, PrivateKey, PublicKey, to_bytes
from fedflow.crypto.packing import Packing
from fedflow.crypto.powers import Residue
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member
from fedflow.spec.module import ParameterGroup

_MESSAGE_ROWS = 32_768
_BATCH_ROWS = 2048


class HostColumn(ParameterGroup):
    position: int = Field(ge=0)  # among the host's features
    bins: int = Field(ge=2)  # that for missing values included
    merges: bool


@dataclass(frozen=True)
class HostCounts:
    columns: list[HostColumn]
    counts: list[Integers]
    merging: Merging | None


def count_with_hosts(context: Context, classes: Integers, class_count: int) -> dict[Member, HostCounts]:
    bits = _field_bits(len(classes))
    if class_count * bits > PLAINTEXT_BITS:
        detail = f"with {len(classes)} rows, hosts' bins can be counted for {PLAINTEXT_BITS // bits} classes"
        raise TaskError("bad_input", f"{detail}, but the label has {class_count}; set local_only or skip_static")
    key = PrivateKey()
    for host in context.hosts:
        context.send(host, "label_key", {"key": key.public.to_bytes(), "classes": class_count})
    for start in range(0, len(classes), _MESSAGE_ROWS):
        part = classes[start : start + _MESSAGE_ROWS]
        batches = [part[at : at + _BATCH_ROWS].tolist() for at in range(0, len(part), _BATCH_ROWS)]
        labels = b"".join(context.map(partial(_encrypt, key, bits), batches))
        for host in context.hosts:
            context.send(host, "encrypted_labels", labels)
    read = partial(_read_counts, key, bits, np.bincount(classes, minlength=class_count))
    return {host: receive(context, host, "bin_counts", read) for host in context.hosts}


def count_for_guest(
    context: Context, rows: int, columns: list[HostColumn], bins: list[NDArray[np.int32]], merging: Merging | None
) -> None:
    key, width = receive(context, context.guest, "label_key", partial(_read_key, _field_bits(rows)))
    sums = [[NOTHING] * column.bins for column in columns]
    for start in range(0, rows, _MESSAGE_ROWS):
        read = partial(key.ciphertexts, count=min(_MESSAGE_ROWS, rows - start))
        labels = receive(context, context.guest, "encrypted_labels", read)
        parts = [(column[start : start + _MESSAGE_ROWS], so_far) for column, so_far in zip(bins, sums, strict=True)]
        sums = context.map(partial(_add, key, labels), parts)
    flat, each = list(chain.from_iterable(sums)), PLAINTEXT_BITS // width
    packed = [key.refresh(key.concatenate(flat[at : at + each], width)) for at in range(0, len(flat), each)]
    answer = {
        "columns": [column.model_dump() for column in columns],
        "counts": to_bytes(packed),
        "merging": merging.model_dump() if merging else None,
    }
    context.send(context.guest, "bin_counts", answer)


def read_kept(context: Context, sizes: Sequence[int]) -> list[list[int]]:
    """For each column whose bins are joined, given its number of split points, the positions of those to keep."""

    def read(sent: Any) -> list[list[int]]:
        kept: list[list[int]] = typed(sent, list)
        for positions, size in zip(kept, sizes, strict=True):
            if positions != sorted(set(positions)) or not all(0 <= typed(at, int) < size for at in positions):
                raise ValueError("these are not positions of split points")
        return kept

    return receive(context, context.guest, "kept_splits", read)


def _field_bits(rows: int) -> int:
    return rows.bit_length() + 1


def _encrypt(key: PrivateKey, bits: int, classes: list[int]) -> bytes:
    return to_bytes(key.encrypt(1 << bits * own) for own in classes)


def _add(key: PublicKey, labels: list[Residue], part: tuple[NDArray[np.int32], list[Residue]]) -> list[Residue]:
    bins, so_far = part
    return key.add_by_group([*labels, *so_far], [*bins.tolist(), *range(len(so_far))], len(so_far))


def _read_key(bits: int, sent: Any) -> tuple[PublicKey, int]:
    """The key, and the bits that one bin's counts take."""
    width = typed(sent["classes"], int) * bits
    if not 0 < width <= PLAINTEXT_BITS:
        raise ValueError("the number of classes is out of range")
    return PublicKey.from_bytes(sent["key"]), width


def _read_counts(key: PrivateKey, bits: int, totals: Integers, sent: Any) -> HostCounts:
    columns = [HostColumn.model_validate(column) for column in sent["columns"]]
    width, size = bits * len(totals), sum(column.bins for column in columns) * len(totals)
    packing = Packing(bits, PLAINTEXT_BITS // width * width)
    plaintexts = map(key.decrypt, key.public.ciphertexts(sent["counts"], packing.plaintexts(size)))
    flat = np.array(packing.unpack(plaintexts, size), np.int64).reshape(-1, len(totals))
    counts = np.split(flat, np.cumsum([column.bins for column in columns], dtype=np.int64))[:-1]
    if (flat < 0).any() or any((column.sum(axis=0) != totals).any() for column in counts):
        raise ValueError("a column's bins do not hold every row once")
    return HostCounts(columns, counts, None if sent["merging"] is None else Merging.model_validate(sent["merging"]))
