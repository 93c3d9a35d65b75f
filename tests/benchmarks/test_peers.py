"""What the benchmark beside the peers makes of a run. No peer is installed or started."""

from xml.etree import ElementTree

import pytest

from benchmarks.peers import chart, report
from benchmarks.peers.work import round_seconds, round_starts

ROUNDS = ["1 0 0", "3 9 0", "3 10 2", "1 11 2", "1 12 4", "3 13 4", "1 14 6", "3 15 6"]  # step, time, weight
RESULTS = {
    "machine": "2 cores",
    "method": "",
    "sides": {
        name: {"title": name, "peer": peer, "version": "1", "includes": ""}
        for name, peer in (("own", None), ("slow", "slow"), ("<fast>", "fast"))
    },
    "work": {"job": {"title": "A job", "seconds": {"own": [0.5, 0.4, 3], "slow": [1, 8, 9], "<fast>": [2, 2, 2]}}},
}


def starts(folder, lines):
    (folder / "journal").write_text("\n".join(lines))
    return round_starts(folder / "journal", 4)


def test_a_round_is_timed_by_the_later_client_and_without_the_first_round(tmp_path):
    assert starts(tmp_path, ROUNDS) == [9, 11, 13, 15]
    assert round_seconds([0, 11, 13, 15]) == 2


@pytest.mark.parametrize("last", [[], ["3 15 7"]], ids=["a missed round", "a wrong average"])
def test_work_that_was_not_done_is_not_timed(tmp_path, last):
    with pytest.raises(RuntimeError, match="the client that adds 3"):
        starts(tmp_path, ROUNDS[:-1] + last)


def test_the_ratio_is_to_the_peer_with_the_least_median():
    own, slow, fast = report.text(RESULTS).splitlines()[-3:]
    assert own.endswith(" 4 times the fastest peer's speed")
    assert fast.endswith("the fastest peer")
    assert "fastest" not in slow


def test_bars_are_in_proportion_to_the_medians():
    drawn = ElementTree.fromstring(chart.draw(RESULTS))
    own, slow, fast = (float(bar.get("width")) for bar in drawn.findall("{*}rect[@x]"))
    assert (slow / own, fast / own) == pytest.approx((16, 4), rel=0.01)
    assert "<fast>" in [text.text for text in drawn.findall("{*}text")]
