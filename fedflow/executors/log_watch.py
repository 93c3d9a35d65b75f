"""Watch an attempt's log for a line that matches its component's `retry_on_log`."""

import re
import signal
import time
from pathlib import Path
from typing import NoReturn

from fedflow.spec.attempt import Exit

_LONGEST_LINE = 10_000  # bytes; a longer one is searched in pieces
_PATIENCE = 1.0  # processor seconds for one line: a pattern can take time that doubles with each character
_SLICE = 0.2  # seconds for one look, so that many slow lines cannot keep the keeper from a stop


class LogWatch:
    """For a keeper's main thread, where a signal can interrupt a search."""

    def __init__(self, log: Path, pattern: str) -> None:
        self._log, self._pattern, self._offset = log, pattern, 0
        self.behind = False  # the last look ran out of time

    def look(self) -> Exit | None:
        """Search the whole lines that have been added since the last look."""
        signal.signal(signal.SIGVTALRM, _give_up)
        self.behind, until = False, time.monotonic() + _SLICE
        try:
            with self._log.open("rb") as file:
                file.seek(self._offset)
                size = self._log.stat().st_size
                while self._offset < size and (line := file.readline(_LONGEST_LINE)):
                    if not line.endswith(b"\n") and len(line) < _LONGEST_LINE:
                        break
                    self._offset += len(line)
                    if self._matches(text := line.decode(errors="replace").rstrip("\r\n")):
                        return Exit("log_pattern", f"a line of its log matched retry_on_log: {text[:200]}")
                    if time.monotonic() > until:
                        self.behind = True
                        break
        except FileNotFoundError:
            pass
        except TimeoutError:
            return Exit("bad_parameters", "retry_on_log took too long over one line; use a simpler pattern")
        except (re.error, RecursionError, OverflowError) as error:
            return Exit("bad_parameters", f"retry_on_log is not a regular expression: {error}")
        return None

    def _matches(self, text: str) -> bool:
        signal.setitimer(signal.ITIMER_VIRTUAL, _PATIENCE)
        try:
            return re.search(self._pattern, text) is not None
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _give_up(*_: object) -> NoReturn:
    raise TimeoutError
