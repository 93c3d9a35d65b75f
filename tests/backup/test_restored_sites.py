"""Real sites, backed up and restored by the commands."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from fedflow.cli import root
from tests.sites import Server, paired, probe_job, running, standalone, wait_for
from tests.stored.example import predict_conf, predictions, train_example


def fedflow(site, *words):
    words = [*map(str, words), "--home", str(site.home.root), "--json"]
    result = CliRunner().invoke(root, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def restored(old, file, folder, *options):
    new = Server(folder)
    new.party = old.party
    new.http.headers.update(old.http.headers)
    return new, fedflow(new, "restore", file, *options)


def keep_busy(site, stop):
    while not stop.is_set():
        site.upload("load.rows", "id,x\n" + "".join(f"{n},{n}\n" for n in range(500)), grant=False, drop=True)
        site.wait(site.submit(*probe_job(hosts=())))


def cause(site, job_id):
    job = site.wait(job_id, timeout=40)
    return job["state"], job["cause"]["code"]


def started(site, *peers, **options):
    job_id = site.submit(*probe_job(seconds=300, **options))
    for each in (site, *peers):
        each.wait_until_working(job_id)
    return job_id


def test_a_paired_site_goes_to_mysql_and_back_and_works_with_a_peer_that_went_on(tmp_path, mysql):
    file = tmp_path / "guest.backup"
    with paired(tmp_path, slots=6) as (guest, host):
        trained = train_example(guest, host)
        scores = predictions(guest, trained)
        ours, rerun = started(guest, host), started(guest, host)
        theirs = started(host, guest, guest=10000, hosts=(9999,))
        with ThreadPoolExecutor() as pool:
            load = pool.submit(keep_busy, guest, stop := threading.Event())
            try:
                wait_for(lambda: guest.get("/tables")["total"] == 2 or load.done())
                assert fedflow(guest, "backup", file)["notes"] == []
            finally:
                stop.set()
            load.result()

        # The peer now sees a later epoch, a later run, and a job that the backup lacks.
        guest.stop()
        guest.start().wait_for_links()
        fedflow(guest, "stop", rerun)
        guest.wait(rerun)
        fedflow(guest, "rerun", rerun)
        wait_for(lambda: host.task_log(rerun, "probe_0", 1), "the rerun")
        unknown = started(guest, host)
        guest.crash()

        moved, told = restored(guest, file, tmp_path / "moved", "--database-url", mysql.new_url())
        assert told["ended_jobs"] == [ours, rerun, theirs]
        assert not moved.home.database.exists()
        guest.home.root.rename(tmp_path / "away")
        with running(moved):
            for job_id in (ours, rerun, theirs):
                assert cause(moved, job_id) == cause(host, job_id) == ("failed", "restored")
            assert cause(host, unknown) == ("failed", "restored")
            fedflow(moved, "remove", rerun)  # which needs the peer's word that the job is over
            predicted = moved.submit(predict_conf(trained), None)
            assert moved.wait(predicted)["state"] == "success"
            assert predictions(moved, predicted) == pytest.approx(scores, abs=1e-9)
            assert moved.get("/tables/load/rows/rows")["rows"]
            fedflow(moved, "audit", "verify")
            fedflow(moved, "backup", file, "--force")

        back, _ = restored(guest, file, tmp_path / "back")
        with running(back):
            assert predictions(back, trained) == scores
            assert back.wait(host.submit(*probe_job(guest=10000, hosts=(9999,), rounds=2)))["state"] == "success"
            fedflow(back, "audit", "verify")
            assert [back.get("/audit", action=f"site.{what}")["total"] for what in ("backup", "restore")] == [2, 2]
            host.wait_until_idle()


def test_a_job_of_one_site_goes_on_after_a_restore_and_spares_the_old_sites_tasks(tmp_path):
    with standalone(tmp_path) as old:
        job_id = started(old)
        fedflow(old, "backup", file := tmp_path / "site.backup")
        new, told = restored(old, file, tmp_path / "new")
        with running(new):
            wait_for(lambda: " starts as " in new.task_log(job_id, "probe_0", 1), "a new attempt")
            assert (told["ended_jobs"], new.job(job_id)["state"]) == ([], "running")
            assert [attempt["state"] for attempt in old.attempts(job_id, "probe_0")] == ["running"]
