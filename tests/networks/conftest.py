from dataclasses import dataclass

import pytest

from tests.networks.commands import fedflow, fedflow_json
from tests.networks.middle import ConnectProxy, serving
from tests.sites import Server, running


@dataclass(frozen=True)
class Network:
    hub: Server  # party 9999, which listens
    clinic: Server  # party 10000, which only dials out, through the proxy
    proxy: ConnectProxy
    proxy_address: str


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder, proxy = tmp_path_factory.mktemp("network"), ConnectProxy("clinic:hunter/two")
    with serving(proxy) as address:
        hub = Server(folder / "hub", 9999, slots=2)
        clinic = Server(folder / "clinic", slots=2, peer_proxy=f"http://clinic:hunter%2Ftwo@{address}")
        fedflow(clinic.home, "init", "--party-id", 10000, "--dial-out-only")
        clinic.party, clinic.card = 10000, fedflow_json(clinic.home, "party", "card")
        clinic.http.headers["Authorization"] = f"Bearer {clinic.home.token.read_text().strip()}"
        proxy.allowed.add(hub.card["address"])
        hub.trust(clinic.card)
        clinic.trust(hub.card)
        with running(hub, clinic):
            hub.wait_for_links()
            clinic.wait_for_links()
            yield Network(hub, clinic, proxy, address)
