"""Backup and restore without a server."""

import hashlib
import json
import os
import stat
import zipfile
from contextlib import closing, contextmanager

import pytest

from fedflow.federation.worker_port import WorkerPort
from fedflow.home import AttemptKey, Home, link, publish
from fedflow.services.disclosure import audit
from fedflow.services.lifecycle import erasure
from fedflow.services.operation import backup, parties
from fedflow.services.operation.restore import restore
from fedflow.services.site import Site
from fedflow.spec.errors import Conflict, Invalid
from fedflow.spec.members import Member
from fedflow.spec.module import TableName
from fedflow.store import backup_file, lease, lifecycle, migrate, schema, settings, snapshot, tables
from fedflow.store.backup_contents import Contents
from fedflow.store.database import Database, open_engine
from tests.databases import database_name

JOB = "2026010100000000000000001"


def opened(home):
    chosen = settings.load(home)
    return Site(home, chosen, Database(home, chosen.database_url), {})


def write(path, content=b"x"):
    with publish(path, durable=False) as file:
        file.write(content)


def add_table(site, name, like=None):
    version = tables.Version(os.urandom(16).hex(), TableName("größe😀", name), 1 / 3, 1, 1, (("id", "string"),))
    path = tables.path(site.home, version.id)
    link(tables.path(site.home, like.id), path) if like else write(path, name.encode() * 50)
    tables.add(site.db, version, replace=True)
    return version


def rows(db):
    skipped = (schema.SiteRow, schema.AuditRow)
    return {t: sorted(db.rows(t.select()), key=repr) for t in schema.TABLES if t not in skipped}


@pytest.fixture
def site(tmp_path):
    parties.initialise(home := Home.at(tmp_path / "old"), 9999, 0, None, None)
    with closing((site := opened(home)).db):
        yield site


@pytest.fixture
def file(tmp_path):
    return tmp_path / "site.backup"


@pytest.fixture
def new(tmp_path):
    return Home.at(tmp_path / "deep" / "new")


def once_after_the_snapshot(monkeypatch, action):
    actions, reading = [action], snapshot.reading

    @contextmanager
    def interrupted(engine):
        with reading(engine) as found:
            while actions:
                actions.pop()()
            yield found

    monkeypatch.setattr(snapshot, "reading", interrupted)


