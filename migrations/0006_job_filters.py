"""An index that lets the list of jobs filter by type or initiator without reading the jobs."""

import peewee as pw

from fedflow.store.migrate import add_index


def migrate(db: pw.Database) -> None:
    add_index(db, "job", "jobrow_id_job_type_coordinator", ("id", "job_type", "coordinator"))
