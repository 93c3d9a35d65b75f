"""What can go wrong between a site and its database."""

import sqlite3
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fedflow.spec.errors import Invalid, Unavailable
from fedflow.store import erasure, peers, settings
from fedflow.store.database import Database
from tests.databases import database_name
from tests.sites import wait_for

SECRET = "hunter2"


@pytest.fixture
def database_url(mysql):
    return mysql.new_url()


@pytest.fixture
def other(mysql, database_url, db):
    """Another program, in a transaction that has written enough for the server to prefer it in a deadlock."""
    with mysql.connect(database_name(database_url)) as connection, connection.cursor() as cursor:
        connection.begin()
        cursor.executemany(
            "INSERT INTO pass (digest, expires) VALUES (%s, 0)", [(str(number),) for number in range(50)]
        )
        yield cursor


def in_background(db, work):
    def run():
        with closing(db):
            return work()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(run)
    pool.shutdown(wait=False)
    return future


def test_a_connection_that_was_dropped_while_idle_is_replaced(db, mysql, database_url):
    db.engine.execute_sql("SET SESSION wait_timeout = 1")
    wait_for(lambda: not mysql.connections(database_url), "the server to drop it", pause=0.1)
    peers.put(db, 1, "card", 0)
    mysql.drop_connections(database_url)
    assert peers.cards(db) == {1: "card"}


def test_a_transaction_that_loses_its_connection_fails_whole(db, mysql, database_url):
    with pytest.raises(Unavailable, match="database is not available"), db.writing():
        peers.put(db, 1, "before", 0)
        mysql.drop_connections(database_url)
        peers.put(db, 2, "after", 0)
    peers.put(db, 3, "next", 0)
    assert peers.cards(db) == {3: "next"}


def test_a_writer_tries_again_when_its_wait_for_a_lock_times_out(db, mysql, other):
    def write():
        db.engine.execute_sql("SET SESSION innodb_lock_wait_timeout = 1")
        peers.put(db, 1, "card", 0)

    other.execute("SELECT id FROM site FOR UPDATE")
    before, writer = mysql.lock_waits(), in_background(db, write)
    wait_for(lambda: mysql.lock_waits() >= before + 2 or writer.done(), "a second try")
    other.execute("COMMIT")
    writer.result()
    assert peers.cards(db) == {1: "card"}


def test_a_writer_tries_again_after_a_deadlock_over_its_turn(db, mysql, other):
    other.execute("SELECT id FROM site LOCK IN SHARE MODE")
    before, writer = mysql.lock_waits(), in_background(db, lambda: peers.put(db, 1, "card", 0))
    wait_for(lambda: mysql.lock_waits() > before, "the writer to wait")
    other.execute("SELECT id FROM site FOR UPDATE")
    other.execute("COMMIT")
    writer.result()
    assert peers.cards(db) == {1: "card"}


def test_a_deadlock_later_in_a_transaction_undoes_all_of_it_and_says_so(db, mysql, other):
    def write():
        with db.writing():
            peers.put(db, 1, "first", 0)
            peers.put(db, 2, "second", 0)

    other.execute("INSERT INTO peer VALUES (2, 'other', 0)")
    before, writer = mysql.lock_waits(), in_background(db, write)
    wait_for(lambda: mysql.lock_waits() > before, "the writer to wait")
    other.execute("SELECT id FROM site FOR UPDATE")
    other.execute("COMMIT")
    with pytest.raises(Unavailable, match="Deadlock"):
        writer.result()
    assert peers.cards(db) == {2: "other"}


def test_a_process_queues_one_writer_at_a_time_so_that_freezing_it_blocks_others_only_once(db, mysql, other):
    def write(party):
        peers.cards(db)
        connected.wait()
        peers.put(db, party, "card", 0)

    other.execute("SELECT id FROM site FOR UPDATE")
    before, connected = mysql.lock_waits(), threading.Barrier(5)
    writers = [in_background(db, lambda party=party: write(party)) for party in range(5)]
    wait_for(lambda: mysql.lock_waits() > before, "a writer to wait")
    other.execute("COMMIT")
    assert [writer.result() for writer in writers] == [None] * 5
    assert mysql.lock_waits() == before + 1


def test_a_document_over_the_servers_packet_limit_is_refused_by_that_name(home, mysql, database_url):
    mysql.run("SET GLOBAL max_allowed_packet = 65536")
    try:
        db = Database(home, database_url)
    finally:
        mysql.run("SET GLOBAL max_allowed_packet = DEFAULT")
    with closing(db):
        with pytest.raises(Invalid, match="max_allowed_packet"):
            peers.put(db, 1, "x" * 5_000_000, 0)
        assert peers.cards(db) == {}


@pytest.mark.parametrize(
    ("url", "kind", "words"),
    [
        ("postgres://u:{secret}@{server}/d", Invalid, "mysql://USER:PASSWORD@HOST"),
        ("mysql://u:{secret}@{server}", Invalid, "must look like"),
        ("mysql://u:{secret}/d", Invalid, "must look like"),
        ("mysql://u:a#{secret}@{server}/d", Invalid, "%-encoded"),
        ("mysql://u:a[{secret}]@{server}/d", Invalid, "%-encoded"),
        ("mysql://{server}/{secret}@{server}/d", Invalid, "%-encoded"),
        ("mysql://{server}/a?{secret}@{server}/d", Invalid, "%-encoded"),
        ("mysql://u@{server}/d?password={secret}", Invalid, "no option 'password'"),
        ("mysql://u:{secret}@{server}/d?ssl_ca={home}/absent.pem", Invalid, "ssl_ca"),
        ("mysql://u:{secret}@{server}/d?ssl_ca={home}/notes.txt", Invalid, "PEM certificates"),
        ("mysql://u:{secret}@{server}/d?ssl_cert={home}/notes.txt", Invalid, "PEM pair"),
        ("mysql://u:{secret}@{server}/d?ssl_key={home}/notes.txt", Invalid, "needs its ssl_cert"),
        ("mysql://u:{secret}x@{server}/d", Unavailable, "Access denied for user 'u'"),
        ("mariadb+pymysql://u:{secret}@{server}/absent", Unavailable, "Unknown database 'absent'"),
        ("sqlite:///absent/site.db", Invalid, "absent/site.db"),
        ("sqlite:///notes.txt", Unavailable, "not a database"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(home, mysql, url, kind, words):
    mysql.run(
        f"CREATE USER IF NOT EXISTS u@'127.0.0.1' IDENTIFIED BY '{SECRET}'", "GRANT ALL ON absent.* TO u@'127.0.0.1'"
    )
    home.root.mkdir()
    (home.root / "notes.txt").write_text("Not a database. " * 100)
    url = url.format(secret=SECRET, server=f"127.0.0.1:{mysql.port}", home=home.root)
    with pytest.raises(kind) as caught:
        Database(home, settings.check({"database_url": url}).database_url)
    assert words in str(caught.value)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_deleted_row_leaves_the_file_however_sqlite_was_built(home, monkeypatch):
    def connect_as_most_builds_do(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA secure_delete = off").fetchall()
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_as_most_builds_do)
    with closing(Database(home)) as db:
        for card, is_there in ((SECRET * 5000, True), ("", False)):
            with db.writing():
                peers.put(db, 1, card, 0)
            assert erasure.drop_old_pages(db)
            assert (SECRET.encode() in home.database.read_bytes()) == is_there
