"""A site that listens, and one that dials it through a proxy. A test that breaks their pairing mends it."""

import json
import shutil
import sqlite3
import ssl
from contextlib import closing, contextmanager

import psutil
import pytest

from fedflow.federation import hello, identity
from fedflow.home import Home
from fedflow.services.operation import doctor, link_checks, parties
from fedflow.services.site import Site
from fedflow.spec import frames
from fedflow.store import jobs, queue, settings
from tests.networks.commands import fedflow, fedflow_json
from tests.networks.middle import closed_port, inspector, serving, speaking
from tests.sites import Server, probe_job, wait_for


@contextmanager
def opened(home, **flags):
    site = Site.open(home, flags)
    with closing(site.db):
        yield site


def links(findings):
    return {f["direction"]: (f["level"], f["code"]) for f in findings if f["subject"] == "link"}


def faults(findings):
    return {(f.subject, f.code) for f in findings if f.level == "fault"}


def link_of(server):
    return server.get("/parties")["items"][0]["link"]


@pytest.fixture
def stranger(tmp_path):
    """A site whose server does not run, and that nobody has added."""
    with closing(Server(tmp_path / "stranger", 7)) as server:
        yield server


def dialling(server, card, **flags):
    """What the doctor of a site finds on dialling that card."""
    with opened(server.home, **flags) as site:
        parties.add(site, card, replace=True)
        (found,) = [f for f in doctor.examine(site) if f.direction == "out"]
    assert found.level == "fault"
    return found


def greeting_as(server, protocol, heard):
    context = identity.tls_context(server.home, server=True)
    context.verify_mode = ssl.CERT_NONE
    return speaking(context, frames.head({"op": "hello", "protocol": protocol, "oldest": protocol}), heard)


@pytest.mark.parametrize(("guest", "host"), [(9999, 10000), (10000, 9999)])
def test_a_site_that_only_dials_out_through_a_proxy_is_host_and_guest(network, guest, host):
    sites = {9999: network.hub, 10000: network.clinic}
    job_id = sites[guest].submit(*probe_job(guest, [host], rounds=2, bytes=600_000))
    assert [site.wait(job_id)["state"] for site in sites.values()] == ["success"] * 2
    assert network.hub.card["address"] in network.proxy.tunnels
    assert not [c for c in network.clinic.site_process().net_connections() if c.status == psutil.CONN_LISTEN]


def test_a_direction_closed_by_design_is_no_fault_and_probes_leave_the_link_alone(network):
    def sockets():
        return {(c.laddr, c.raddr) for c in network.hub.site_process().net_connections() if c.raddr}

    before, tunnels = sockets(), len(network.proxy.tunnels)
    at_hub, at_clinic = fedflow_json(network.hub.home, "doctor"), network.clinic.get("/doctor")
    assert at_hub["healthy"] and at_clinic["healthy"]
    assert links(at_hub["findings"]) == {"out": ("ok", "closed_by_design"), "in": ("ok", "ok")}
    assert links(at_clinic["findings"]) == {"out": ("ok", "ok"), "in": ("ok", "closed_by_design")}
    assert len(network.proxy.tunnels) == tunnels + 2
    wait_for(lambda: sockets() == before, "the link's own connection to be the only one")


def test_a_peer_dials_back_only_the_address_on_its_card(network):
    reached = []
    with serving(reached.append) as other, opened(network.hub.home) as site:
        network.proxy.allowed.add(other)
        told = site.ask(10000, "link", {"address": other})
    assert (told["address"], told["fault"], reached) == (network.hub.card["address"], None, [])


def test_a_fault_on_the_way_back_is_named_while_the_link_is_up(network):
    network.proxy.allowed.remove(network.hub.card["address"])
    try:
        text = fedflow(network.hub.home, "doctor", code=1)
        at_clinic = network.clinic.get("/doctor")
    finally:
        network.proxy.allowed.add(network.hub.card["address"])
    assert "the proxy refuses" in text and "Have the proxy of party 10000 allow CONNECT" in text
    assert links(at_clinic["findings"])["out"] == ("fault", "proxy_refused")
    assert "hunter" not in text + json.dumps(at_clinic) + network.clinic.log.read_text()


def test_a_peer_with_another_release_is_a_warning(network, monkeypatch):
    monkeypatch.setattr(link_checks, "__version__", "0.0.1")
    with opened(network.hub.home) as site:
        (gap,) = [f for f in doctor.examine(site) if f.code == "version_gap"]
    assert gap.level == "warning" and "this site 0.0.1" in gap.message


