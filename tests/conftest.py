import pytest

from tests.databases import database_server

# CI runs these too. They wait out faults, drive a browser, generate cases, or follow a page of the docs.
SLOW = (
    *(
        "board/",
        "chaos/",
        "faults/",
        "networks/",
        "simulation/",
        "limits/test_generated",
        "client/test_python_examples",
    ),
    *("cli/test_demo", "cli/test_sweeps_page", "cli/test_tutorial", "cli/test_control_commands"),
    *("end_to_end/test_failover", "end_to_end/test_mysql", "end_to_end/test_what_crosses", "end_to_end/test_sweeps"),
    *("end_to_end/test_ledger", "schedules/test_schedule_failover", "schedules/test_event_stream", "lifecycle/"),
    *("control/test_reuse", "control/test_failure"),
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    """One MariaDB or MySQL server. Take a database with `new_url`; a test that kills the server starts it again."""
    with database_server(tmp_path_factory.mktemp("mysql")) as server:
        yield server
