"""Grants, the tables that went into each job, ledgers, the audit log and named tokens."""

import json

import peewee as pw

from fedflow.store.migrate import add_columns, add_index, create_tables

_PINNED = """
    SELECT j.id, v.namespace, v.name, v.columns FROM job j
    JOIN pin p ON p.job_id IN (j.id, j.trained_by) JOIN table_version v ON v.id = p.version_id
"""


def migrate(db: pw.Database) -> None:
    class Document(pw.TextField):
        field_type = "DOCUMENT"

    class Row(pw.Model):
        class Meta:
            database = db
            table_settings = getattr(db, "table_settings", None)

    class GrantRow(Row):
        id = pw.CharField(16, primary_key=True)
        party = pw.BigIntegerField(index=True)
        record = Document()

        class Meta:
            table_name = "table_grant"

    class GrantUseRow(Row):
        job_id = pw.CharField(25)
        run = pw.IntegerField()
        namespace = pw.CharField(200)
        name = pw.CharField(200)
        grant_id = pw.CharField(16, index=True)

        class Meta:
            table_name = "grant_use"
            primary_key = pw.CompositeKey("job_id", "run", "namespace", "name")

    class LineageRow(Row):
        job_id = pw.CharField(25)
        namespace = pw.CharField(200)
        name = pw.CharField(200)
        columns = Document()

        class Meta:
            table_name = "lineage"
            primary_key = pw.CompositeKey("job_id", "namespace", "name")
            indexes = ((("namespace", "name"), False),)

    class LedgerRow(Row):
        job_id = pw.CharField(25)
        run = pw.IntegerField()
        party = pw.BigIntegerField(index=True)
        record = Document()

        class Meta:
            table_name = "ledger"
            primary_key = pw.CompositeKey("job_id", "run", "party")

    class AuditRow(Row):
        number = pw.BigIntegerField(primary_key=True)
        action = pw.CharField(32, index=True)
        entry = Document()
        digest = pw.CharField(64)

        class Meta:
            table_name = "audit"

    class TokenRow(Row):
        name = pw.CharField(100, primary_key=True)
        digest = pw.CharField(64, unique=True)
        record = Document()

        class Meta:
            table_name = "token"

    create_tables(db, Row.__subclasses__())
    add_columns(db, "pass", token=pw.CharField(100, null=True))
    add_columns(db, "table_version", job_id=pw.CharField(25, null=True))
    add_index(db, "table_version", "tableversionrow_job_id", ("job_id",))
    for job_id, namespace, name, columns in db.execute_sql(_PINNED).fetchall():
        names = json.dumps(sorted(column for column, _ in json.loads(columns)[1:]))
        LineageRow.insert(job_id=job_id, namespace=namespace, name=name, columns=names).on_conflict_ignore().execute(db)
