"""Fill a stopped site's database with copies of jobs that were really submitted there."""

from fedflow.store.database import Database
from fedflow.store.schema import AttemptRow, DocumentsRow, EventRow, JobRow


def copy_jobs(home, originals, count, year=2025):
    """The copies' ids are of that year, and they have no files."""
    db = Database(home)
    tables = [(JobRow, JobRow.id), *((table, table.job_id) for table in (DocumentsRow, AttemptRow, EventRow))]
    for table, key in tables:
        models = [db.rows(table.select().where(key == job_id)) for job_id in originals]
        names = [name for name in models[0][0] if (table, name) != (EventRow, "id")]
        sql = f"INSERT INTO {table._meta.table_name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        with db.writing():
            db.engine.cursor().executemany(sql, _copies(models, originals, names, count, year))
    db.close()


def _copies(models, originals, names, count, year):
    for index in range(count):
        original, copy = originals[index % len(originals)], f"{year}{index:021d}"
        for row in models[index % len(originals)]:
            yield [
                row[name].replace(original, copy) if name in ("id", "job_id", "keywords") else row[name]
                for name in names
            ]
