"""Ticks, the rules for missed ones, and dates in a conf, at chosen times."""

from datetime import datetime
from itertools import islice

import pytest

from fedflow.spec import cron, schedule_dates
from fedflow.spec.findings import Findings
from fedflow.spec.schedules import Definition, first_to_fire


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


@pytest.mark.parametrize(
    ("line", "zone", "after", "expected"),
    [
        ("0 0 * * 0", "UTC", "2027-01-01T00:00Z", ["2027-01-03T00:00Z"]),  # a Sunday
        ("0 0 * * 7", "UTC", "2027-01-03T00:00Z", ["2027-01-10T00:00Z"]),
        ("0 0 5 * mon", "UTC", "2027-01-01T00:00Z", ["2027-01-04T00:00Z", "2027-01-05T00:00Z", "2027-01-11T00:00Z"]),
        ("0 0 L * *", "Asia/Tokyo", "2028-02-01T00:00Z", ["2028-02-29T00:00+09:00"]),
        ("30 2 * * *", "Europe/Berlin", "2027-03-28T00:00Z", ["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("0,30 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00Z", ["2027-03-28T03:00+02:00", "2027-03-28T03:30+02:00"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T00:00Z", ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T02:10+01:00", ["2027-11-01T02:30+01:00"]),
        ("30 * * * *", "Europe/Berlin", "2027-10-31T00:00Z", ["2027-10-31T02:30+02:00", "2027-10-31T02:30+01:00"]),
    ],
)
def test_a_line_ticks_as_cron_does_also_when_the_clocks_change(line, zone, after, expected):
    assert list(islice(cron.ticks(line, zone, at(after)), len(expected))) == [at(tick) for tick in expected]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("* * * * * *", "five fields"),
        ("@monthly", "five fields"),
        ("61 * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("0 0 * * 8", "day-of-week"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 */31 2 mon#5", "no date matches"),
    ],
)
def test_a_line_that_is_malformed_or_never_fires_is_refused(line, cause):
    assert cause in cron.line_problem(line, at("2027-01-01T00:00Z"))


def test_only_iana_zones_are_taken():
    assert cron.zone_problem("Europe/Berlin") is None
    assert "did you mean Europe/Berlin" in cron.zone_problem("europe/berlin")
    assert all(map(cron.zone_problem, ["", "localtime", "Europe", "../UTC", "+02:00"]))


@pytest.mark.parametrize(
    ("line", "missed", "now", "expected"),
    [
        ("0 6 1 * *", "all", "2027-03-15T00:00Z", "2027-01-01T06:00Z"),
        ("0 6 1 * *", "latest", "2027-03-15T00:00Z", "2027-03-01T06:00Z"),
        ("0 6 1 * *", "latest", "2027-01-31T00:00Z", "2027-01-01T06:00Z"),
        ("0 6 1 * *", "skip", "2027-03-01T06:05Z", "2027-03-01T06:00Z"),
        ("0 6 1 * *", "skip", "2027-03-01T06:06Z", "2027-04-01T06:00Z"),
        ("* * * * *", "latest", "2127-01-01T00:00:30Z", "2127-01-01T00:00Z"),
    ],
)
def test_the_rule_for_missed_ticks_says_which_fires_next(line, missed, now, expected):
    definition = Definition(line, "UTC", missed, "allow", {}, None, {}, 0)
    assert first_to_fire(definition, at("2027-01-01T06:00Z"), at(now)) == at(expected)


def fill(text):
    found, tick = Findings(), cron.local(at("2027-03-31T00:30+09:00"), "Asia/Tokyo")
    return schedule_dates.fill({"a": [text, 1]}, "conf", tick, found)["a"][0], [fault.path for fault in found.faults]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t_{tick:%Y%m%d_%H%M}", "t_20270331_0030"),
        ("{tick-1month:%Y-%m-%d} {tick-3months:%y%m}", "2027-02-28 2612"),
        ("{tick-1day:%d}{tick+1day:%m%d}", "300401"),
        ("{ticket} {0.__class__} a{2} %Y", "{ticket} {0.__class__} a{2} %Y"),
    ],
)
def test_the_local_date_is_filled_in_and_other_text_stays(text, expected):
    assert fill(text) == (expected, [])


@pytest.mark.parametrize(
    "text", ["{tick}", "{tick.__class__}", "{tick:%Y", "{tick:%s}", "{tick:%9999Y}", "{tick-1year:%Y}", "{ Tick:%Y}"]
)
def test_a_mistaken_date_is_a_fault_at_its_place(text):
    assert fill(text) == (text, ["conf.a[0]"])
