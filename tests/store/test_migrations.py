import subprocess
import sys
from contextlib import ExitStack, closing

import peewee
import pytest

from fedflow.home import Home
from fedflow.spec.errors import Conflict, Unavailable
from fedflow.store import lease, schema
from fedflow.store.database import Database
from fedflow.store.mysql import Mysql

OPEN_WHEN_TOLD = """
import sys
from fedflow.home import Home
from fedflow.store import jobs
from fedflow.store.database import Database
print(flush=True)
sys.stdin.read()
print(jobs.new_id(Database(Home.at(sys.argv[1]), sys.argv[2] or None), 1000))
"""


def shape(engine):
    tables = set(engine.get_tables()) - {"migration"}
    return {table: (engine.get_columns(table), sorted(engine.get_indexes(table))) for table in tables}


def definitions(engine):
    """Unlike `shape`, this has lengths and collations. The order of the lines does not matter."""
    texts = (engine.execute_sql(f"SHOW CREATE TABLE `{row._meta.table_name}`").fetchone()[1] for row in schema.TABLES)
    return [sorted(line.rstrip(",") for line in text.splitlines()) for text in texts]


def test_the_migrations_build_the_schema_that_the_code_declares_on_sqlite(home, tmp_path):
    fresh = peewee.SqliteDatabase(tmp_path / "fresh.db", field_types={"DOCUMENT": "TEXT"})
    with closing(Database(home)) as db, fresh, fresh.bind_ctx(schema.TABLES):
        fresh.create_tables(schema.TABLES)
        assert shape(db.engine) == shape(fresh)


def test_the_migrations_build_the_schema_that_the_code_declares_on_mysql(home, mysql, monkeypatch):
    with closing(Database(home, mysql.new_url())) as db, closing(Mysql(mysql.new_url())) as fresh:
        for row in schema.TABLES:
            monkeypatch.setattr(row._meta, "table_settings", fresh.table_settings)
        with fresh.bind_ctx(schema.TABLES):
            fresh.create_tables(schema.TABLES)
        assert shape(db.engine) == shape(fresh)
        assert definitions(db.engine) == definitions(fresh)


def test_processes_that_start_at_once_all_get_one_whole_database(home, database_url):
    command = [sys.executable, "-c", OPEN_WHEN_TOLD, str(home.root), database_url or ""]
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
        ids = {process.stdout.read() for process in processes}
    assert [process.returncode for process in processes] == [0] * 3
    assert len(ids) == 3


def test_a_database_from_a_later_release_is_refused(db, home, database_url):
    db.engine.execute_sql("INSERT INTO migration (number) VALUES (9999)")
    with pytest.raises(Conflict, match="schema 9999"):
        Database(home, database_url)


def test_a_run_that_is_cut_short_on_mysql_is_finished_by_the_next(home, mysql, monkeypatch, tmp_path):
    url, execute = mysql.new_url(), Mysql.execute_sql
    for cut in ("CREATE INDEX", "CREATE TABLE IF NOT EXISTS `pin`", "INSERT IGNORE", "INSERT INTO migration"):

        def lose_the_connection(engine, sql, params=None, cut=cut):
            if sql.startswith(cut):
                mysql.drop_connections(url)
            return execute(engine, sql, params)

        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(Mysql, "execute_sql", lose_the_connection)
            Database(home, url)
    with closing(Database(home, url)) as db, closing(Database(Home.at(tmp_path), mysql.new_url())) as whole:
        assert definitions(db.engine) == definitions(whole.engine)
        assert lease.read(db) == lease.read(whole)
