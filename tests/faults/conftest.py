"""Each file here has its own `sites`, which every test must leave working and clean."""

import pytest

from tests.sites import misbehaving_job, wait_for


@pytest.fixture(autouse=True)
def nothing_is_left(sites):
    yield
    for site in sites:
        site.wait_until_idle()
        assert "Traceback" not in site.log.read_text()


class Chat:
    """A job whose guest and host exchange numbered messages until it is told to finish."""

    def __init__(self, guest, host, file):
        self._sites, self._file = (guest, host), file
        self.id = guest.submit(*misbehaving_job(*[{"act": "chat", "file": str(file)}] * 2))
        self.wait_until_flowing()

    def wait_until_flowing(self, attempt=0):
        def rounds():
            return self._sites[0].task_log(self.id, "bad", attempt).count(" round ")

        before = rounds()
        wait_for(lambda: rounds() > before + 2, "messages to flow")

    def finish(self):
        """The states of the guest's attempts and of the host's."""
        self._file.touch()
        assert [site.wait(self.id)["state"] for site in self._sites] == ["success", "success"]
        return [[attempt["state"] for attempt in site.attempts(self.id, "bad")] for site in self._sites]


@pytest.fixture
def chat(sites, tmp_path):
    yield Chat(*sites[:2], tmp_path / "finish")
    (tmp_path / "finish").touch()
