from contextlib import closing

import pytest

from fedflow.home import Home
from fedflow.store.database import Database


@pytest.fixture
def home(tmp_path):
    return Home.at(tmp_path / "home")


@pytest.fixture(params=["sqlite", "mysql"])
def database_url(request):
    """The setting for an empty database, once for each engine."""
    return request.getfixturevalue("mysql").new_url() if request.param == "mysql" else None


@pytest.fixture
def db(home, database_url):
    with closing(Database(home, database_url)) as database:
        yield database
