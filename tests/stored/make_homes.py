"""Make the archive of two paired homes that later releases must open: python -m tests.stored.make_homes

Run it once for each release that changes what is stored, and keep the earlier archives. The keys and tokens inside
are public, and for these tests only.
"""

import io
import json
import socket
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from fedflow import __version__
from tests.sites import paired, probe_job, wait_for
from tests.stored.example import predictions, train_example

CENTURY = 100 * 365 * 86400


def fill(guest, host):
    """Gives what the test should find."""
    trained = train_example(guest, host)
    guest.call("PUT", f"/jobs/{trained}/note", json={"note": "Café 😀"})
    deployed = guest.call("POST", f"/models/{trained}/deploy", json={})["model_version"]
    conf, _ = probe_job()
    conf["component_parameters"] = {"common": {"reader": {"table": {"namespace": "example", "name": "lender"}}}}
    failed = guest.submit(conf, {"components": {"reader": {"module": "Reader", "output": {"data": ["data"]}}}})
    assert [site.wait(failed)["state"] for site in (guest, host)] == ["failed", "failed"]
    for site in (guest, host):
        wait_for(lambda site=site: not site.attempt_processes(), "the tasks to end")
    host.stop()
    queued = guest.submit(*probe_job(job={"timeout": CENTURY}))
    jobs = {"trained": trained, "deployed": deployed, "failed": failed, "queued": queued}
    return {**jobs, "cause": guest.job(failed)["cause"]["message"], "scores": predictions(guest, trained)}


def files(home):
    with closing(sqlite3.connect(home.database)) as database:
        database.execute("VACUUM")  # free pages still name the machine that held the lease
    for path in sorted(home.root.rglob("*")):
        if path.is_file() and not path.is_relative_to(home.run):
            data = path.read_bytes()
            if path.suffix in (".json", ".jsonl", ".log"):
                data = data.replace(bytes(home.root), b"/site")
            yield str(path.relative_to(home.root.parent)), data


def main():
    with tempfile.TemporaryDirectory() as folder:
        with paired(Path(folder)) as (guest, host):
            expected = fill(guest, host)
        contents = {"expected.json": json.dumps(expected).encode(), **dict(files(guest.home)), **dict(files(host.home))}
    private = (folder, str(Path(__file__).parents[2]), sys.base_prefix + "/", f'"{socket.gethostname()}"')
    for name, data in contents.items():
        assert not any(word.encode() in data for word in private), f"{name} names this machine"
    with tarfile.open(Path(__file__).with_name(f"homes-{__version__}.tar.xz"), "w:xz") as archive:
        for name, data in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o600
            archive.addfile(entry, io.BytesIO(data))


if __name__ == "__main__":
    main()