def test_a_wrong_address_is_told_from_a_wrong_key_and_from_not_being_paired_back(network, stranger):
    card = network.hub.card
    with closed_port() as address:
        assert dialling(stranger, card | {"address": address}).code == "nothing_listens"
    with serving(lambda connection: connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")) as address:
        assert dialling(stranger, card | {"address": address}).code == "wrong_port"
    with serving(lambda connection: None) as address:
        assert dialling(stranger, card | {"address": address}).code == "cut"
    unpaired = dialling(stranger, card)
    assert unpaired.code == "not_paired_back" and "card of this site at party 9999" in unpaired.fix
    stale = dialling(stranger, identity.generate(9999).card(9999, card["address"]).model_dump())
    assert stale.code == "unknown_key" and "--replace" in stale.fix


def test_another_party_at_the_address_is_named(network, stranger):
    found = dialling(stranger, identity.generate(5).card(5, network.hub.card["address"]).model_dump())
    assert found.code == "wrong_site" and "party 9999" in found.message


@pytest.mark.parametrize("newest", [ssl.TLSVersion.TLSv1_3, ssl.TLSVersion.TLSv1_2])
def test_a_middlebox_that_replaces_the_certificate_is_named(network, stranger, tmp_path, newest):
    with serving(inspector(tmp_path, newest)) as address:
        network.proxy.allowed.add(address)
        for flags in ({}, {"peer_proxy": network.clinic.settings["peer_proxy"]}):
            found = dialling(stranger, network.hub.card | {"address": address}, **flags)
            assert found.code == "replaced_certificate" and "Hospital Firewall" in found.message


def test_a_gap_between_protocols_is_named(network, stranger):
    with serving(greeting_as(network.hub, 9, [])) as address:
        found = dialling(stranger, network.hub.card | {"address": address})
    assert found.code == "version_gap" and "protocol 9" in found.message


def test_a_probe_sends_nothing_so_that_the_peer_cannot_take_it_for_the_link(network, stranger):
    heard = []
    with serving(greeting_as(network.hub, hello.PROTOCOL, heard)) as address, opened(stranger.home) as site:
        card = identity.parse_card(network.hub.card | {"address": address})
        assert link_checks.dial_back(site, card).fault is None
        assert wait_for(lambda: heard, "the probe to hang up") == [b""]


def test_an_old_address_on_the_card_that_the_peer_holds_is_named(network):
    with closed_port() as address:
        network.hub.trust(network.clinic.card | {"address": address})

        def inward(**flags):
            with opened(network.clinic.home, **network.clinic.settings, **flags) as site:
                return links(finding.model_dump() for finding in doctor.examine(site))["in"]

        wait_for(lambda: inward() == ("warning", "wrong_address"), "the warning")
        moved = {"peer_port": 9370, "peer_address": "localhost:9370"}
        wait_for(lambda: inward(**moved) == ("fault", "wrong_address"), "the fault")
        network.hub.trust(network.clinic.card)
        wait_for(lambda: inward() == ("ok", "closed_by_design"), "the present card to be used")


def test_each_fault_of_a_proxy_is_named_without_its_password(network, stranger):
    card, right = network.hub.card, network.clinic.settings["peer_proxy"]
    with closed_port() as closed:
        network.proxy.allowed.add(closed)
        found = [
            dialling(stranger, card, peer_proxy=f"http://clinic:hunter3@{network.proxy_address}"),
            dialling(stranger, card, peer_proxy=f"http://clinic:hunter3@{closed}"),
            dialling(stranger, card | {"address": closed}, peer_proxy=right),
        ]
    assert [f.code for f in found] == ["proxy_sign_in", "proxy_unreachable", "proxy_no_route"]
    stranger.home.settings.write_text(f'peer_proxy = "http://clinic:hunter/3@{network.proxy_address}"')
    mistyped = doctor.examine_home(stranger.home)
    assert ("settings", "invalid") in faults(mistyped)
    assert "hunter" not in repr([found, mistyped]) and "Basic" not in repr(found)


def test_two_sites_that_only_dial_out_are_a_fault(network, tmp_path):
    parties.initialise(home := Home.at(tmp_path), 7, 0, None, None, listens=False)
    with opened(home) as site:
        parties.add(site, network.clinic.card)
        assert ("link", "neither_listens") in faults(doctor.examine(site))


def test_the_doctor_checks_what_it_can_of_a_broken_home(stranger, tmp_path, monkeypatch):
    home, stopped = stranger.home, ("scheduler", "not_working")
    assert faults(doctor.examine_home(Home.at(tmp_path / "typo"))) == {("home", "missing")}
    assert not (tmp_path / "typo").exists()
    assert faults(doctor.examine_home(home)) == {stopped}

    with closing(sqlite3.connect(home.database)) as db:
        db.execute("DROP TABLE peer")
        assert faults(doctor.examine_home(home)) == {stopped, ("database", "schema")}
        db.execute("INSERT INTO migration VALUES (999)")
        db.commit()
    assert any("has schema 999" in f.message for f in doctor.examine_home(home))

    identity.key_file(home).write_text("damaged")
    home.token.chmod(0o644)
    with closed_port() as address:
        url = f"mysql://fedflow:hunter2@{address}/site"
        settings.save(home, settings.load(home, {"database_url": url}))
        found = fedflow_json(home, "doctor", code=1)
    broken = {stopped, ("database", "unavailable"), ("keys", "unreadable"), ("home", "open_to_others")}
    assert {(f["subject"], f["code"]) for f in found["findings"] if f["level"] == "fault" and f["fix"]} == broken
    assert "hunter2" not in json.dumps(found)

    settings.save(home, settings.load(home).model_copy(update={"database_url": None}))
    usage = shutil.disk_usage(home.root)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert ("disk", "disk_full") in faults(doctor.examine_home(home))
    home.settings.write_text("slot = 3")
    assert faults(doctor.examine_home(home)) == {("settings", "invalid")}


@pytest.mark.parametrize("rotating", ["hub", "clinic"])
def test_a_rotated_key_takes_effect_at_once_and_the_link_returns_when_the_peer_accepts_it(network, rotating):
    site, peer = (network.hub, network.clinic) if rotating == "hub" else (network.clinic, network.hub)
    site.card = fedflow_json(site.home, "party", "rotate")
    wait_for(lambda: not link_of(network.clinic)["up"], "the link to close")
    code = "unknown_key" if rotating == "hub" else "not_paired_back"
    assert links(network.clinic.get("/doctor")["findings"])["out"] == ("fault", code)
    peer.call("POST", "/parties", json={"card": site.card, "replace": True})
    site.wait_for_links()
    peer.wait_for_links()
    assert site.call("POST", "/audit/verify", json={})["fault"] is None


def test_removing_a_party_closes_its_link_ends_its_jobs_and_revokes_its_grants(network):
    hub, clinic = network.hub, network.clinic
    hub.upload("test.rows", "id,x\na,1\n")
    ours, theirs = hub.submit(*probe_job(seconds=500)), clinic.submit(*probe_job(10000, [9999], seconds=500))
    for job_id in (ours, theirs):
        hub.wait_until_working(job_id)
    conf, dsl = probe_job()
    held = hub.call("POST", "/jobs", json={"conf": conf, "dsl": dsl, "held": True})["job_id"]

    removed = fedflow_json(hub.home, "party", "remove", 10000)
    assert removed["ended_jobs"] == sorted([ours, theirs, held]) and len(removed["revoked_grants"]) == 1
    for job_id in removed["ended_jobs"]:
        job = hub.wait(job_id)
        assert (job["state"], job["cause"]["code"]) == ("canceled", "unpaired")
    with opened(hub.home) as site:
        wait_for(lambda: not queue.active(site.db), "the jobs to close")
        assert {jobs.get(site.db, job_id).status.phase for job_id in removed["ended_jobs"]} == {"closed"}
    hub.wait_until_idle()
    wait_for(lambda: "does not accept the key" in (link_of(clinic)["problem"] or ""), "the refusal")
    (entry,) = hub.get("/audit", action="party.remove")["items"]
    assert entry["details"] == {"party_id": 10000, "revoked_grants": removed["revoked_grants"]}
    for party in ("10000", "x", "9" * 30):
        assert hub.http.delete(f"{hub.url}/api/v1/parties/{party}").status_code == 404

    hub.trust(clinic.card)
    assert all(clinic.wait(job_id)["state"] != "success" for job_id in (ours, theirs))
    clinic.wait_until_idle()
