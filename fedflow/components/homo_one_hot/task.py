"""Finds the union of the members' categories, and nothing more: not who has one, nor how many members do.

The members spell the union out together, two bits a round. For each beginning that some category has, and each of
its four continuations, they ask whether any member has a category that begins so. Every question and every answer
follows from the union. One round of questions goes like this:

1. Each member's vote is 0 or 1. Every host but the first splits its vote into two random shares, for the guest and
   the first host. Those two add their own votes, and so hold two numbers whose sum is the count of votes.
2. They test whether one number is the negative of the other, by the private equality test of Huberman, Franklin
   and Hogg (1999). The guest learns only whether the count is 0, and tells every host.

The guest and the first host together could count the other hosts' votes.
"""

import hashlib
import json
import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedflow.components.homo_one_hot import HomoOneHotParameters
from fedflow.components.one_hot import MAX_CATEGORIES
from fedflow.components.one_hot.task import Categories, encode
from fedflow.components.receiving import receive, shaped
from fedflow.crypto import curve
from fedflow.runtime.context import Context
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

_MAX_BYTES = 200  # of one category; each takes four rounds
_END = b"\xff"  # never part of UTF-8
_SHIFTS = (6, 4, 2, 0)


def run(context: Context, parameters: HomoOneHotParameters) -> None:
    aligns = parameters.need_alignment and context.hosts
    encode(context, parameters, lambda own: _union(context, own) if aligns else own)


def _union(context: Context, own: Categories) -> Categories:
    names = sorted(own)
    _check_same_columns(context, names)
    spelt = [(name, _digits(name, category)) for name in names for category in own[name]]
    union: Categories = {name: [] for name in names}
    beginnings = [(name, "") for name in names]
    for length in range(1, 4 * (_MAX_BYTES + 1) + 1):
        if not beginnings:
            break
        held = {(name, digits[:length]) for name, digits in spelt}
        asked = [(name, start + digit) for name, start in beginnings for digit in "0123"]
        present = _anyone(context, np.array([question in held for question in asked], np.uint64))
        beginnings, counts = [], {name: len(found) for name, found in union.items()}
        for name, start in (question for question, yes in zip(asked, present, strict=True) if yes):
            counts[name] += 1
            if counts[name] > MAX_CATEGORIES:
                raise TaskError("bad_input", f"the parties have over {MAX_CATEGORIES} categories in {name!r}")
            if length % 4 == 0 and start.endswith("3333"):
                union[name].append(int(start, 4).to_bytes(length // 4, "big")[:-1].decode(errors="replace"))
            else:
                beginnings.append((name, start))
    if beginnings or not all(set(own[name]) <= set(union[name]) for name in names):
        raise TaskError("bad_message", "the members' answers do not spell out a union of categories")
    return union


def _digits(column: str, category: str) -> str:
    if len(data := category.encode()) > _MAX_BYTES:
        raise TaskError("bad_input", f"a category in {column!r} is longer than {_MAX_BYTES} bytes; shorten it")
    return "".join(str(byte >> shift & 3) for byte in data + _END for shift in _SHIFTS)


def _check_same_columns(context: Context, names: list[str]) -> None:
    digest = hashlib.sha256(json.dumps(names).encode()).digest()
    if context.member != context.guest:
        context.send(context.guest, "columns", digest)
        return
    for host in context.hosts:
        if context.receive(host, "columns") != digest:
            raise TaskError("different_columns", f"{host} encodes other columns than the guest")


def _anyone(context: Context, votes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    guest, (first, *rest), count = context.guest, context.hosts, len(votes)
    if context.member in rest:
        share = np.frombuffer(os.urandom(8 * count), np.uint64)
        context.send(first, "share", share)
        context.send(guest, "share", votes - share)
    else:
        for host in rest:
            votes = votes + _array(context, host, "share", np.uint64, count)
        secret = curve.new_secret()
        compared = (votes if context.member == guest else -votes).tolist()
        offers = curve.blind(secret, curve.hash_to_points(f"{at}:{value}" for at, value in enumerate(compared)))
        if context.member == guest:
            context.send(first, "offers", offers)
            theirs, ours = _array(context, first, "answers", np.uint8, 2, *offers.shape)
            present: NDArray[np.bool_] = (_blind(secret, theirs, first) != ours).any(axis=1)
            for host in context.hosts:
                context.send(host, "present", present.astype(np.uint8))
            return present
        answers = _blind(secret, _array(context, guest, "offers", np.uint8, *offers.shape), guest)
        context.send(guest, "answers", np.stack([offers, answers]))
    return _array(context, guest, "present", np.uint8, count).astype(bool)


def _blind(secret: bytes, points: curve.Points, sender: Member) -> curve.Points:
    try:
        return curve.blind(secret, points)
    except ValueError as error:
        raise TaskError("bad_message", f"{sender} sent a bad point: {error}") from error


def _array(context: Context, sender: Member, kind: str, dtype: type, *shape: int) -> NDArray[Any]:
    return receive(context, sender, kind, partial(shaped, dtype=dtype, shape=shape))
