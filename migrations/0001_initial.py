"""Jobs, attempts, events, tables, deployments, peers and sessions."""

import peewee as pw

from fedflow.store.migrate import create_tables


class Document(pw.TextField):
    field_type = "DOCUMENT"


def migrate(db: pw.Database) -> None:
    class Row(pw.Model):
        class Meta:
            database = db
            table_settings = getattr(db, "table_settings", None)

    class SiteRow(Row):
        id = pw.IntegerField(primary_key=True)
        newest_job_id = pw.CharField(25, null=True)
        epoch = pw.BigIntegerField()
        holder = Document(null=True)
        renewals = pw.BigIntegerField()

        class Meta:
            table_name = "site"

    class JobRow(Row):
        id = pw.CharField(25, primary_key=True)
        version = pw.BigIntegerField()
        party = pw.BigIntegerField(null=True)
        coordinator = pw.BigIntegerField()
        job_type = pw.CharField(16)
        keywords = Document()
        lane = pw.CharField(32)
        created = pw.DoubleField()
        note = Document()
        idempotency_key = pw.CharField(64, null=True, unique=True)
        request_digest = pw.CharField(64, null=True)
        status = Document()
        state = pw.CharField(16)
        phase = pw.CharField(8)
        deadline = pw.DoubleField()
        duration = pw.DoubleField(null=True)

        class Meta:
            table_name = "job"
            indexes = (
                (("phase", "lane", "id"), False),
                (("phase", "deadline"), False),
                (("state", "id"), False),
                (("duration", "id"), False),
            )

    class DocumentsRow(Row):
        job_id = pw.CharField(25, primary_key=True)
        plan = Document()
        dsl = Document()
        conf = Document()
        pipeline_dsl = Document()

        class Meta:
            table_name = "job_documents"

    class AttemptRow(Row):
        job_id = pw.CharField(25)
        component = pw.CharField(100)
        role = pw.CharField(8)
        party = pw.BigIntegerField()
        number = pw.IntegerField()
        state = pw.CharField(16)
        record = Document()

        class Meta:
            table_name = "attempt"
            primary_key = pw.CompositeKey("job_id", "component", "role", "party", "number")

    class EventRow(Row):
        id = pw.BigAutoField()
        job_id = pw.CharField(25, index=True)
        at = pw.DoubleField()
        state = pw.CharField(16)
        component = pw.CharField(100, null=True)
        role = pw.CharField(8, null=True)
        party = pw.BigIntegerField(null=True)
        attempt = pw.IntegerField(null=True)

        class Meta:
            table_name = "event"

    class TableVersionRow(Row):
        id = pw.CharField(32, primary_key=True)
        namespace = pw.CharField(200)
        name = pw.CharField(200)
        created = pw.DoubleField()
        row_count = pw.BigIntegerField()
        size = pw.BigIntegerField()
        columns = Document()

        class Meta:
            table_name = "table_version"

    class TableNameRow(Row):
        namespace = pw.CharField(200)
        name = pw.CharField(200)
        version_id = pw.CharField(32)

        class Meta:
            table_name = "table_name"
            primary_key = pw.CompositeKey("namespace", "name")

    class PinRow(Row):
        job_id = pw.CharField(25)
        component = pw.CharField(100)
        role = pw.CharField(8)
        party = pw.BigIntegerField()
        version_id = pw.CharField(32, index=True)

        class Meta:
            table_name = "pin"
            primary_key = pw.CompositeKey("job_id", "component", "role", "party")

    class DeploymentRow(Row):
        version = pw.CharField(25, primary_key=True)
        job_id = pw.CharField(25, index=True)
        dsl = Document()
        created = pw.DoubleField()

        class Meta:
            table_name = "deployment"

    class PeerRow(Row):
        party = pw.BigIntegerField(primary_key=True)
        card = Document()
        added = pw.DoubleField()

        class Meta:
            table_name = "peer"

    class PassRow(Row):
        digest = pw.CharField(64, primary_key=True)
        expires = pw.DoubleField()

        class Meta:
            table_name = "pass"

    create_tables(db, Row.__subclasses__())
    SiteRow.insert(id=1, epoch=0, renewals=0).on_conflict_ignore().execute(db)
