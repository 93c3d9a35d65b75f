"""One form of log line, for the server and for tasks: `TIME LEVEL message`, on standard error."""

import logging
import sys
import time


class _Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s.%(msecs)03dZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S")
        self.converter = time.gmtime


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.raiseExceptions = False  # a full disk must not turn a log line into a failure of its own


def line(message: str) -> str:
    """For the log of an attempt that has no process to write it."""
    return _Formatter().format(logging.makeLogRecord({"msg": message, "levelname": "INFO"})) + "\n"
