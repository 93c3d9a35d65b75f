import pytest

from fedflow.home import Home
from fedflow.server.app import create_app
from fedflow.services.operation import parties
from fedflow.services.site import Site


@pytest.fixture
def pair(tmp_path):
    """A guest's site and a host's, with no server. Neither card has an address, so nothing can be dialled."""
    homes = {party: Home.at(tmp_path / str(party)) for party in (9999, 10000)}
    cards = [parties.initialise(home, party, 9380, None, None).model_dump() for party, home in homes.items()]
    sites = [Site.open(home, {"max_requests_per_second": 10**6}) for home in homes.values()]
    for site, card in zip(sites, reversed(cards), strict=True):
        parties.add(site, card)
    yield sites
    for site in sites:
        site.db.close()


@pytest.fixture
def http(pair):
    """The guest's API, as its admin."""
    client = create_app(pair[0]).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {pair[0].home.token.read_text().strip()}"
    assert client.post("/api/v1/examples/hetero_lr/tables").status_code < 300
    return client
