"""Priorities, names, tags and prerequisites of jobs; the queue's settings; reuse; model tags; schedules; sweeps."""

import json

import peewee as pw

from fedflow.store.migrate import add_columns, add_index, create_tables, drop_index


def migrate(db: pw.Database) -> None:
    class Document(pw.TextField):
        field_type = "DOCUMENT"

    class Row(pw.Model):
        class Meta:
            database = db
            table_settings = getattr(db, "table_settings", None)

    class JobTagRow(Row):
        tag = pw.CharField(100)
        job_id = pw.CharField(25, index=True)

        class Meta:
            table_name = "job_tag"
            primary_key = pw.CompositeKey("tag", "job_id")

    class ReusableRow(Row):
        fingerprint = pw.CharField(64, primary_key=True)
        job_id = pw.CharField(25, index=True)
        attempt = pw.IntegerField()

        class Meta:
            table_name = "reusable"

    class ModelTagRow(Row):
        name = pw.CharField(100, primary_key=True)
        version = pw.CharField(25)
        job_id = pw.CharField(25, index=True)
        moved = pw.DoubleField()

        class Meta:
            table_name = "model_tag"

    class ScheduleRow(Row):
        name = pw.CharField(100, primary_key=True)
        definition = Document()
        status = Document()
        due = pw.DoubleField(null=True, index=True)

        class Meta:
            table_name = "schedule"

    class FiringRow(Row):
        schedule = pw.CharField(100)
        tick = pw.BigIntegerField()
        job_id = pw.CharField(25, null=True)
        record = Document()

        class Meta:
            table_name = "firing"
            primary_key = pw.CompositeKey("schedule", "tick")

    class SweepRow(Row):
        id = pw.CharField(25, primary_key=True)
        name = pw.CharField(100, null=True, unique=True)
        state = pw.CharField(16, index=True)
        definition = Document()
        status = Document()

        class Meta:
            table_name = "sweep"

    class TrialRow(Row):
        sweep_id = pw.CharField(25)
        number = pw.IntegerField()
        state = pw.CharField(16)
        job_id = pw.CharField(25, null=True, unique=True)
        record = Document()

        class Meta:
            table_name = "trial"
            primary_key = pw.CompositeKey("sweep_id", "number")

    class ProgressRow(Row):
        duty = pw.CharField(100, primary_key=True)
        record = Document()

        class Meta:
            table_name = "progress"

    create_tables(db, Row.__subclasses__())
    add_columns(db, "site", queue=Document(null=True))
    add_columns(
        db,
        "job",
        place=pw.DoubleField(null=True),
        awaits=pw.CharField(25, null=True),
        trained_by=pw.CharField(25, null=True),
        name=pw.CharField(100, null=True),
        pinned=pw.BooleanField(null=True),
    )
    db.execute_sql("UPDATE job SET place = created WHERE place IS NULL")
    predicting = (
        "SELECT d.job_id, d.plan FROM job_documents d JOIN job j ON j.id = d.job_id WHERE j.job_type = 'predict'"
    )
    for job_id, plan in db.execute_sql(predicting).fetchall():
        update = f"UPDATE job SET trained_by = {db.param} WHERE id = {db.param}"
        db.execute_sql(update, (json.loads(plan)["trained_by"], job_id))
    add_index(db, "job", "jobrow_phase_lane_place_id", ("phase", "lane", "place", "id"))
    add_index(db, "job", "jobrow_phase_awaits", ("phase", "awaits"))
    add_index(db, "job", "jobrow_trained_by", ("trained_by",))
    add_index(db, "job", "jobrow_name", ("name",), unique=True)
    drop_index(db, "job", "jobrow_phase_lane_id")