def test_rows_and_links_go_to_mysql_and_back_unchanged(site, file, new, mysql, tmp_path):
    first = add_table(site, "a ")
    second = add_table(site, "A", like=first)
    event = {"job_id": JOB, "at": 1_800_000_000.1234567, "state": "success"}
    with site.db.writing():
        site.db.change(schema.EventRow.insert_many([event | {"id": number} for number in range(700, 1900)]))
    backup.take(site.home, file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    restore(file, new, url := mysql.new_url())
    with pytest.raises(Conflict, match="has tables"):
        restore(file, Home.at(tmp_path / "again"), url)
    backup.take(new, file)
    restore(file, back := Home.at(tmp_path / "back"), None)

    assert (settings.load(new).database_url, settings.load(back).database_url) == (url, None)
    epochs = [lease.read(site.db).epoch]
    for home in (new, back):
        with closing((copy := opened(home)).db):
            assert rows(copy.db) == rows(site.db)
            assert tables.path(home, first.id).samefile(tables.path(home, second.id))
            assert audit.verify(copy, 5.0, None, parties.card(site)).fault is None
            with copy.db.writing():
                copy.db.change(schema.EventRow.insert(event))
            assert copy.db.count(schema.EventRow.select().where(schema.EventRow.id == 1900)) == 1
            epochs.append(lease.read(copy.db).epoch)
    assert epochs[0] + 10**6 <= epochs[1] <= epochs[2] - 10**6


@pytest.mark.parametrize("engine", ["sqlite", "mysql"])
def test_a_snapshot_neither_blocks_nor_sees_a_later_writer(engine, new, request):
    url = request.getfixturevalue("mysql").new_url() if engine == "mysql" else None
    with closing(Database(new, url)) as db, snapshot.reading(open_engine(new, url)) as seen:
        assert lease.take(db, lease.read(db), "someone") == 1
        assert list(seen.select("site", "epoch")) == [(0,)]


def test_a_table_removed_during_the_copy_leaves_no_row_without_its_file(site, file, new, monkeypatch):
    gone, kept = add_table(site, "gone"), add_table(site, "kept")
    paths = Contents.paths

    def remove_first(contents, home):
        lifecycle.delete_version(site.db, gone.id)
        tables.path(home, gone.id).unlink(missing_ok=True)
        return paths(contents, home)

    monkeypatch.setattr(Contents, "paths", remove_first)
    assert backup.take(site.home, file).notes == []
    restore(file, new, None)
    with closing(Database(new)) as db:
        assert lifecycle.version_ids(db) == {kept.id} == {path.stem for path in new.uploads.iterdir()}


def test_a_deletion_does_not_wait_for_a_snapshot_and_finishes_after_it(site, monkeypatch):
    monkeypatch.setattr(erasure, "_PATIENCE", 0)
    gone, log = add_table(site, "gone"), site.home.root / "fedflow.db-wal"
    with snapshot.reading(open_engine(site.home, None)):
        assert erasure.delete(site, gone.table)[1] is False
        assert not tables.path(site.home, gone.id).exists()
    assert site.db.engine.pragma("busy_timeout") == 30_000
    before = log.stat().st_size
    assert erasure.finish(site)
    assert log.stat().st_size < before


def test_a_restored_site_takes_no_credential_of_the_old_ones_attempts(site, file, new):
    key, old = AttemptKey(JOB, "lr", Member("guest", 9999), 1), WorkerPort(site.home)
    backup.take(site.home, file)
    restore(file, new, None)
    assert WorkerPort(site.home).credential(key) == old.credential(key) != WorkerPort(new).credential(key)


def test_a_file_that_the_site_itself_lacks_is_named(site, file):
    tables.path(site.home, (lost := add_table(site, "lost")).id).unlink()
    (note,) = backup.take(site.home, file).notes
    assert lost.id in note


def test_another_database_than_the_homes_is_not_taken_for_it(site, file, monkeypatch):
    audit.sign(site, 1.0)
    monkeypatch.setenv("FEDFLOW_DATABASE_URL", "sqlite:///other.db")
    with pytest.raises(Conflict, match="lacks the audit checkpoint"):
        backup.take(site.home, file)
    assert not file.exists()


def test_keys_and_journals_that_change_at_the_snapshot_agree_with_its_rows(site, file, new, monkeypatch):
    def change():
        with closing((other := opened(site.home)).db):
            parties.rotate(other)
            audit.sign(other, 4.0)
        journal.rename(journal.with_suffix(".abc"))

    write(journal := site.home.journals / f"{JOB}.0.open")
    once_after_the_snapshot(monkeypatch, change)
    backup.take(site.home, file)
    restore(file, new, None)
    with closing((copy := opened(new)).db):
        assert audit.verify(copy, 5.0, None, None).fault is None
        assert parties.card(copy) == parties.card(site)
    assert [path.suffix for path in new.journals.iterdir()] == [".abc"]


def test_what_attempts_wrote_after_the_snapshot_is_left_out(new):
    done, running, later = keys = [AttemptKey(JOB, "lr", Member("guest", 1), number) for number in range(3)]
    for key in keys:
        for path in (new.log(key), new.results(key), new.output_model(key), new.attempt(key) / "process.jsonl"):
            write(path)
        write(new.checkpoints(key, key.attempt) / "1.npz")
    states = {(JOB, "guest", "1", "lr", "0"): "success", (JOB, "guest", "1", "lr", "1"): "running"}
    kept = set(Contents([JOB], states, set(), set()).paths(new))
    both = [(new.log(k), new.results(k), new.checkpoints(k, k.attempt) / "1.npz") for k in (done, running)]
    assert kept == {*both[0], *both[1], new.output_model(done)}
    assert new.log(later).exists()


def test_settings_lead_into_the_new_home(site, file, new):
    root = site.home.root
    write(root / "plugins" / "run.sh")
    (root / "plugins" / "run.sh").chmod(0o755)
    with site.home.settings.open("a") as toml:
        toml.write(f'plugin_folder = "{root}/plugins"\ndatabase_url = "sqlite:///{root}/fedflow.db"\n')
        toml.write(f'[sources]\nshop = "sqlite:///{root}/shop.db"\n')
    backup.take(site.home, file)
    restore(file, new, None)
    assert str(root) not in new.settings.read_text()
    assert settings.load(new).sources == {"shop": "sqlite:///shop.db"}
    assert os.access(f"{settings.load(new).plugin_folder}/run.sh", os.X_OK)


def test_a_backup_of_an_older_schema_is_migrated(file, new, mysql, tmp_path):
    (tmp_path / "run").mkdir()
    migrate.migrate(engine := open_engine(Home(tmp_path), None), until=1)
    engine.execute_sql("INSERT INTO deployment VALUES ('7', '8', '{}', 1.5)")
    with publish(file) as target, backup_file.writing(target) as writer, snapshot.reading(engine) as seen:
        entries = {table: writer.add(table, seen.lines(table)) for table in seen.tables}
        about = {"schema_version": seen.schema, "release": "0.1.0", "taken": 1, "party_id": None}
        writer.finish(backup_file.Manifest(**about, tables=entries, files={}))
    restore(file, new, url := mysql.new_url())
    assert mysql.run(f"SELECT version, created, implied FROM {database_name(url)}.deployment") == (("7", 1.5, None),)


def move_token(path):
    return lambda manifest, entries: manifest["files"].update({path: manifest["files"]["keys/api.token"]})


def change_last_table(manifest, entries):
    entries["database/table_version.jsonl"] = entries["database/table_version.jsonl"].replace(b"rent", b"tent")


def point_outside(manifest, entries):
    header, row = entries[name := "database/table_version.jsonl"].splitlines()
    entries[name] = text = header + b"\n" + json.dumps(["../../../x", *json.loads(row)[1:]]).encode()
    manifest["tables"]["table_version"] |= {"size": len(text), "sha256": hashlib.sha256(text).hexdigest()}


FAULTS = [
    (lambda manifest, entries: manifest.update(format=2), "format 2"),
    (lambda manifest, entries: manifest.update(schema_version=999), "schema 999"),
    (lambda manifest, entries: entries.pop("home/keys/api.token"), "cannot be read"),
    (lambda manifest, entries: manifest["tables"].pop("peer"), "lacks the rows"),
    (move_token("../escaped"), "not a place"),
    (move_token("fedflow.db-wal"), "not a place"),
    (change_last_table, "digest"),
    (point_outside, "in its rows"),
]


def test_a_bad_backup_is_refused_and_leaves_nothing(site, file, new, mysql, tmp_path):
    add_table(site, "rent")
    backup.take(site.home, file)
    bad, url = tmp_path / "bad", mysql.new_url()
    for spoil, message in [*FAULTS, (move_token(str(tmp_path / "escaped")), "not a place")]:
        with zipfile.ZipFile(file) as archive:
            entries = {name: archive.read(name) for name in archive.namelist()}
        spoil(manifest := json.loads(entries["manifest.json"]), entries)
        with zipfile.ZipFile(bad, "w") as archive:
            for name, content in (entries | {"manifest.json": json.dumps(manifest)}).items():
                archive.writestr(name, content)
        with pytest.raises((Invalid, Conflict), match=message):
            restore(bad, new, url if spoil in (change_last_table, point_outside) else None)
        assert {path.name for path in tmp_path.iterdir()} == {"old", "bad", file.name}
    assert not mysql.run(f"SHOW TABLES FROM {database_name(url)}")
    bad.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(Invalid, match="cut short"):
        restore(bad, new, None)
    with pytest.raises(Conflict, match="not empty"):
        restore(file, site.home, None)
    with pytest.raises(Invalid, match="not a site's home"):
        backup.take(new, file)
