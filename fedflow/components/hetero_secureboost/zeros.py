"""Fresh encryptions of zero. Adding one re-randomises a sum, and a host can make them while the guest encrypts."""

from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from fedflow.crypto.okamoto_uchiyama import NOTHING, PublicKey
from fedflow.crypto.powers import Residue
from fedflow.runtime.context import Context

_BATCH = 256  # about a tenth of a second


@dataclass(frozen=True)
class Zeros:
    context: Context
    key: PublicKey
    _unused: list[Residue] = field(default_factory=list)

    def stock(self, count: int) -> None:
        """Have at least that many ready."""
        lacking = count - len(self._unused)
        sizes = [min(_BATCH, lacking - at) for at in range(0, lacking, _BATCH)]
        self._unused.extend(chain.from_iterable(self.context.map(partial(_make, self.key), sizes)))

    def take(self, count: int) -> list[Residue]:
        """None is handed out twice."""
        self.stock(count)
        return [self._unused.pop() for _ in range(count)]


def _make(key: PublicKey, count: int) -> list[Residue]:
    return [key.refresh(NOTHING) for _ in range(count)]
