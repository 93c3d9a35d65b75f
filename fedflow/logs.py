"""The forms of a log line: `TIME LEVEL message` for tasks, and the same with fields, or JSON, for the server."""

import json
import logging
import re
import sys
import time
from collections.abc import Sequence
from typing import Literal

_CREDENTIAL = re.compile(r"(?<=://)[^\s/]+(?=@)|(?<=\b[Bb]earer )[\w.~+/=-]{16,}")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LONGEST_MESSAGE = 8000


class _Plain(logging.Formatter):
    converter = staticmethod(time.gmtime)
    default_time_format, default_msec_format = "%Y-%m-%dT%H:%M:%S", "%s.%03dZ"

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")


class ServerFormatter(_Plain):
    """A message stays on one line whatever it quotes. In text, a traceback follows it, indented."""

    def __init__(self, form: Literal["text", "json"], site: int | None = None) -> None:
        super().__init__()
        self._form, self._site = form, site

    def format(self, record: logging.LogRecord) -> str:
        at, message = self.formatTime(record), _CREDENTIAL.sub("***", record.getMessage())
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[:_LONGEST_MESSAGE]}..."
        trace = _CREDENTIAL.sub("***", self.formatException(record.exc_info)) if record.exc_info else ""
        fields = getattr(record, "fields", {})
        if self._form == "json":
            origin = {"site": self._site, "logger": record.name, "pid": record.process}
            entry = {"time": at, "level": record.levelname, "message": message, **fields, **origin}
            return json.dumps(entry | ({"traceback": trace} if trace else {}))
        first = " ".join([at, record.levelname, message, *(f"{name}={value}" for name, value in fields.items())])
        return "\n    ".join(_escaped(text) for text in [first, *trace.splitlines()])


def _escaped(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def about(**fields: str | int | None) -> dict[str, object]:
    """The `extra` of a line of the server's log: its job, task, party and so on."""
    return {"fields": {name: value for name, value in fields.items() if value is not None}}


def start_logging(formatter: logging.Formatter | None = None, also: Sequence[logging.Handler] = ()) -> None:
    """To standard error, by default as a task does."""
    handlers = [logging.StreamHandler(sys.stderr), *also]
    for handler in handlers:
        handler.setFormatter(formatter or _Plain())
    logging.basicConfig(level=logging.INFO, handlers=handlers, force=True)
    logging.captureWarnings(True)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.raiseExceptions = False  # a full disk must not turn a log line into a failure of its own


def line(message: str) -> str:
    """For the log of an attempt that has no process to write it."""
    return _Plain().format(logging.makeLogRecord({"msg": message, "levelname": "INFO"})) + "\n"
