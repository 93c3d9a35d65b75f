"""Members check that they hold the same ids in the same order.

Each pair runs the private equality test of `crypto/equality.py` on a digest of each input's ids. Both learn
whether the lists are equal, and nothing else about them.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from fedflow.components.receiving import receive, typed
from fedflow.crypto.equality import EqualityTest
from fedflow.runtime.context import Context
from fedflow.runtime.table import Table
from fedflow.spec.causes import TaskError
from fedflow.spec.members import Member

_CHUNK_ROWS = 65_536


def others(context: Context) -> list[Member]:
    return [member for member in (context.guest, *context.hosts) if member != context.member]


def check_alignment(context: Context, tables: Mapping[str, Table]) -> None:
    tests = {split: EqualityTest(_digest(table)) for split, table in tables.items()}
    for other in others(context):
        context.send(other, "rows_offer", {split: test.offer for split, test in tests.items()})
    answers = {
        other: receive(context, other, "rows_offer", partial(_answer, tests, other)) for other in others(context)
    }
    for other, answer in answers.items():
        context.send(other, "rows_answer", answer)
    for other, answer in answers.items():
        theirs = receive(context, other, "rows_answer", lambda sent: {split: sent[split] for split in tests})
        for split in tests:
            if theirs[split] != answer[split]:
                detail = f"the {split} rows of {context.member} and {other} have different ids, or another order"
                raise TaskError("unaligned_rows", detail)


def _answer(tests: Mapping[str, EqualityTest], other: Member, offers: Any) -> dict[str, bytes]:
    if typed(offers, dict).keys() != tests.keys():
        detail = f"this member has rows to {' and '.join(tests)}, but {other} has tables at other inputs"
        raise TaskError("bad_input", f"{detail}; give every member a table at each connected input")
    return {split: test.answer(offers[split]) for split, test in tests.items()}


def _digest(table: Table) -> bytes:
    digest = hashlib.sha256()
    for start in range(0, len(table), _CHUNK_ROWS):
        digest.update(json.dumps(table.ids.slice(start, _CHUNK_ROWS).to_pylist()).encode())
    return digest.digest()
