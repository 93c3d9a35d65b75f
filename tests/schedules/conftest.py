import pytest

from tests.schedules.receiver import receiving
from tests.sites import Server, running


@pytest.fixture(scope="package")
def receivers():
    with receiving() as sound, receiving() as fickle:
        yield sound, fickle


@pytest.fixture(scope="package")
def sites(tmp_path_factory, receivers):
    """The guest has two webhooks, with credentials in every place that can hold one."""
    folder = tmp_path_factory.mktemp("schedules")
    urls = " ".join(f"http://user:hush%2F1@127.0.0.1:{r.port}/hush2?token=hush3" for r in reversed(receivers))
    guest, host = Server(folder / "guest", 9999, webhook_urls=urls, slots=2), Server(folder / "host", 10000, slots=2)
    guest.trust(host.card)
    host.trust(guest.card)
    with running(guest, host):
        guest.wait_for_links()
        yield guest, host
