import pytest


@pytest.fixture(autouse=True)
def no_other_site(monkeypatch, tmp_path):
    """A client that is given no site must not find the developer's own."""
    monkeypatch.delenv("FEDFLOW_URL", raising=False)
    monkeypatch.delenv("FEDFLOW_TOKEN", raising=False)
    monkeypatch.setenv("FEDFLOW_HOME", str(tmp_path / "no_site"))
