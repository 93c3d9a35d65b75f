"""Notice that a forked child has stopped working, through a byte that both share."""

import mmap

_LOOKS = 8  # counted, not timed, so that a machine that was paused is not taken for a hang


class Watchdog:
    def __init__(self) -> None:
        self._shared = mmap.mmap(-1, 1)
        self._quiet_looks = 0

    def pulse(self) -> None:
        """In the child."""
        self._shared[0] = 1

    def has_lapsed(self) -> bool:
        """In the parent, about once a second. True once for each silence."""
        self._quiet_looks = 0 if self._shared[0] else self._quiet_looks + 1
        self._shared[0] = 0
        return self._quiet_looks % _LOOKS == _LOOKS - 1
