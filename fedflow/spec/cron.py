"""When a cron line ticks. cronsim follows Debian's cron, for weekdays and for daylight saving too."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from fedflow.spec.findings import nearest, show

_FORM = "minute, hour, day of the month, month and weekday, such as `0 6 1 * *`"


def ticks(line: str, zone: str, after: float) -> Iterator[int]:
    """Those later than `after`, in seconds since 1970."""
    for moment in CronSim(line, local(int(after), zone)):
        # From inside an hour that the clocks repeat, cronsim also gives the ticks of its first pass.
        if (tick := int(moment.timestamp())) > after:
            yield tick
            after = tick


def last_tick(line: str, zone: str, first: int, now: float) -> int:
    """The newest tick up to `now`, given one. It looks back in growing steps, so a long outage costs little."""
    span = 60
    while True:
        start, found = max(first, now - span), first
        for tick in ticks(line, zone, start):
            if tick > now:
                break
            found = tick
        if found > first or start == first:
            return found
        span *= 8


def local(tick: int, zone: str) -> datetime:
    return datetime.fromtimestamp(tick, ZoneInfo(zone))


def line_problem(line: str, now: float) -> str | None:
    if len(line.split()) != 5 or not line.isascii():
        return f"{show(line)} must have five fields: {_FORM}"
    try:
        CronSim(line, local(int(now), "UTC"))
    except CronSimError as error:
        field = str(error).removeprefix("Bad ")
        return f"{show(line)} never fires, because its {field} field is not valid; the fields are {_FORM}"
    if next(ticks(line, "UTC", now), None) is None:
        return f"{show(line)} never fires, because no date matches it"
    return None


def zone_problem(zone: str) -> str | None:
    if zone in _zones():
        return None
    match = nearest(zone, _zones())
    return f"{show(zone)} is not an IANA time zone" + (f"; did you mean {match}?" if match else ", such as Asia/Tokyo")


@cache
def _zones() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime"})  # which would differ between a site's servers
