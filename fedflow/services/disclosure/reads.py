"""Record who read rows. An entry is written before the reply, so what cannot be recorded is not shown."""

import json
import time
from typing import Any, Literal

from fedflow.services.callers import people
from fedflow.services.callers.rates import Rate
from fedflow.services.site import Site
from fedflow.store import audit

Kind = Literal["read", "download", "log"]
_followed = Rate(1 / 600, burst=1)


def record(site: Site, kind: Kind, **what: Any) -> None:
    """A log is followed by asking for it again and again, so one reader of one log makes an entry in ten minutes."""
    key = None
    if kind == "log":
        what = {name: value for name, value in what.items() if name not in ("offset", "limit")}
        if _followed.take(key := (site.home.root, people.current(), json.dumps(what))):
            return
    try:
        audit.record(site.db, f"data.{kind}", time.time(), **what)
    except BaseException:
        _followed.forget(key)
        raise
