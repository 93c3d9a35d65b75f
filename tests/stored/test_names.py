"""The public names in names.txt are a promise, which docs/compatibility.md describes."""

import pytest

from fedflow import Client, cli
from fedflow.api import face
from fedflow.store.settings import Settings
from tests.stored import names, surface


@pytest.fixture(scope="module")
def current():
    return surface.lines()


def test_no_public_name_is_gone_or_changed(current):
    if complaint := names.broken(current):
        pytest.fail(complaint, pytrace=False)


def test_every_public_name_is_recorded(current):
    if new := sorted(current - names.recorded()):
        pytest.fail("\n".join(["These will be promised to users once they are released:", *new, names.HOW]), False)


def test_a_removal_or_a_change_is_named_and_recording_does_not_hide_it(current, monkeypatch, tmp_path):
    monkeypatch.setattr(names, "RECORD", tmp_path / "names.txt")
    names.RECORD.touch()
    assert not names.record(current)

    monkeypatch.delitem(cli.root.commands, "doctor")
    monkeypatch.setattr(face, "ROUTES", [route for route in face.ROUTES if route.name != "get_queue"])
    monkeypatch.setattr(Settings.model_fields["port"], "default", 1)
    monkeypatch.setattr(Client.jobs, "__kwdefaults__", {"state": None})
    changed = surface.lines()

    complaint = names.record(changed)
    for line in ("command fedflow doctor", "route GET /api/v1/queue", "setting port: int = 9380", "Client.jobs(tag)"):
        assert line in complaint
    assert names.recorded() == current | changed
