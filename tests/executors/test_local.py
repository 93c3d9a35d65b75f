import pytest

from tests.executors.conformance import Conformance, conforming_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with conforming_site(tmp_path_factory.mktemp("local")) as server:
        yield server


class TestLocal(Conformance):
    pass
