import pytest

from tests.databases import database_server


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    """One MariaDB or MySQL server. Take a database with `new_url`; a test that kills the server starts it again."""
    with database_server(tmp_path_factory.mktemp("mysql")) as server:
        yield server
