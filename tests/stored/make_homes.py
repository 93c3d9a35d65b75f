"""Make the archive of two paired homes that later releases must open: python -m tests.stored.make_homes

Run it once for each release that changes what is stored, and keep the earlier archives. The keys and tokens inside
are public, and for these tests only.
"""

import io
import json
import os
import shutil
import socket
import sqlite3
import sys
import tarfile
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path
from unittest import mock

from fedflow import __version__
from fedflow.services.operation import backup
from tests.schedules.receiver import receiving
from tests.sites import Server, running, wait_for
from tests.stored import contents, replies


def live(folder):
    guest, host = sites = [Server(folder / str(party), party, peer_modules="") for party in (9999, 10000)]
    with receiving() as receiver:
        for site, other in (sites, sites[::-1]):
            contents.configure(site, f"http://127.0.0.1:{receiver.port}/events")
            site.trust(other.card)
        with running(*sites):
            guest.wait_for_links()
            known, archive = contents.fill(guest, host)
            for site in sites:
                site.wait_until_idle()
                wait_for(lambda site=site: not site.get("/webhooks")["items"][0]["pending"], "the webhook")
                assert site.call("POST", "/audit/verify")["fault"] is None
    for site in sites:
        site.log.unlink()
    return guest.home, host.home, known, archive


def disguise(home):
    """Takes this machine's names out of a home."""
    for path in home.root.rglob("*"):
        if path.suffix in (".json", ".jsonl", ".log") and bytes(home.root) in (data := path.read_bytes()):
            before = path.stat()
            path.write_bytes(data.replace(bytes(home.root), b"/site"))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with closing(sqlite3.connect(home.database)) as database:
        database.execute("VACUUM")  # free pages still name the machine that held the lease
    for junk in (home.run, *home.root.rglob("__pycache__")):
        shutil.rmtree(junk, ignore_errors=True)


def refuse_private(name, data, private):
    assert not (found := [word for word in private if word.encode() in data]), f"{name} names this machine: {found}"
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as inner:
            for entry in inner.namelist():
                refuse_private(f"{name}/{entry}", inner.read(entry), private)


def pack(folder, target):
    private = (str(folder), str(Path(__file__).parents[2]), sys.base_prefix + "/", f'"{socket.gethostname()}"')
    files = {str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path.is_file()}
    for name, path in files.items():
        refuse_private(name, path.read_bytes(), private)
    with tarfile.open(target, "w:xz") as archive:
        for name, path in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = path.stat().st_size, 0o600, path.stat().st_mtime
            archive.addfile(entry, io.BytesIO(path.read_bytes()))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        *homes, known, archive = live(folder)
        known["replies"], known["audit"] = {}, {}
        for home in homes:
            disguise(home)
            # Reading is itself recorded, so a copy is read.
            with tempfile.TemporaryDirectory() as copy:
                shutil.copytree(home.root, copy, dirs_exist_ok=True)
                with replies.reading(home.at(copy)) as ask:
                    known["audit"][home.root.name] = ask("/audit?limit=1000")["items"][::-1]
                    known["replies"][home.root.name] = replies.everything(ask)
        target = folder / "9999.backup"
        with mock.patch.object(Path, "absolute", lambda path: Path("/backups", path.name) if path == target else path):
            backup.take(homes[0], target)  # which writes the file's place into the audit log
        disguise(homes[0])
        (folder / "model.zip").write_bytes(archive)
        (folder / "expected.json").write_text(json.dumps(known))
        pack(folder, Path(__file__).with_name(f"homes-{__version__}.tar.xz"))


if __name__ == "__main__":
    main()
