"""A container gives `init` the same variables as its server."""

import pytest
from click.testing import CliRunner

from fedflow.cli.sites import init
from fedflow.home import Home
from fedflow.services.operation import parties
from fedflow.spec.errors import Conflict, Invalid
from fedflow.store import settings


def test_init_takes_the_party_and_the_addresses_from_variables(tmp_path):
    given = {"party_id": 7, "host": "0.0.0.0", "public_url": "https://site.example", "peer_address": "site.example:443"}
    given |= {"peer_port": 9381, "peer_host": "10.0.0.5"}
    variables = {f"FEDFLOW_{name.upper()}": str(value) for name, value in (given | {"home": tmp_path}).items()}
    done = CliRunner().invoke(init, env=variables, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert settings.in_file(Home.at(tmp_path)) == given | {"port": 9380}


def test_init_refuses_another_party_than_the_variables_and_a_second_run(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDFLOW_PARTY_ID", "7")
    with pytest.raises(Invalid, match="FEDFLOW_PARTY_ID is 7"):
        parties.initialise(home := Home.at(tmp_path), 8, None, None, None)
    assert not home.keys.exists()
    parties.initialise(home, 7, None, None, None)
    with pytest.raises(Conflict, match="already the site of party 7"):
        parties.initialise(home, 7, None, None, None)
