"""An index of the jobs that hold a model, the descriptions of tags, and what a deployment added unasked."""

import json

import peewee as pw

from fedflow.store.migrate import add_columns, add_index, create_tables

_TRAINED = """
    SELECT j.id, d.plan FROM job j JOIN job_documents d ON d.job_id = j.id
    WHERE j.job_type = 'train' AND j.state = 'success' AND j.id > {} ORDER BY j.id LIMIT 500
"""


def migrate(db: pw.Database) -> None:
    class Document(pw.TextField):
        field_type = "DOCUMENT"

    class TagRow(pw.Model):
        name = pw.CharField(100, primary_key=True)
        description = Document(null=True)

        class Meta:
            database = db
            table_name = "tag"
            table_settings = getattr(db, "table_settings", None)

    create_tables(db, [TagRow])
    add_columns(db, "deployment", implied=Document(null=True))
    add_columns(db, "job", has_model=pw.BooleanField(null=True))
    add_index(db, "job", "jobrow_has_model_id", ("has_model", "id"))
    last = ""
    while rows := db.execute_sql(_TRAINED.format(db.param), (last,)).fetchall():
        for job_id, plan in rows:
            if any(c["model_output"] and any(p["run"] for p in c["parts"]) for c in json.loads(plan)["components"]):
                db.execute_sql(f"UPDATE job SET has_model = 1 WHERE id = {db.param}", (job_id,))
        last = rows[-1][0]
