import gc
import signal

import pytest
from xdist.scheduler import LoadFileScheduling

from tests.databases import database_server

# CI runs these too. They wait out faults, drive a browser, generate cases, or follow a page of the docs.
SLOW = (
    *("board/", "chaos/", "deployment/", "faults/", "networks/", "simulation/", "fate_client/", "lifecycle/"),
    *("backup/test_restored", "executors/", "large/test_large_message", "limits/test_generated"),
    *("client/test_python_examples", "cli/test_predicting_page", "schedules/test_schedules", "models/"),
    *("end_to_end/test_server", "end_to_end/test_checkpoints", "end_to_end/test_selection", "control/test_flow"),
    *("end_to_end/test_monitoring", "end_to_end/test_who_gets_what", "preview/test_preview_on_sites"),
    *("cli/test_demo", "cli/test_sweeps_page", "cli/test_tutorial", "cli/test_control_commands"),
    *("end_to_end/test_failover", "end_to_end/test_mysql", "end_to_end/test_what_crosses", "end_to_end/test_sweeps"),
    *("end_to_end/test_ledger", "schedules/test_schedule_failover", "schedules/test_event_stream"),
    *("control/test_reuse", "control/test_failure", "cli/test_scorecard_page", "end_to_end/test_fate_suite"),
)
# One worker runs each of these folders, because its files share a browser, sites or a database server.
WHOLE = ("board/", "store/", "schedules/")
# The long ones start first, so that a run ends on short files, with both cores busy.
FIRST = (
    *WHOLE,
    "fate_client/",
    "components/test_hetero",
    "end_to_end/test_fate_suite",
    *SLOW,
    "end_to_end/",
    "control/",
    "cli/",
)


def _place(node_id, prefixes):
    path = node_id.removeprefix("tests/")
    return next((index for index, prefix in enumerate(prefixes) if path.startswith(prefix)), len(prefixes))


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: _place(item.nodeid, FIRST))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector from walking, again and again, all that the test files import."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


class _FilesAndFolders(LoadFileScheduling):
    def _split_scope(self, nodeid):
        place = _place(nodeid, WHOLE)
        return WHOLE[place] if place < len(WHOLE) else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    config.option.loadscopereorder = False  # which would put the files with the most tests first
    return _FilesAndFolders(config, log)


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    """One MariaDB or MySQL server. Take a database with `new_url`; a test that kills the server starts it again."""
    with database_server(tmp_path_factory.mktemp("mysql")) as server:
        yield server
