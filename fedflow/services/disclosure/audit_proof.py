"""Check an exported audit log, with no site at hand.

The chain of digests shows a careless change, and at which entry. Whoever recomputes the chain cannot sign it again,
so the next checkpoint shows that, though only as a stretch of entries.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from fedflow.federation import rotation
from fedflow.federation.identity import Card
from fedflow.spec.errors import Invalid
from fedflow.store.audit import FIRST_DIGEST, chain

CHECKPOINT = "audit.checkpoint"
FaultKind = Literal["edited", "removed", "reordered", "rewritten", "cut", "unknown_key"]
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Mark(NamedTuple):
    """An entry's number and digest, which stand for the whole log up to it."""

    number: int
    digest: str


START = Mark(0, FIRST_DIGEST)


class Fault(NamedTuple):
    entry: int  # the first that cannot be trusted
    kind: FaultKind
    message: str


class Verdict(NamedTuple):
    entries: int  # that were read before a fault
    keys: list[str]  # that signed, in order
    fault: Fault | None


def statement(head: Mark, follows: Mark | None, at: float) -> bytes:
    """What a checkpoint signs."""
    return json.dumps(["fedflow audit 1", head, follows, at]).encode()


def key_on(card: Card) -> str:
    key = x509.load_der_x509_certificate(card.der).public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise Invalid("That card holds no Ed25519 key.")
    return key.public_bytes_raw().hex()


def checkpoint_in(line: bytes) -> Mark | None:
    try:
        row = json.loads(line)
        return Mark(int(row["number"]), str(row["digest"])) if row["action"] == CHECKPOINT else None
    except _MALFORMED:
        return None


def verify(lines: Iterable[bytes], earlier: Mark | None = None, known_key: str | None = None) -> Verdict:
    """`earlier` is a checkpoint that the log must still hold. Without `known_key`, the log's first key is believed."""
    walk, rest = _Walk(earlier, known_key), iter(lines)
    fault = next(filter(None, (walk.step(line, rest) for line in rest)), None) or walk.end()
    return Verdict(walk.head.number, walk.keys, fault)


@dataclass
class _Walk:
    earlier: Mark | None
    known_key: str | None
    head: Mark = START
    keys: list[str] = field(default_factory=list)
    checkpoints: set[Mark] = field(default_factory=set)
    signed: int = 0  # the newest checkpoint
    stranger: int | None = None  # since which entry the signing key has had nobody to vouch for it

    def step(self, line: bytes, rest: Iterator[bytes]) -> Fault | None:
        number = self.head.number + 1
        edited = Fault(number, "edited", f"Entry {number} was edited.")
        try:
            row = json.loads(line)
            entry = json.loads(row["entry"])
            if chain(self.head.digest, row["entry"]) != row["digest"]:
                return edited if entry["number"] == number else _misplaced(number, rest)
            if (row["number"], entry["number"], row["action"]) != (number, number, entry["action"]):
                return edited
            if entry["action"] == CHECKPOINT and (fault := self._checkpoint(entry, Mark(number, row["digest"]))):
                return fault
            if entry["action"] == rotation.ACTION:
                if not rotation.is_endorsed(entry["details"]):
                    return edited
                self._signs(entry["details"]["old_key"])
                self.keys.append(entry["details"]["new_key"])
        except _MALFORMED:
            return edited
        self.head = Mark(number, row["digest"])
        return None

    def end(self) -> Fault | None:
        if self.stranger is not None:
            whose = "is not the expected one" if self.known_key else "the key before it did not name"
            message = f"From entry {self.stranger} on, the log is signed by a key that {whose}."
            return Fault(self.stranger, "unknown_key", message)
        if self.signed < max(1, self.head.number):
            message = f"The log ends at entry {self.head.number} without a checkpoint, so its end was cut off."
            return Fault(self.head.number + 1, "cut", message)
        return self._lacks(self.earlier, self.head.number)

    def _checkpoint(self, entry: dict[str, Any], mark: Mark) -> Fault | None:
        details = entry["details"]
        follows = Mark(*details["follows"]) if details["follows"] else None
        try:
            key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(details["key"]))
            key.verify(bytes.fromhex(details["signature"]), statement(self.head, follows, entry["at"]))
        except InvalidSignature:
            return _rewritten(self.signed + 1, mark.number)
        self._signs(details["key"])
        if fault := self._lacks(follows, self.head.number):
            return fault
        self.checkpoints.add(mark)
        self.signed = mark.number
        return None

    def _signs(self, key: str) -> None:
        """The known key vouches for all that it signs after, which lets a site go on once it has lost a key."""
        expected = self.keys[-1] if self.keys else self.known_key or key
        if key == self.known_key and (key == expected or key not in self.keys):
            self.stranger = None
        elif key != expected and self.stranger is None:
            self.stranger = self.signed + 1
        if self.keys[-1:] != [key]:
            self.keys.append(key)

    def _lacks(self, mark: Mark | None, last: int) -> Fault | None:
        if mark is None or mark in self.checkpoints:
            return None
        if mark.number > last:
            message = f"The log once reached entry {mark.number}; those from {last + 1} on were removed."
            return Fault(last + 1, "cut", message)
        return _rewritten(
            max((c.number for c in self.checkpoints if c.number < mark.number), default=0) + 1, mark.number
        )


def _misplaced(number: int, rest: Iterator[bytes]) -> Fault:
    if any(_number(line) == number for line in rest):
        return Fault(number, "reordered", f"Entry {number} is out of order.")
    return Fault(number, "removed", f"Entry {number} was removed.")


def _number(line: bytes) -> object:
    try:
        return json.loads(json.loads(line)["entry"])["number"]
    except _MALFORMED:
        return None


def _rewritten(first: int, last: int) -> Fault:
    return Fault(first, "rewritten", f"Entries {first} to {last} are not those that were signed.")
