"""Every setting can come from the environment. A new one that none of the values below suits needs one more."""

import os
from contextlib import suppress

import pytest

from fedflow.spec.errors import Invalid
from fedflow.store import settings
from fedflow.store.settings import Settings, as_toml

VALUES = [
    *(7, 2.5, True, "localhost", "localhost:7", "http://localhost:7", "json", "slurm"),
    *(["http://localhost:7", "http://localhost:8"], ["--a-b=c", "--de"], {"a": "sqlite:///a", "b": "sqlite:///b"}),
]
BESIDE = {"tls_key": 'tls_certificate = "c"', "tls_certificate": 'tls_key = "k"'}


@pytest.fixture(autouse=True)
def no_variables(home, monkeypatch):
    home.root.mkdir()
    for name in [name for name in os.environ if name.startswith("FEDFLOW_")]:
        monkeypatch.delenv(name)


def spellings(value):
    if isinstance(value, dict):
        return [" ".join(f"{key}={each}" for key, each in value.items()), as_toml(value)]
    return [" ".join(value), as_toml(value)] if isinstance(value, list) else [as_toml(value).strip('"')]


def refusal(home):
    with pytest.raises(Invalid) as caught:
        settings.load(home)
    return " ".join(f"{fault.path}: {fault.message}" for fault in caught.value.faults)


@pytest.mark.parametrize("name", Settings.model_fields)
def test_a_variable_does_what_the_file_does(home, monkeypatch, name):
    for value in VALUES:
        home.settings.write_text(f"{BESIDE.get(name, '')}\n{name} = {as_toml(value)}")
        with suppress(Invalid):
            written = settings.load(home)
            if getattr(written, name) != Settings.model_fields[name].default:
                break
    else:
        pytest.fail(f"no value suits {name}")
    home.settings.write_text(BESIDE.get(name, ""))
    for text in spellings(value):
        monkeypatch.setenv(f"FEDFLOW_{name.upper()}", text)
        assert settings.load(home) == written


def test_a_bad_value_is_refused_by_its_variable_and_not_quoted(home, monkeypatch):
    free_text = set()
    for name in Settings.model_fields:
        with monkeypatch.context() as patch:
            patch.setenv(f"FEDFLOW_{name.upper()}", "[hunter")
            if Settings.model_fields[name].annotation in (str, str | None) and not Settings.model_fields[name].metadata:
                free_text.add(name)
            elif name not in ("worker_python", "plugin_folder"):
                said = refusal(home)
                assert f"FEDFLOW_{name.upper()}" in said
                assert "hunter" not in said
    assert len(free_text) < len(Settings.model_fields) / 2


def test_an_unknown_variable_is_refused_by_name(home, monkeypatch):
    for name in ("HOME", "URL", "TOKEN", "MODULE_COLOUR"):
        monkeypatch.setenv(f"FEDFLOW_{name}", "x")
    settings.load(home)
    monkeypatch.setenv("FEDFLOW_SLOT", "hunter")
    monkeypatch.setenv("FEDFLOW_ZZZ", "1")
    assert refusal(home) == (
        "FEDFLOW_SLOT: there is no such setting; did you mean FEDFLOW_SLOTS? FEDFLOW_ZZZ: there is no such setting"
    )


def test_toml_lets_a_variable_hold_spaces_or_empty_a_list_of_the_file(home, monkeypatch):
    home.settings.write_text('peer_modules = ["Probe"]')
    monkeypatch.setenv("FEDFLOW_PEER_MODULES", "[]")
    monkeypatch.setenv("FEDFLOW_SOURCES", '{crm = "sqlite:////my files/crm.db"}')
    loaded = settings.load(home)
    assert (loaded.peer_modules, loaded.sources) == ((), {"crm": "sqlite:////my files/crm.db"})
