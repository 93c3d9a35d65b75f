import signal
from contextlib import suppress

import psutil
import pytest


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    yield tmp_path / "scratch"
    for process in _started_in(tmp_path / "scratch"):
        with suppress(psutil.Error):
            process.kill()


def _started_in(scratch):
    """The processes that inherited this test's temporary folder."""
    found = psutil.process_iter(["environ"])
    return [process for process in found if (process.info["environ"] or {}).get("TMPDIR") == str(scratch)]


def _read_until(stream, words):
    assert any(words in line for line in stream), f"the demo ended before it printed {words!r}"


def test_two_sites_beat_the_guest_alone_and_leave_nothing_behind(shell, scratch):
    # The user's own settings must not reach the demo's sites.
    report = shell.having(TMPDIR=scratch, FEDFLOW_PARTY_ID=7).json("demo")
    assert report["auc"] > 0.97 and 0.6 < report["guest_alone_auc"] < report["auc"] - 0.05
    assert report["held_out_rows"] > 100 and report["grant_id"]
    assert not _started_in(scratch) and not list(scratch.iterdir())


def test_a_demo_ended_in_mid_job_leaves_nothing_behind(shell, scratch):
    with shell.having(TMPDIR=scratch).start("demo", "--keep") as demo:
        _read_until(demo.stdout, ": running")
        assert len(_started_in(scratch)) > 2
        demo.send_signal(signal.SIGTERM)
        _, err = demo.communicate()
    assert demo.returncode == 130, err
    assert not _started_in(scratch) and not list(scratch.iterdir())


def test_a_demo_whose_server_dies_says_so_and_leaves_nothing_behind(shell, scratch):
    with shell.having(TMPDIR=scratch).start("demo") as demo:
        _read_until(demo.stdout, ": running")
        next(child for child in psutil.Process(demo.pid).children() if child.cmdline()[-1].endswith("host")).kill()
        _, err = demo.communicate()
    assert demo.returncode == 3 and "host's server ended" in err
    assert not _started_in(scratch) and not list(scratch.iterdir())
