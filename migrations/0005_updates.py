"""Changes that wait for a job's next rerun, and events about schedules."""

import peewee as pw

from fedflow.store.migrate import add_columns, create_tables


def migrate(db: pw.Database) -> None:
    class Document(pw.TextField):
        field_type = "DOCUMENT"

    class JobUpdateRow(pw.Model):
        job_id = pw.CharField(25, primary_key=True)
        conf = Document()

        class Meta:
            database = db
            table_name = "job_update"
            table_settings = getattr(db, "table_settings", None)

    create_tables(db, [JobUpdateRow])
    add_columns(db, "event", schedule=pw.CharField(100, null=True))
